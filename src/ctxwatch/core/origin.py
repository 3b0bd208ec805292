"""Who records runs here, and on which machine."""

import getpass
import socket
from functools import cache
from typing import NamedTuple

from ctxwatch.core.settings import Settings


class Origin(NamedTuple):
    user: str
    host: str


def own_origin(settings: Settings) -> Origin:
    return Origin(settings.user_name or _login_name(), settings.host_name or socket.gethostname())


@cache
def _login_name() -> str:
    try:
        return getpass.getuser().encode(errors="replace").decode()
    except (KeyError, OSError, ImportError):  # as in a container that is run under a bare uid
        return "unknown"

"""Who may reach the server: the token, and the addresses that it listens on."""

import errno
import os
import secrets
import socket
import sys
from contextlib import suppress
from typing import NamedTuple

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.files import data_folder, read_text, write_private
from ctxwatch.core.settings import Settings

LOOPBACK = "127.0.0.1"


class Access(NamedTuple):
    host: str
    token: str | None  # None with --no-auth
    public_host: str | None = None  # what a TLS proxy in front of it is called


class PortTakenError(CtxwatchError):
    """Another program listens there."""


def own_token(settings: Settings) -> str:
    """The configured token, or one that is generated once and saved, so cookies stay valid."""
    if settings.token:
        return settings.token
    path = os.path.join(data_folder(), "token")
    if not os.path.exists(path):
        draft = f"{path}.{os.getpid()}"
        write_private(draft, secrets.token_hex(24))
        try:
            os.link(draft, path)  # unlike a rename, it leaves another process's token in place
        except FileExistsError:
            pass
        except OSError:  # a file system without links
            os.replace(draft, path)
        with suppress(FileNotFoundError):
            os.unlink(draft)
    with suppress(UnicodeError):
        if (token := read_text(path).strip()).isascii() and token.isalnum():
            return token
    raise CtxwatchError(f"{path} holds no token of letters and digits: delete it to get a new one")


def listen(host: str, port: int, remedy: str) -> socket.socket:
    """Connections wait in its queue until the server has loaded."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        if sys.platform == "win32":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        else:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Inherited by every connection. Without it, small replies wait 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.bind((host, port))
        listener.listen(128)
    except (OSError, TypeError) as error:
        listener.close()
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise PortTakenError(f"port {port} is already in use on {host}: {remedy}") from error
        reason = getattr(error, "strerror", error)
        raise CtxwatchError(f"cannot listen on {host}, port {port}: {reason}") from error
    return listener


def url_of(access: Access, port: int) -> str:
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(access.host, access.host)
    query = f"?token={access.token}" if access.token else ""
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/{query}"

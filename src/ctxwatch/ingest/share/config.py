"""The projects whose runs go to a team's store. The file holds passwords, so it is private."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.files import config_folder, read_text, write_private


class Share(NamedTuple):
    project: str
    url: str
    since: int
    text_since: int | None = None  # None for numbers only


def load_shares() -> list[Share]:
    try:
        return [Share(**fields) for fields in msgspec.json.decode(read_text(_path()))]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, TypeError, msgspec.MsgspecError):
        raise CtxwatchError(f"cannot read {_path()}: delete it, and share again") from None


def save_shares(shares: Iterable[Share]) -> None:
    write_private(_path(), msgspec.json.encode([share._asdict() for share in shares]).decode())


def _path() -> str:
    return os.path.join(config_folder(), "shares.json")

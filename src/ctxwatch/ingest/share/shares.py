"""Which projects are shared, and with whom."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.files import config_folder, read_text, write_private


class Share(NamedTuple):
    project: str
    url: str  # a team's database, or one of its servers
    since: int
    text_since: int | None = None  # None for numbers only
    token: str | None = None  # for a server

    @property
    def is_through_server(self) -> bool:
        return self.url.lower().startswith(("http://", "https://"))


def load_shares() -> list[Share]:
    try:
        return [Share(**fields) for fields in msgspec.json.decode(read_text(_path()))]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, TypeError, msgspec.MsgspecError):
        raise CtxwatchError(f"cannot read {_path()}: delete it, and share again") from None


def save_shares(shares: Iterable[Share]) -> None:
    """The file holds passwords and tokens, so it is private."""
    listed = [{k: v for k, v in share._asdict().items() if v is not None} for share in shares]
    write_private(_path(), msgspec.json.encode(listed).decode())


def _path() -> str:
    return os.path.join(config_folder(), "shares.json")

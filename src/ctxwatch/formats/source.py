"""The contract for reading another program's session, be it a file or rows of a database."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

from ctxwatch.core.events import Event, Json

BATCH_BYTES = 1 << 20
# Raise it in a release whose readers get other events from the same records. Every source that an
# earlier one read is then read anew, once.
READER_VERSION = 2


class Found(NamedTuple):
    """A session that discovery has seen, without opening it."""

    path: str  # its key: a file's path, or "PATH#SESSION" within a database
    size: int  # the `offset` that a cursor has at its end
    modified_at: int
    stamp: str  # as `Source.stamp`


def file_of(key: str) -> str:
    """The file that holds a session: the key itself, or the database that it names."""
    return key if "#" not in key or os.path.exists(key) else key.rpartition("#")[0]


class Batch(NamedTuple):
    events: list[tuple[str, Event]]  # each with its run id
    has_more: bool


class Bookmark(NamedTuple):
    """How far the store has read a source."""

    revision: int = 0  # 0 for one that was never read
    stamp: str = ""
    fingerprint: str = ""
    cursor: Json | None = None
    text_cursor: Json | None = None  # None while text keeps up; {} for the file's start
    reader_version: int = READER_VERSION  # of the reader that made the cursor


class Source(ABC):
    """Reads one session from a cursor on, and keeps that cursor up to date.

    The cursor is JSON, and opaque but for `offset`, which grows by about the bytes that were read.
    Stored with the events so far, it lets any process carry on without losing or repeating one.
    Failures to read are raised as OSError.
    """

    def __init__(self, key: str, cursor: Json | None = None, *, keeps_text: bool = True) -> None:
        self.key = key
        self.keeps_text = keeps_text
        self.restart(cursor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027
        """Release what it holds open."""

    def restart(self, cursor: Json | None = None) -> None:
        self.cursor: Json = cursor or {"offset": 0}

    @property
    def offset(self) -> int:
        return int(self.cursor["offset"])

    @property
    def problems(self) -> list[str]:
        """What was skipped or not understood so far."""
        return []

    @abstractmethod
    def stamp(self) -> str:
        """Changes whenever there may be something new to read."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Of what lies before the cursor. It changes if that was rewritten."""

    @abstractmethod
    def read(self, most_bytes: int) -> Batch:
        """The next events. The last record may go past the limit."""

    def continues(self, stamp: str, fingerprint: str) -> bool:
        """Whether the session has only grown since the cursor was saved with these two."""
        return self.fingerprint() == fingerprint

    def is_backup(self, stamp: str) -> bool:
        """Whether an earlier state of the session has been put back since this stamp."""
        return False

    def events(self) -> Iterator[tuple[str, Event]]:
        """All that are left."""
        has_more = True
        while has_more:
            events, has_more = self.read(BATCH_BYTES)
            yield from events

    def skip_to_last(self, tail_bytes: int) -> bool:
        """Pass over all but the end, if there is more and the format allows. Returns if it did."""
        return False

    def ending(self, most_bytes: int) -> bytes:
        """Its last bytes, for a quick look without parsing; none where that is no quicker."""
        return b""

    @property
    def run_id(self) -> str:
        """The run that the cursor stands in. Only a source that masks its cursor needs it."""
        return ""

    def mask_cursor(self, redact: Callable[[str], str]) -> None:  # noqa: B027
        """For a cursor that holds the user's words, before it is stored."""

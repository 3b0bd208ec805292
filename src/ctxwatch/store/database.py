"""A connection to the store, for one thread. Any number of processes may have one."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain
from typing import Any, NoReturn, Protocol, TypeVar, cast

import msgspec

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.viewer import UNRESTRICTED, Viewer

BUSY_TIMEOUT_S = 60
WIPE_WAITS_S = 8  # for readers to finish
_MOST_MARKS = 512

Row = tuple[Any, ...]
# The steps from one format version to the next: SQL scripts, and functions.
Migration = tuple[str | Callable[["Database"], None], ...]


class StoreError(CtxwatchError):
    """The store cannot be opened, read or written."""


class DeniedError(StoreError):
    """The database's user lacks a right."""


class LockedError(StoreError):
    """Another connection held a lock for longer than this one waits. A retry may succeed."""


class RefusedError(StoreError):
    """The store rejects these values, so a retry cannot succeed."""


class RebuiltError(StoreError):
    """The store was damaged, and a new one is in its place. What failed can be tried again."""


class _Closeable(Protocol):
    def close(self) -> None: ...


_Companion = TypeVar("_Companion", bound=_Closeable)


class Database(ABC):
    """Statements mark their values with `?`."""

    is_shared = False  # between machines and people
    name: str  # its path, or its address without the password
    # Who is asking. For a member of a team, the store withholds the words of others' runs, and
    # refuses changes to them: see scoping.py. So reports need no checks of their own.
    viewer: Viewer = UNRESTRICTED

    def __init__(self) -> None:
        self._companions: dict[object, _Closeable] = {}

    def close(self) -> None:
        while self._companions:
            self._companions.popitem()[1].close()

    @contextmanager
    def viewed_by(self, viewer: Viewer) -> Iterator[None]:
        earlier, self.viewer = self.viewer, viewer
        try:
            yield
        finally:
            self.viewer = earlier

    def companion(self, make: Callable[["Database"], _Companion]) -> _Companion:
        """An object cached on this connection: made on first use, and closed with it."""
        if make not in self._companions:
            self._companions[make] = make(self)
        return cast(_Companion, self._companions[make])

    def row(self, sql: str, values: Sequence[Any] = ()) -> Row | None:
        return next(iter(self.rows(sql, values)), None)

    def value(self, sql: str, values: Sequence[Any] = ()) -> Any:
        row = self.row(sql, values)
        return row[0] if row else None

    def rows_among(self, sql: str, values: Sequence[Any]) -> list[Row]:
        """For a query that ends in `IN`, with any number of values."""
        found: list[Row] = []
        for start in range(0, len(values), _MOST_MARKS):
            some = [*values[start : start + _MOST_MARKS]]
            # Repeat the last value up to a power of two, so that few statements get cached.
            some += some[-1:] * ((1 << (len(some) - 1).bit_length()) - len(some))
            found += self.rows(f"{sql} ({', '.join('?' * len(some))})", some)
        return found

    def stream(self, sql: str, values: Sequence[Any] = ()) -> Iterator[Row]:
        return iter(self.rows(sql, values))

    def decode(self, text: str) -> Any:
        """A column's JSON. No checksum covers what a row holds, so damage may first show here."""
        try:
            with suppress(ValueError):  # as `encode`, for lone surrogates
                return msgspec.json.decode(text)
            return json.loads(text)
        except (ValueError, TypeError):
            self.repair("a row is garbled")

    def repair(self, damage: str) -> NoReturn:
        """Rebuild a damaged store where that can be done, and raise what came of it."""
        raise StoreError(f"the store {self.name} is damaged: {damage}")

    def check(self) -> None:
        """Look for damage that no query has met yet, and `repair` it."""
        if faults := self.faults():
            self.repair(faults[0])

    def file_generation(self) -> int:
        """Increases when a repair replaces the store's file, which invalidates cursors."""
        return 0

    @abstractmethod
    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Row]: ...

    @abstractmethod
    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Returns the number of rows changed."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """No two rows of an INSERT may conflict with each other, if a conflict updates."""

    @abstractmethod
    def writing(self, subject: str, *more: str) -> AbstractContextManager[None]:
        """A write transaction, or a part of the open one, with a lock on each subject.

        A subject is a run's id, or any other name. Its lock is held until the commit.
        """

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """Several queries that see the store at one moment."""

    @property
    @abstractmethod
    def in_transaction(self) -> bool: ...

    @abstractmethod
    def mark_changed(self, *runs: int) -> None:
        """Give each run the next number in `runs.changed`. They grow in the order of commits."""

    @abstractmethod
    def version_of_data(self) -> int:
        """Changes soon after another connection has written. Cheap enough to poll."""

    @abstractmethod
    def wipe_deleted(self, wait_s: float = WIPE_WAITS_S) -> None:
        """Remove from the store's files what deleted rows have left there, or raise StoreError."""

    @abstractmethod
    def cache_few_pages(self) -> None:
        """Shrink the page cache, for a pooled connection or one that reads each page once."""

    @abstractmethod
    def faults(self) -> list[str]:
        """The damage that a check finds."""

    @abstractmethod
    def describe(self) -> str:
        """Its size and its engine."""

    def _checked(self, version: int, migrations: Sequence[Migration]) -> int:
        if version > len(migrations):
            raise StoreError(
                f"the store {self.name} is from a newer ctxwatch (format {version}; this one"
                f" reads up to {len(migrations)}): upgrade ctxwatch"
            )
        return version

    def _apply(self, migrations: Sequence[Migration], to_dialect: Callable[[str], str]) -> None:
        for step in chain.from_iterable(migrations):
            if callable(step):
                step(self)
                continue
            for statement in filter(str.strip, re.sub(r"--.*", "", step).split(";\n")):
                self.execute(to_dialect(statement))


def identity_of(db: Database) -> str:
    """The random id by which a text index or a queue's job knows its store."""
    query = "SELECT id FROM identity"
    if db.value(query) is None:
        with db.writing("identity"):
            if db.value(query) is None:
                db.execute("INSERT INTO identity VALUES (?)", [os.urandom(16).hex()])
    return str(db.value(query))


def encode(value: Any) -> str:
    """For a JSON column. msgspec rejects lone surrogates, which paths may hold; `json` does not."""
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeError:
        return json.dumps(value)

"""A connection to the store, for one thread. Any number of processes may have one."""

import os
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from ctxwatch.errors import CtxwatchError
from ctxwatch.files import data_folder, make_private_folder
from ctxwatch.store.schema import MIGRATIONS

BUSY_TIMEOUT_S = 60
_TYPES = {"key": "INTEGER PRIMARY KEY AUTOINCREMENT", "bytes": "BLOB"}
_PAGE_BYTES = 16_384  # most rows are long
_CACHE_KIB = 16_000

Row = tuple[Any, ...]
_Companion = TypeVar("_Companion", bound="Database")


class StoreError(CtxwatchError):
    """The store cannot be opened, read or written."""


def default_path() -> str:
    return os.path.join(data_folder(), "store.db")


def _create_privately(path: str) -> None:
    """SQLite would make the file readable by all. Its -wal and -shm files take on this mode."""
    folder = os.path.dirname(path)
    make_private_folder(folder)
    try:
        # Never open one that exists: closing it would drop this process's locks on it.
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        if not os.access(path, os.R_OK | os.W_OK) or not os.access(folder, os.W_OK):
            raise StoreError(f"cannot write the store {path}: it is read-only") from None
    except OSError as error:
        raise StoreError(f"cannot create the store {path}: {error.strerror}") from error


class Database:
    migrations: tuple[str, ...] = MIGRATIONS

    def __init__(self, path: str | None = None, wait_s: float | None = None) -> None:
        """`wait_s` is for a caller that cannot wait long for another's write lock."""
        self._wait_s = wait_s or BUSY_TIMEOUT_S
        self.path = path or default_path()
        self._companions: dict[type, Database] = {}
        _create_privately(self.path)
        with self._explaining():
            self._connection = sqlite3.connect(
                self.path, timeout=self._wait_s, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        for companion in self._companions.values():
            companion.close()
        self._connection.close()

    def companion(self, kind: type[_Companion], name: str) -> _Companion:
        """Another database in the same folder, opened on first use and closed with this one."""
        if kind not in self._companions:
            self._companions[kind] = kind(os.path.join(os.path.dirname(self.path), name))
        return cast(_Companion, self._companions[kind])

    def version_of_data(self) -> int:
        return int(self.value("PRAGMA data_version"))

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        with self._explaining():
            return self._connection.execute(sql, values).fetchall()

    def row(self, sql: str, values: Sequence[Any] = ()) -> Row | None:
        return next(iter(self.rows(sql, values)), None)

    def value(self, sql: str, values: Sequence[Any] = ()) -> Any:
        row = self.row(sql, values)
        return row[0] if row else None

    def stream(self, sql: str, values: Sequence[Any] = ()) -> Iterator[Row]:
        with self._explaining():
            yield from self._connection.execute(sql, values)

    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Returns the number of rows changed."""
        with self._explaining():
            return self._connection.execute(sql, values).rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._explaining():
            self._connection.executemany(sql, rows)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction that holds the write lock from its start, so what it reads stays true."""
        yield from self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Several queries that see the store at one moment."""
        yield from self._transaction("BEGIN")

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """A transaction whose deleted rows leave no trace in the store's files."""
        with self.writing():
            yield
        # Zeroing deleted rows would miss the stale copies that page splits leave behind.
        self.execute("VACUUM")
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def _transaction(self, begin: str) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self.execute(begin)
        try:
            yield
            self.execute("COMMIT")
        finally:
            if self._connection.in_transaction:
                self._connection.rollback()

    def _prepare(self) -> None:
        is_current = self._version() == len(self.migrations)
        self.execute("PRAGMA synchronous = NORMAL")
        self.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        if is_current:
            return
        self.execute(f"PRAGMA page_size = {_PAGE_BYTES}")  # takes effect on a new store only
        self._switch_to_wal()
        with self.writing():
            for script in self.migrations[self._version() :]:  # another process may have been first
                for statement in re.sub(r"--.*", "", script).format(**_TYPES).split(";\n"):
                    self.execute(statement)
            self.execute(f"PRAGMA user_version = {len(self.migrations)}")

    def _version(self) -> int:
        version = int(self.value("PRAGMA user_version"))
        if version > len(self.migrations):
            raise StoreError(
                f"the store {self.path} is from a newer ctxwatch (format {version}; this one"
                f" reads up to {len(self.migrations)}): upgrade ctxwatch"
            )
        return version

    def _switch_to_wal(self) -> None:
        """This one statement fails at once when the store is busy, where all others wait."""
        deadline = time.monotonic() + self._wait_s
        while True:
            try:
                self.rows("PRAGMA journal_mode = WAL")
            except StoreError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
            else:
                return

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
                raise
            is_damaged = type(error) is sqlite3.DatabaseError
            advice = "; move it aside, and ctxwatch will build a new one" if is_damaged else ""
            raise StoreError(f"cannot use the store {self.path}: {error}{advice}") from error

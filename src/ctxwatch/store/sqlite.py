"""The store as a file, which has one writer at a time."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from ctxwatch.files import make_private_folder
from ctxwatch.store.database import BUSY_TIMEOUT_S, Database, Row, StoreError, statements_of

_TYPES = {"key": "INTEGER PRIMARY KEY AUTOINCREMENT", "number": "INTEGER", "bytes": "BLOB"}
_PAGE_BYTES = 16_384  # most rows are long
_CACHE_KIB = 16_000
_SMALL_CACHE_KIB = 2_000
_ALL_CACHES_BYTES = 24 << 20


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


class Sqlite(Database):
    def __init__(
        self, path: str, migrations: Sequence[str], wait_s: float = BUSY_TIMEOUT_S
    ) -> None:
        super().__init__()
        self.name, self._wait_s = path, wait_s
        _create_privately(path)
        with self._explaining():
            self._connection = sqlite3.connect(
                path, timeout=wait_s, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare(migrations)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        super().close()
        self._connection.close()

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        with self._explaining():
            return self._connection.execute(sql, values).fetchall()

    def stream(self, sql: str, values: Sequence[Any] = ()) -> Iterator[Row]:
        with self._explaining():
            yield from self._connection.execute(sql, values)

    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        with self._explaining():
            return self._connection.execute(sql, values).rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._explaining():
            self._connection.executemany(sql, rows)

    def writing(self, subject: str, *more: str) -> AbstractContextManager[None]:
        return self._transaction("BEGIN IMMEDIATE")

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN")

    @property
    def in_transaction(self) -> bool:
        return self._connection.in_transaction

    def mark_changed(self, run: int) -> None:
        self.execute(
            "UPDATE runs SET changed = (SELECT MAX(changed) + 1 FROM runs) WHERE key = ?", [run]
        )

    def version_of_data(self) -> int:
        return int(self.value("PRAGMA data_version"))

    def wipe_deleted(self) -> None:
        # Zeroing deleted rows would miss the stale copies that page splits leave behind.
        self.execute("VACUUM")
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def cache_few_pages(self) -> None:
        self.rows(f"PRAGMA soft_heap_limit = {_ALL_CACHES_BYTES}")  # of all connections together
        self.execute(f"PRAGMA cache_size = -{_SMALL_CACHE_KIB}")

    def faults(self) -> list[str]:
        return [str(line) for (line,) in self.rows("PRAGMA quick_check(5)") if line != "ok"]

    def describe(self) -> str:
        return f"{os.path.getsize(self.name) / 1e6:,.1f} MB, SQLite {sqlite3.sqlite_version}"

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self.in_transaction:
            yield
            return
        self.execute(begin)
        try:
            yield
            self.execute("COMMIT")
        finally:
            if self._connection.in_transaction:
                self._connection.rollback()

    def _prepare(self, migrations: Sequence[str]) -> None:
        def version() -> int:
            return self._checked(self.value("PRAGMA user_version"), migrations)

        is_current = version() == len(migrations)
        self.execute("PRAGMA synchronous = NORMAL")
        self.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        if is_current:
            return
        self.execute(f"PRAGMA page_size = {_PAGE_BYTES}")  # takes effect on a new store only
        self._switch_to_wal()
        with self.writing("format"):  # another process may have been first
            for statement in statements_of(migrations[version() :], _TYPES):
                self.execute(statement)
            self.execute(f"PRAGMA user_version = {len(migrations)}")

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
            raise StoreError(f"cannot use the store {self.name}: {error}{advice}") from error

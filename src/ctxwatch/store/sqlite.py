"""The store as a file, which has one writer at a time."""

import os
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from typing import Any, NamedTuple, NoReturn, TypeVar

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.wording import one_line
from ctxwatch.store.damage import (
    create_privately,
    exclusive_lock,
    file_id,
    is_damage,
    replace,
    shared_lock,
)
from ctxwatch.store.database import (
    BUSY_TIMEOUT_S,
    WIPE_WAITS_S,
    Database,
    LockedError,
    Migration,
    RebuiltError,
    RefusedError,
    Row,
    StoreError,
)
from ctxwatch.store.waiting import ATTEMPT_S, keep_trying

_Result = TypeVar("_Result")

_DIALECT = {
    "key": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "number": "INTEGER",
    "bytes": "BLOB",
    # Handles are random, and a commit writes whole pages: with the handle first, one for each item.
    "run_and_handle": "run, handle",
}
_PAGE_BYTES = 4_096  # a commit writes whole pages, of a dozen tables and indexes
_LOG_BYTES = 16 << 20  # each checkpoint writes the busiest pages once more
_CACHED_STATEMENTS = 48  # enough for recording; those that list runs are large, and seldom recur
_CACHE_KIB = 16_000
_SMALL_CACHE_KIB = 2_000
_ALL_CACHES_BYTES = 10 << 20


class _DamageError(StoreError):
    """Damage found while opening. The shared lock must be released before the repair."""

    def __init__(self, path: str, damage: str) -> None:
        super().__init__(f"cannot use the store {path}: {damage}")
        self.damage = damage


class Rebuild(NamedTuple):
    """How a damaged file is replaced."""

    title: str
    # From the old file, and its size, into the new one. Returns what the user should know.
    fill: Callable[[sqlite3.Connection, Database, int], str]


class Sqlite(Database):
    """Between transactions, it reconnects if a repair has replaced its file."""

    def __init__(
        self,
        path: str,
        migrations: Sequence[Migration],
        wait_s: float = BUSY_TIMEOUT_S,
        rebuild: Rebuild | None = None,
    ) -> None:
        super().__init__()
        self.name, self._wait_s = path, wait_s
        self._migrations, self._rebuild = migrations, rebuild
        self._connection: sqlite3.Connection | None = None
        self._file: object = None
        self._file_generation = 0
        self._is_opening = self._has_few_pages = False
        self._retired = ExitStack()  # what a caller may still be reading from
        try:
            try:
                self._current()
            except RebuiltError:
                self._current()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        super().close()
        self._retired.close()
        if self._connection:
            self._connection.close()

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        return self._patiently(lambda: self._current().execute(sql, values).fetchall())

    def stream(self, sql: str, values: Sequence[Any] = ()) -> Iterator[Row]:
        with self._explaining():
            # Not from the cursor itself, whose closing fails once a rebuild has closed the file.
            yield from iter(self._current().execute(sql, values).fetchone, None)

    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        return self._patiently(lambda: self._current().execute(sql, values).rowcount)

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.writing("rows"):
            self._patiently(lambda: self._current().executemany(sql, rows))

    def writing(self, subject: str, *more: str) -> AbstractContextManager[None]:
        return nullcontext() if self.in_transaction else self._transaction("BEGIN IMMEDIATE")

    def reading(self) -> AbstractContextManager[None]:
        return nullcontext() if self.in_transaction else self._transaction("BEGIN")

    @property
    def in_transaction(self) -> bool:
        return self._connection is not None and self._connection.in_transaction

    def mark_changed(self, *runs: int) -> None:
        query = "UPDATE runs SET changed = (SELECT MAX(changed) + 1 FROM runs) WHERE key = ?"
        self.execute_many(query, [(run,) for run in runs])

    def version_of_data(self) -> int:
        return int(self.value("PRAGMA data_version")) + (self._file_generation << 32)

    def file_generation(self) -> int:
        self._current()
        return self._file_generation

    def repair(self, damage: str) -> NoReturn:
        if not self._rebuild or self._is_opening:
            raise _DamageError(self.name, damage)
        if self._connection:
            self._connection.close()
            self._connection = None
        finding = f"{self._rebuild.title} was damaged ({one_line(damage)[:100]})"
        try:
            with exclusive_lock(self.name, self._wait_s):
                is_first = file_id(self.name) == self._file  # else another has repaired it
                note = self._replace(self._rebuild, finding) if is_first else finding
        except (CtxwatchError, OSError, sqlite3.Error) as error:
            raise StoreError(
                f"{self.name} is damaged ({one_line(damage)[:100]}), and stays as it is: {error}"
            ) from error
        raise RebuiltError(note)

    def wipe_deleted(self, wait_s: float = WIPE_WAITS_S) -> None:
        def empty_log() -> None:
            with self._explaining():
                is_busy = self._current().execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            if is_busy:
                raise LockedError(f"another process is using {self.name}")

        # First, so that a reader which never lets go does not cost a copy of the store each time.
        keep_trying(empty_log, wait_s, self.name)
        # Zeroing deleted rows would miss the stale copies that page splits leave behind.
        self.execute("VACUUM")
        keep_trying(empty_log, wait_s, self.name)

    def cache_few_pages(self) -> None:
        self._has_few_pages = True
        self.rows(f"PRAGMA soft_heap_limit = {_ALL_CACHES_BYTES}")  # of all connections together
        self.execute(f"PRAGMA cache_size = -{_SMALL_CACHE_KIB}")

    def faults(self) -> list[str]:
        return [str(line) for (line,) in self.rows("PRAGMA quick_check(5)") if line != "ok"]

    def describe(self) -> str:
        size = self.value("PRAGMA page_count") * self.value("PRAGMA page_size")  # with its log's
        return f"{size / 1e6:,.1f} MB, SQLite {sqlite3.sqlite_version}"

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        self.execute(begin)
        while self._has_moved():  # while this waited for the lock
            self.execute("ROLLBACK")
            self.execute(begin)
        began_in = self._current()
        try:
            yield
            if self._connection is not began_in:
                raise RebuiltError(f"{self.name} was rebuilt in the middle of a transaction")
            self.execute("COMMIT")
        finally:
            if self._connection is began_in and began_in.in_transaction:
                began_in.rollback()

    def _patiently(self, run: Callable[[], _Result]) -> _Result:
        def attempt() -> _Result:
            try:
                return run()
            except Exception:  # only now, as entering it takes as long as a small statement
                with self._explaining():
                    raise

        return attempt() if self.in_transaction else keep_trying(attempt, self._wait_s, self.name)

    def _has_moved(self) -> bool:
        return not self._is_opening and file_id(self.name) != self._file

    def _current(self) -> sqlite3.Connection:
        if self._connection and not self._connection.in_transaction and self._has_moved():
            self._retired.callback(self._connection.close)
            self._connection = None
        return self._connection or self._open()

    def _open(self) -> sqlite3.Connection:
        while self._companions:
            self._retired.callback(self._companions.popitem()[1].close)
        self._file_generation += 1
        try:
            with self._opening():
                create_privately(self.name)
                self._file = file_id(self.name)
                self._connection = self._connect(min(self._wait_s, ATTEMPT_S))
                self._prepare(self._migrations)
                if self._has_few_pages:
                    self.cache_few_pages()
                return self._connection
        except _DamageError as error:
            self.repair(error.damage)

    @contextmanager
    def _opening(self) -> Iterator[None]:
        self._is_opening = True
        try:
            guard = shared_lock(self.name, self._wait_s) if self._rebuild else nullcontext()
            with self._explaining(), guard:
                yield
        except BaseException:
            if self._connection:
                self._connection.close()
                self._connection = None
            raise
        finally:
            self._is_opening = False

    def _connect(self, wait_s: float) -> sqlite3.Connection:
        return sqlite3.connect(
            self.name,
            timeout=wait_s,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=_CACHED_STATEMENTS,
        )

    def _replace(self, rebuild: Rebuild, finding: str) -> str:
        def build(path: str) -> str:
            with closing(Sqlite(path, self._migrations)) as new:
                outcome = rebuild.fill(old, new, os.path.getsize(self.name))
                new.rows("PRAGMA wal_checkpoint(TRUNCATE)")  # closing would hide a full disk
            if sys.platform == "win32":  # which moves no open file, so no writer can be left
                old.close()
            return outcome

        with closing(self._connect(self._wait_s)) as old:
            old.execute("PRAGMA writable_schema = ON")  # lets it read a file that was cut short
            try:
                old.execute("BEGIN IMMEDIATE")  # so that nothing is written behind the copy
                self._checked(old.execute("PRAGMA user_version").fetchone()[0], self._migrations)
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if not is_damage(error):
                    raise
            return replace(self.name, finding, build)

    def _prepare(self, migrations: Sequence[Migration]) -> None:
        is_current = self._version(migrations) == len(migrations)
        self.execute("PRAGMA synchronous = NORMAL")
        if not is_current:
            self._migrate(migrations)
        # Not sooner: SQLite turns it into a number of pages, whose size a migration may set.
        self.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        self.rows(f"PRAGMA wal_autocheckpoint = {_LOG_BYTES // self.value('PRAGMA page_size')}")

    def _version(self, migrations: Sequence[Migration]) -> int:
        found = self._checked(self.value("PRAGMA user_version"), migrations)
        return found if found >= 0 else self.repair("its header is garbled")

    def _migrate(self, migrations: Sequence[Migration]) -> None:
        self.execute(f"PRAGMA page_size = {_PAGE_BYTES}")  # takes effect on a new store only
        self.rows("PRAGMA journal_mode = WAL")
        with self.writing("format"):  # another process may have been first
            self._apply(migrations[self._version(migrations) :], lambda sql: sql.format(**_DIALECT))
            self.execute(f"PRAGMA user_version = {len(migrations)}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                # Without the garbage that it may quote, which is the user's text.
                self.repair("a row is garbled" if "UTF-8" in str(error) else str(error))
            if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
                raise
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without its extended part
            is_locked = code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
            kind = LockedError if is_locked else StoreError
            raise kind(f"cannot use the store {self.name}: {error}") from error
        except UnicodeEncodeError as error:  # as of a name in a legacy encoding
            raise RefusedError(f"{error.object[:80]!a} is not valid UTF-8") from error
        except UnicodeDecodeError:  # SQLite's message quotes a garbled schema
            self.repair("its schema is garbled")

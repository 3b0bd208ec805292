"""The store in PostgreSQL, in a schema of its own. Writers of different runs work side by side."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import psycopg

from ctxwatch.store.database import BUSY_TIMEOUT_S, Database, Migration, Row, StoreError
from ctxwatch.store.postgres_link import CHANNEL, Connection, Link, Listener
from ctxwatch.store.scoping import scoped
from ctxwatch.store.waiting import ATTEMPT_S, is_person_waiting, keep_trying

_DIALECT = {
    "key": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "number": "BIGINT",
    "bytes": "BYTEA",
    "run_and_handle": "handle, run",  # a team has too many runs to look for a handle in each
}
_FOUNDATION = (
    "CREATE TABLE formats (part TEXT PRIMARY KEY, version INTEGER NOT NULL)",
    "CREATE SEQUENCE changes",
)
# A laptop that falls asleep in a transaction must not keep its locks. And the default
# compression would take most of the time of writing a checkpoint.
_SESSION = """SET search_path = ctxwatch; SET jit = off;
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3;
    SELECT set_config(name, 'lz4', false) FROM pg_settings
    WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"""
# A table that a migration adds gets the grants of `runs`, so that a team's roles keep working.
_COPY_GRANTS = """DO $$ DECLARE given record; BEGIN
    FOR given IN SELECT (aclexplode(relacl)).* FROM pg_class WHERE oid = 'runs'::regclass LOOP
        EXECUTE concat('GRANT ', given.privilege_type, ' ON {table} TO ',
            CASE WHEN given.grantee = 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END);
    END LOOP; END $$"""
_INSERT = re.compile(r"(?s)(INSERT .*?VALUES )(\(.*?\))((?:\s+ON CONFLICT .*)?)")
_ROWS_AT_ONCE = 200
_MOST_PREPARED_VALUES = 20  # a statement with more is made for its batch, and seldom comes again
_LONGEST_PAUSE_MS = 60_000
_ASK_AGAIN_S = 0.25
_RECONNECT_AFTER_S = 0.5


class Postgres(Database):
    """After a lost connection, the next statement outside a transaction makes a new one."""

    is_shared = True

    def __init__(
        self, url: str, migrations: Sequence[Migration], wait_s: float = BUSY_TIMEOUT_S
    ) -> None:
        super().__init__()
        self._link, self._wait_s = Link(url), wait_s
        self.name = self._link.name
        self._connection: Connection | None = None
        self._outage: tuple[float, str] | None = None
        self._is_open = False  # whether a transaction is
        self._subjects: set[str] = set()
        self._changed: set[int] = set()
        try:
            self.migrate("store", migrations)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        super().close()
        self._disconnect()

    def migrate(self, part: str, migrations: Sequence[Migration]) -> None:
        """The store and its text index each have a format of their own."""
        if self._version(part, migrations) == len(migrations):
            return
        if (encoding := self.value("SHOW server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise StoreError(f"{self.name} has the encoding {encoding}: create it as UTF8")
        with self.writing("format"):  # another process may have been first
            if not self.value("SELECT 1 FROM pg_namespace WHERE nspname = 'ctxwatch'"):
                self.execute("CREATE SCHEMA ctxwatch")
            for statement in () if self._has_formats() else _FOUNDATION:
                self.execute(statement)
            version, earlier = self._version(part, migrations), self._tables()
            self._apply(migrations[version:], _in_dialect)
            for table in self._tables() - earlier if version else ():
                self.execute(_COPY_GRANTS.format(table=table))
            self.execute(
                "INSERT INTO formats VALUES (?, ?) ON CONFLICT (part) DO UPDATE SET version = ?",
                [part, len(migrations), len(migrations)],
            )

    def _tables(self) -> set[str]:
        rows = self.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'ctxwatch'")
        return {name for (name,) in rows}

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        sql, values = scoped(self.viewer, sql, values)
        return self._run(_numbered(sql), values).fetchall()

    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        return self._run(_numbered(sql), values).rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        batch = list(rows)
        if len(batch) == 1:
            self.execute(sql, batch[0])
        elif insert := _INSERT.fullmatch(sql):
            head, row, tail = insert.groups()
            for start in range(0, len(batch), _ROWS_AT_ONCE):
                some = batch[start : start + _ROWS_AT_ONCE]
                values = [value for each in some for value in each]
                self.execute(head + ", ".join([row] * len(some)) + tail, values)
        elif batch:
            try:  # pipelined: one round trip for all
                self._connected().cursor().executemany(_numbered(sql), batch)
            except psycopg.Error as error:
                raise self._link.failure(error) from None

    @contextmanager
    def writing(self, subject: str, *more: str) -> Iterator[None]:
        new = {subject, *more} - self._subjects
        # Locks are taken in sorted order, to avoid deadlocks.
        keys = ",".join(map(str, sorted(map(_lock_key, new))))
        locks = f"COUNT(pg_advisory_xact_lock(key)) FROM unnest('{{{keys}}}'::BIGINT[]) AS key"
        if self._is_open:
            if new:
                self._run(f"SELECT {locks}")
                self._subjects |= new
            yield
            return
        pause = f"SET LOCAL idle_in_transaction_session_timeout = {_LONGEST_PAUSE_MS}"
        timeout = "SET LOCAL lock_timeout = {:.0f}".format
        first_wait_s = min(self._wait_s, ATTEMPT_S) if is_person_waiting() else self._wait_s
        begin = (
            f"BEGIN; {pause}; {timeout(first_wait_s * 1000)}; SELECT txid_current(), {locks};"
            f" {timeout(self._wait_s * 1000)}"
        )
        with ExitStack() as stack:
            begun = keep_trying(
                lambda: stack.enter_context(self._transaction(begin)), self._wait_s, self.name
            )
            self._subjects = new
            transaction = begun.set_result(-2).fetchall()[0][0]
            yield
            self._commit(transaction)

    @contextmanager
    def reading(self) -> Iterator[None]:
        if self._is_open:
            yield
            return
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ"):
            yield

    @property
    def in_transaction(self) -> bool:
        return self._is_open

    def mark_changed(self, *runs: int) -> None:
        self._changed.update(runs)

    def version_of_data(self) -> int:
        return self.companion(self._listen).count

    def wipe_deleted(self, wait_s: float = 0) -> None:
        """That is left to the server's own vacuuming, which holds up nobody."""

    def cache_few_pages(self) -> None:
        """The server holds them."""

    def faults(self) -> list[str]:
        return []  # the server checks each page that it reads

    def describe(self) -> str:
        size = self.value("SELECT pg_database_size(current_database())")
        return f"{size / 1e6:,.1f} MB, PostgreSQL {self.value('SHOW server_version').split()[0]}"

    def _listen(self, _: Database) -> Listener:
        return Listener(self._link)

    def _has_formats(self) -> bool:
        query = "SELECT 1 FROM pg_tables WHERE schemaname = 'ctxwatch' AND tablename = 'formats'"
        return bool(self.value(query))

    def _version(self, part: str, migrations: Sequence[Migration]) -> int:
        query = "SELECT version FROM ctxwatch.formats WHERE part = ?"
        return self._checked((self._has_formats() and self.value(query, [part])) or 0, migrations)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[psycopg.Cursor[Row]]:
        try:
            begun = self._run(begin)
            self._is_open = True
            yield begun
        finally:
            self._is_open, self._subjects, self._changed = False, set(), set()
            connection = self._connection
            if connection and connection.info.transaction_status:
                try:  # not ROLLBACK where it can be helped, which drops all prepared statements
                    connection.execute("COMMIT" if "REPEATABLE" in begin else "ROLLBACK")
                except psycopg.Error:
                    self._disconnect()

    def _commit(self, transaction: int) -> None:
        """In one round trip, since commits are serialised on the counter `runs.changed`."""
        numbering = f"""SELECT pg_advisory_xact_lock({_lock_key("changes")});
            UPDATE runs SET changed = nextval('changes')
            WHERE key IN ({", ".join(map(str, self._changed))});"""
        try:
            self._run(f"{numbering if self._changed else ''} NOTIFY {CHANNEL}; COMMIT")
        except StoreError:
            self._is_open = False
            if self._connection or not self._was_committed(transaction):
                raise

    def _was_committed(self, transaction: int) -> bool:
        """Ask the server, after the reply to a COMMIT was lost: a retry could store it twice."""
        deadline = time.monotonic() + self._wait_s
        while time.monotonic() < deadline:
            with suppress(StoreError):
                status = self.value(  # after a crash, a transaction id can be reused
                    "SELECT CASE WHEN txid_current() > ? THEN txid_status(?) END", [transaction] * 2
                )
                if status != "in progress":
                    return bool(status == "committed")
            time.sleep(_ASK_AGAIN_S)
        return False

    def _run(self, sql: str, values: Sequence[Any] = ()) -> psycopg.Cursor[Row]:
        may_be_stale = self._connection is not None and not self._is_open
        connection = self._connected()
        try:
            prepare = None if 0 < len(values) <= _MOST_PREPARED_VALUES else False
            return connection.execute(sql, values or None, prepare=prepare)
        except psycopg.Error as error:
            if connection.closed:
                self._disconnect()
                if may_be_stale:  # the server may have been restarted long ago
                    return self._run(sql, values)
            raise self._link.failure(error) from None

    def _connected(self) -> Connection:
        if self._connection:
            return self._connection
        if self._is_open:
            raise StoreError(f"cannot use {self.name}: the connection was lost")
        if self._outage and time.monotonic() < self._outage[0] + _RECONNECT_AFTER_S:
            raise StoreError(self._outage[1])  # or a queue of requests would each wait in turn
        try:
            self._connection = connection = self._link.connect()
            connection.execute(f"{_SESSION}; SET lock_timeout = {round(self._wait_s * 1000)}")
        except (StoreError, psycopg.Error) as error:
            self._disconnect()
            failure = error if isinstance(error, StoreError) else self._link.failure(error)
            self._outage = (time.monotonic(), str(failure))
            raise failure from None
        return connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


@lru_cache(maxsize=256)
def _numbered(sql: str) -> str:
    first, *rest = sql.split("?")
    return first + "".join(f"${number}{piece}" for number, piece in enumerate(rest, 1))


def _lock_key(subject: str) -> int:
    digest = blake2b(subject.encode(errors="replace"), digest_size=7, person=b"ctxwatch").digest()
    return int.from_bytes(digest)


def _in_dialect(statement: str) -> str:
    """Text sorts by code point, as in SQLite, whatever the database's locale."""
    return re.sub(r" TEXT\b(?! SEARCH)", ' TEXT COLLATE "C"', statement.format(**_DIALECT))

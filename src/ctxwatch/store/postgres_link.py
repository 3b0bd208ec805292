"""Reaching a PostgreSQL server, and saying why that failed without giving its password away."""

import os
import re
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import IntLoader

from ctxwatch.store.database import DeniedError, LockedError, RefusedError, StoreError

Connection = psycopg.Connection[tuple[Any, ...]]

_FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
# The URL can set each of them otherwise. Together they notice a dead network in about 20 s.
_DEFAULTS = {
    "application_name": "ctxwatch",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "3",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}
# PostgreSQL's text cannot hold NUL, so it is spelt with a code point that Unicode never assigns.
_ESCAPE = "\ufdd0"
CHANNEL = "ctxwatch"
_TURN_S = 0.5
_RETRY_S = 1.0


class _TextDumper(Dumper):
    def dump(self, text: str) -> bytes:
        return text.replace(_ESCAPE, _ESCAPE + "1").replace("\0", _ESCAPE + "0").encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace(_ESCAPE + "0", "\0").replace(_ESCAPE + "1", _ESCAPE)


class Link:
    def __init__(self, url: str) -> None:
        self._options: dict[str, Any] = {**_DEFAULTS, **_parse(url), "client_encoding": "UTF8"}
        user, host, port, database = (
            str(self._options.get(key) or "") for key in ("user", "host", "port", "dbname")
        )
        self.name = f"postgresql://{user}{user and '@'}{host}{port and ':'}{port}/{database}"

    def connect(self) -> Connection:
        try:
            connection = psycopg.connect(
                **self._options, autocommit=True, cursor_factory=psycopg.RawCursor
            )
        except (psycopg.Error, UnicodeError) as error:
            raise StoreError(f"cannot reach {self.name}: {self._reason(error)}") from None
        connection.adapters.register_dumper(str, _TextDumper)
        connection.adapters.register_loader("text", _TextLoader)
        connection.adapters.register_loader("numeric", IntLoader)  # what a SUM of integers is
        return connection

    def failure(self, error: psycopg.Error) -> StoreError:
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            reason = f"{self._reason(error)}; docs/teams.md lists the rights that a user needs"
            return DeniedError(f"cannot use {self.name}: {reason}")
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return LockedError(f"cannot use {self.name}: database is locked")
        is_refusal = (error.sqlstate or "").startswith(("22", "54"))  # bad data, a limit
        kind = RefusedError if is_refusal else StoreError
        return kind(f"cannot use {self.name}: {self._reason(error)}")

    def _reason(self, error: Exception) -> str:
        reason = str(error).strip().partition("\n")[0]
        reason = re.sub(r"^connection .*(?:failed|bad): (?:FATAL: +)?", "", reason)
        password = self._options.get("password") or os.environ.get("PGPASSWORD")
        return reason.replace(f'"{password}"', '"…"') if password else reason


def _parse(url: str) -> dict[str, Any]:
    """Of a URL that is malformed, no part is repeated: any of them may be the password."""
    scheme, _, rest = url.strip().partition("://")
    if scheme.lower().partition("+")[0] not in ("postgres", "postgresql"):
        raise StoreError(f"the database URL must have the form {_FORM}")
    login = re.sub(r"\?\w+=.*", "", rest).rpartition("@")[0]
    try:
        if re.search(r"[/@?]", login):
            raise ValueError
        unquote(rest, errors="strict")
        options = conninfo_to_dict(f"postgresql://{rest}")
        if not re.fullmatch(r"[\d,]*", str(options.get("port", ""))):
            raise ValueError
    except (psycopg.Error, ValueError):
        raise StoreError(
            f"the database URL is malformed: its form is {_FORM}, with only libpq's own"
            " parameters after a ?, and with any % @ / ? in the password written as %25 %40 %2F %3F"
        ) from None
    return options


class Listener:
    """Counts the commits that others announce. In a thread, or they would pile up in the server."""

    def __init__(self, link: Link) -> None:
        self.count = 0
        self._link = link
        self._stopping = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            with suppress(StoreError, psycopg.Error), self._link.connect() as connection:
                connection.execute(f"LISTEN {CHANNEL}")
                self.count += 1  # for whatever was missed until now
                while not self._stopping.is_set():
                    for _ in connection.notifies(timeout=_TURN_S):
                        self.count += 1
            self.count += 1  # whoever looks now learns that the database is away
            self._stopping.wait(_RETRY_S)

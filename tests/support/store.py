"""The test's store from outside, whichever database it is in."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support import services


def _folder():
    return Path(os.environ["CTXWATCH_HOME"])


def is_postgres():
    return "CTXWATCH_DATABASE_URL" in os.environ


def stored(query):
    if is_postgres():
        return services.query(os.environ["CTXWATCH_DATABASE_URL"], query)
    with closing(sqlite3.connect(_folder() / "store.db")) as db:
        return db.execute(query).fetchall()


def all_kept():
    """The bytes of all of ctxwatch's files, and of all its rows in PostgreSQL."""
    files = b"".join(path.read_bytes() for path in _folder().rglob("*") if path.is_file())
    rows = services.everything_in(os.environ["CTXWATCH_DATABASE_URL"]) if is_postgres() else ""
    return files + rows.encode()


def delete_store():
    """The small files beside it stay."""
    if is_postgres():
        stored("DROP SCHEMA IF EXISTS ctxwatch CASCADE")
    for path in _folder().glob("store.db*"):
        path.unlink()

"""Whether the store's file is sound."""

import sqlite3

from ctxwatch.store.database import Database


def faults(db: Database) -> list[str]:
    return [str(line) for (line,) in db.rows("PRAGMA quick_check(5)") if line != "ok"]


def engine() -> str:
    return f"SQLite {sqlite3.sqlite_version}"

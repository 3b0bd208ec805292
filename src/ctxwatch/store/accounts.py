"""A team's accounts, and the projects whose text their owners have opened to the team.

A token is random and long, so a plain hash protects it. A removed account keeps its row: removing
the last one must not reopen the ways in that need no token.
"""

from hashlib import sha256
from typing import NamedTuple

from ctxwatch.core.viewer import NUMBERS_ONLY, UNRESTRICTED, Viewer
from ctxwatch.store.database import Database, Row

_LOCK = "accounts"


class Account(NamedTuple):
    name: str
    is_admin: bool
    added_at: int


class Roster:
    """Who has an account, at one moment."""

    def __init__(self, rows: list[Row]) -> None:
        """A row is an account, with no project, or a user and a project that they have opened."""
        self.rows = rows
        opened = frozenset((name, project) for name, _, _, project in rows if project is not None)
        self.anyone = NUMBERS_ONLY._replace(opened=opened)  # what every member may read
        self.has_begun = any(project is None for *_, project in rows)
        self._viewers = {
            token_hash: Viewer(name, bool(is_admin), opened, token_hash)
            for name, is_admin, token_hash, _ in rows
            if token_hash
        }

    def viewer_with(self, token: str) -> Viewer | None:
        return self._viewers.get(_hash_of(token))

    def renewed(self, viewer: Viewer) -> Viewer | None:
        """The same viewer with its current rights, or None if its account was removed."""
        return viewer if viewer == UNRESTRICTED else self._viewers.get(viewer.token_hash)


def roster(db: Database, earlier: Roster | None = None) -> Roster:
    """One small query, as a server makes it for every request."""
    rows = db.rows(
        """SELECT name, is_admin, token_hash, NULL FROM accounts
        UNION ALL SELECT user_name, 0, NULL, project FROM open_projects"""
    )
    return earlier if earlier and earlier.rows == rows else Roster(rows)


def add(db: Database, account: Account, token: str) -> bool:
    """False if the name is in use."""
    with db.writing(_LOCK):
        return bool(
            db.execute(
                """INSERT INTO accounts VALUES (?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET
                    is_admin = excluded.is_admin, token_hash = excluded.token_hash,
                    added_at = excluded.added_at
                WHERE accounts.token_hash IS NULL""",
                [account.name, int(account.is_admin), _hash_of(token), account.added_at],
            )
        )


def remove(db: Database, name: str) -> None:
    with db.writing(_LOCK):  # its commit notifies every server
        db.execute("UPDATE accounts SET token_hash = NULL WHERE name = ?", [name])


def active(db: Database) -> list[Account]:
    query = "SELECT name, is_admin, added_at FROM accounts WHERE token_hash IS NOT NULL ORDER BY 1"
    return [Account(name, bool(is_admin), at) for name, is_admin, at in db.rows(query)]


def is_open(db: Database, user: str, project: str) -> bool:
    query = "SELECT 1 FROM open_projects WHERE user_name = ? AND project = ?"
    return db.row(query, [user, project]) is not None


def set_open(db: Database, user: str, project: str, should_be_open: bool) -> None:
    """It concerns this user's runs alone, whoever else works on the project."""
    db.viewer.check_change(user, project)
    with db.writing(_LOCK):
        db.execute(
            "INSERT INTO open_projects VALUES (?, ?) ON CONFLICT DO NOTHING"
            if should_be_open
            else "DELETE FROM open_projects WHERE user_name = ? AND project = ?",
            [user, project],
        )


def _hash_of(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()

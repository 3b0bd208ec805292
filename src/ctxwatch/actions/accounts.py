"""Adding, listing and removing the accounts of a team's store."""

import secrets

from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.core.events import Json, now
from ctxwatch.core.wording import iso_time
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import accounts
from ctxwatch.store.accounts import Account
from ctxwatch.store.database import Database

MAX_NAME_CHARS = 100
_TOKEN_PREFIX = "ctxw_"  # by which a person or a scanner recognises one


def add_user(workspace: Workspace, name: str, is_admin: bool) -> Json:
    """The result has the `token`, which is never shown again."""
    db = _team_store(workspace)
    if not 0 < len(name) <= MAX_NAME_CHARS or not name.isprintable() or name != name.strip():
        raise CtxwatchError(
            f"a name has 1 to {MAX_NAME_CHARS} printable characters, with no space at either end"
        )
    account, token = Account(name, is_admin, now()), _TOKEN_PREFIX + secrets.token_hex(24)
    if not accounts.add(db, account, token):
        raise CtxwatchError(
            f"{name} has an account already: for a new token, remove it and add it again"
        )
    return _describe(account) | {"token": token}


def has_accounts(workspace: Workspace) -> bool:
    """Removed accounts count too, as they do for the server."""
    return accounts.roster(workspace.db).has_begun


def list_users(workspace: Workspace) -> list[Json]:
    return list(map(_describe, accounts.active(_team_store(workspace))))


def remove_user(workspace: Workspace, name: str) -> Json:
    """Revokes the token. The user's runs stay."""
    db = _team_store(workspace)
    for account in accounts.active(db):
        if account.name == name:
            accounts.remove(db, name)
            return _describe(account)
    raise NotFoundError(f"no account {name[:MAX_NAME_CHARS]!r}: `ctxwatch user list` names them")


def _team_store(workspace: Workspace) -> Database:
    if not workspace.settings.database_url:
        raise CtxwatchError("accounts belong to a team's store: set CTXWATCH_DATABASE_URL")
    workspace.viewer.check_admin("manage accounts")
    return workspace.db


def _describe(account: Account) -> Json:
    return {"name": account.name, "admin": account.is_admin, "added_at": iso_time(account.added_at)}

"""Checks that an agent may write to a self-reported run, or start one, under an id it chose."""

from ctxwatch.clients import client_named
from ctxwatch.clients.self_reported import MEMORY, SELF_REPORTED
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Run
from ctxwatch.ingest.catch_up import is_watched
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import runs
from ctxwatch.store.runs import StoredRun


def own_run(workspace: Workspace, run_id: str, client: str) -> StoredRun | None:
    """The run with this id, if it exists. Raises if it is another client's, or another's notes."""
    stored = runs.get(workspace.db, run_id)
    if stored and stored.run.client != client:
        title = client_named(stored.run.client).title
        if stored.run.client in SELF_REPORTED:
            raise CtxwatchError(f"{run_id!r} is the id of an {title} run: choose another id")
        raise CtxwatchError(f"{run_id!r} is a watched run of {title}, which is read-only here")
    # Agents pick names like "default", and a team's members would mix and clear each other's notes.
    is_admin = workspace.viewer.user is not None and workspace.viewer.is_admin
    is_anothers = stored and workspace.own_user not in (None, stored.origin.user)
    if stored and client == MEMORY and is_anothers and not is_admin:
        raise CtxwatchError(f"{run_id!r} is a session of {stored.origin.user}: choose another id")
    return stored


def opening(workspace: Workspace, run: Run) -> Run:
    if workspace.state.is_any_forgotten(run.id, run.session_id):
        raise CtxwatchError(f"{run.id!r} is the id of a forgotten run: choose another id")
    if is_watched(workspace, run.id):
        raise CtxwatchError(f"{run.id!r} is a watched run, which is read-only here")
    return run

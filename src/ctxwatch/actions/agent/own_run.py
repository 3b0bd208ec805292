"""What a coding agent asks of its own run: how full it is, what came earlier, and its pins."""

import time
from contextlib import suppress

from ctxwatch.actions.agent.caller import Caller, Identified, identify
from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.core.events import Json
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.catch_up import heads, read_transcripts
from ctxwatch.ingest.index.update import index_for_search, update_index
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.recall.ranking import best_hits
from ctxwatch.reports.recall.search import describe_hits, expand
from ctxwatch.reports.runs import describe_stored
from ctxwatch.store import runs, texts
from ctxwatch.store.database import DeniedError
from ctxwatch.store.runs import StoredRun

MOST_PINS = 20
PIN_CHARS = 500
_SHORTEST_PREFIX = 8
# One recall's time limit for importing and indexing the project. The next recall resumes.
_READING_S = _INDEXING_S = 1.5


def run_of(workspace: Workspace, caller: Caller, session_id: str | None) -> Identified | None:
    if not session_id:
        return identify(workspace, caller)
    stored = run_by_id(workspace, session_id)
    return Identified(stored.run.id, stored)


def run_by_id(workspace: Workspace, session_id: str) -> StoredRun:
    """A run with a transcript is caught up first, and a unique prefix of its id is enough."""
    stored = runs.get(workspace.db, session_id)
    if stored is None or stored.source:
        files = heads(workspace)
        fitting = [head for head in files if head.run.id == session_id]
        if stored:
            fitting = [head for head in files if head.file.path == stored.source]
        elif not fitting and len(session_id) >= _SHORTEST_PREFIX:
            fitting = [h for h in files if h.run.id.startswith(session_id) and not h.run.parent_id]
            ids = {head.run.id for head in fitting}
            session_id, fitting = (ids.pop(), fitting) if len(ids) == 1 else (session_id, [])
        read_transcripts(workspace, fitting)
        stored = runs.get(workspace.db, session_id)
    if stored is None:
        raise unknown_session(session_id)
    return stored


def unknown_session(session_id: str) -> NotFoundError:
    return NotFoundError(
        f"unknown session {session_id!r}: add_message creates one, and list_sessions names them"
    )


def status_of(workspace: Workspace, found: Identified) -> Json | None:
    """`run`, `gauge` and `pins`; None while the run's transcript is still empty."""
    if found.stored is None:
        return None
    pins = []
    for pin in workspace.state.pins(found.id)[-MOST_PINS:]:
        message = texts.text_of(workspace.db, found.stored, pin.text)  # if it is a message's id
        pins.append({"id": pin.id, "text": workspace.show(message or pin.text, PIN_CHARS)})
    return {**describe_stored(workspace, [found.stored])[0], "pins": pins}


def recall(
    workspace: Workspace,
    caller: Caller,
    query: str,
    all_projects: bool,
    all_users: bool,
    limit: int,
) -> tuple[list[Json], Identified | None, bool]:
    """The hits, the caller's run, and whether all that they could come from was searched."""
    db, files = workspace.db, heads(workspace)
    found = identify(workspace, caller, files)
    own = found.stored if found else None
    project = None if all_projects else (own and own.folder) or caller.project
    if not (project or all_projects or own):
        raise CtxwatchError("this call comes from no known project: set all_projects to search all")
    only = own.key if own and not (project or all_projects) else None
    if own:
        with suppress(DeniedError):  # a read-only role
            update_index(db, own.key)
    wanted = [head for head in files if not only and project in (None, head.project)]
    wanted.sort(key=lambda head: not own or head.run.session_id != own.run.session_id)
    is_read = read_transcripts(workspace, wanted, time.monotonic() + _READING_S)
    where = Filter(project, user=None if all_users else workspace.own_user)
    is_indexed = index_for_search(
        db, only, where, time.monotonic() + _INDEXING_S, own.key if own else None
    )
    keys = texts.last_keys(db, only, where)
    hits = best_hits(db, query, keys, limit, favoured=own.key if own else None)
    return describe_hits(workspace, hits, query), found, is_read and is_indexed


def expand_for(workspace: Workspace, caller: Caller, handle: str) -> Json:
    try:
        return expand(workspace, handle, for_agent=True)
    except NotFoundError:  # a hook can name an item that the store has yet to read
        identify(workspace, caller)
        return expand(workspace, handle, for_agent=True)


def check_pin(text: str) -> None:
    if len(text) > PIN_CHARS:
        raise CtxwatchError(f"text has {len(text):,} characters: a pin's limit is {PIN_CHARS}")


def add_pin(workspace: Workspace, run_id: str, text: str) -> str:
    others = [pin for pin in workspace.state.pins(run_id) if pin.text != text]
    if len(others) >= MOST_PINS:
        raise CtxwatchError(f"this run has {MOST_PINS} pins, which is the limit: remove one first")
    return workspace.state.pin(run_id, text).id


def remove_pin(workspace: Workspace, run_id: str, name: str) -> str:
    """By its id, or by its text."""
    pins = workspace.state.pins(run_id)
    for pin in pins:
        if name in (pin.id, pin.text):
            workspace.state.unpin(run_id, pin.id)
            return pin.id
    if any(name in (pin.id, pin.text) for pin, _ in workspace.state.all_user_pins()):
        raise CtxwatchError("that pin is the user's, and only the user can remove it")
    known = ", ".join(pin.id for pin in pins) or "none"
    raise NotFoundError(f"unknown pin {name[:80]!r}: this run's pins are {known}")

"""Runs that are known only from the text that an agent sends to be counted. It is not kept."""

import os

from ctxwatch import events as ev
from ctxwatch.clients.self_reported import CANARY
from ctxwatch.events import End, Event, Facts, Item, Json, Removal, Run, handle_of, now
from ctxwatch.reports.agents.self_reported import append, monitor_of, opening, own_run
from ctxwatch.reports.workspace import Workspace
from ctxwatch.store import runs
from ctxwatch.vocabularies import count_tokens

_RECORD = "conversation"
_NEW_CONVERSATION_SHARE = 0.5


def new_estimate_id() -> str:
    return f"estimate-{os.urandom(6).hex()}"


def estimate_of(workspace: Workspace, run_id: str | None) -> Json | None:
    """Its gauge, if there is such a run."""
    stored = own_run(workspace, run_id, CANARY) if run_id else None
    return monitor_of(workspace, stored).gauge() if stored else None


def update_estimate(
    workspace: Workspace,
    run_id: str,
    text: str,
    *,
    adds: bool,
    window: int | None,
    may_restart: bool,
) -> str:
    """Count a conversation, or what is new in it. Returns the id of the run that holds the count.

    A far shorter text is another conversation, which gets a run and alerts of its own if it may.
    """
    tokens = count_tokens(text)
    with workspace.db.writing(run_id):
        at, stored = now(), own_run(workspace, run_id, CANARY)
        tracker = monitor_of(workspace, stored).tracker if stored else None
        used = tracker.expected if tracker else 0
        window = window or (tracker.facts.window if tracker else None)
        if may_restart and not adds and tokens < _NEW_CONVERSATION_SHARE * used:
            append(workspace, run_id, [End(at)])
            run_id = new_estimate_id()
        events: list[Event] = [Facts(window=window)]
        if runs.get(workspace.db, run_id) is None:
            events.insert(0, opening(workspace, Run(run_id, run_id, CANARY, at, label="estimate")))
        elif not adds:
            events.append(Removal(at, (_RECORD,), tokens=used))
        handle = handle_of(run_id, _RECORD, at)
        item = Item(handle, _RECORD, at, ev.USER, 0, label=_RECORD, media_tokens=tokens)
        append(workspace, run_id, [*events, item])
    return run_id

"""Runs that are known only from the text that an agent sends to be counted. It is not kept."""

import os

from ctxwatch.clients.self_reported import CANARY
from ctxwatch.core import events as ev
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import End, Event, Facts, Item, Removal, Run, handle_of, now
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.vocabularies import count_tokens
from ctxwatch.ingest.reported import opening, own_run
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.mcp.tool import Invocation
from ctxwatch.store import runs

_RECORD = "conversation"
_NEW_CONVERSATION_SHARE = 0.5


class Conversations:
    """Remembers which run each MCP connection counts in."""

    def __init__(self) -> None:
        self._unnamed: dict[str, str] = {}
        self._latest: dict[str, str] = {}

    def count(
        self, call: Invocation, name: str | None, text: str, *, adds: bool, window: int | None
    ) -> Gauge | None:
        """Returns the gauge of the conversation with this name, or else of the connection's own."""
        workspace, connection = call.workspace, call.caller.connection
        run_id = name or self._unnamed.get(connection) or _new_id()
        run_id = _update(workspace, run_id, text, adds=adds, window=window, may_restart=not name)
        if not name:
            self._unnamed[connection] = run_id
        self._latest[connection] = run_id
        return _gauge_of(workspace, run_id)

    def last_gauge(self, call: Invocation, name: str | None) -> Gauge | None:
        gauge = _gauge_of(call.workspace, name or self._latest.get(call.caller.connection))
        if name and gauge is None:
            raise NotFoundError(f"unknown session {name!r}: check_context creates one")
        return gauge


def _new_id() -> str:
    return f"estimate-{os.urandom(6).hex()}"


def _gauge_of(workspace: Workspace, run_id: str | None) -> Gauge | None:
    stored = own_run(workspace, run_id, CANARY) if run_id else None
    return workspace.monitor_of(stored).gauge() if stored else None


def _update(
    workspace: Workspace,
    run_id: str,
    text: str,
    *,
    adds: bool,
    window: int | None,
    may_restart: bool,
) -> str:
    """Count a conversation, or what is new in it. Returns the id of the run that holds the count.

    With `may_restart`, a far shorter text is taken for a new conversation and gets a new run.
    """
    tokens = count_tokens(text)
    with workspace.db.writing(run_id):
        at, stored = now(), own_run(workspace, run_id, CANARY)
        tracker = workspace.monitor_of(stored).tracker if stored else None
        used = tracker.expected if tracker else 0
        window = window or (tracker.facts.window if tracker else None)
        if may_restart and not adds and tokens < _NEW_CONVERSATION_SHARE * used:
            workspace.recorder.write(run_id, [End(at)])
            run_id = _new_id()
        events: list[Event] = [Facts(window=window)]
        if runs.get(workspace.db, run_id) is None:
            events.insert(0, opening(workspace, Run(run_id, run_id, CANARY, at, label="estimate")))
        elif not adds:
            events.append(Removal(at, (_RECORD,), tokens=used))
        handle = handle_of(run_id, _RECORD, at)
        item = Item(handle, _RECORD, at, ev.USER, 0, label=_RECORD, media_tokens=tokens)
        workspace.recorder.write(run_id, [*events, item])
    return run_id

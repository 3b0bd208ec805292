"""Context Canary's one message, `context_update`: read into a run, and made from live runs."""

import json
from typing import Any, NamedTuple

from ctxwatch.analysis.limits import FALLBACK_WINDOW
from ctxwatch.clients.self_reported import CANARY_HOOK
from ctxwatch.core import events as ev
from ctxwatch.core.events import Facts, Item, Json, Run, handle_of, now
from ctxwatch.core.gauge import Gauge
from ctxwatch.ingest.reported import own_run
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.urgency import is_measured, most_urgent
from ctxwatch.sources.discovery import LIVE_MS
from ctxwatch.store import runs

_TYPE = "context_update"
_STATUSES = {"ok": "safe", "warning": "warning", "critical": "danger", "overflow": "danger"}
_EMPTY: Json = {"used": 0, "window": FALLBACK_WINDOW, "status": "ok"}
_MOST_CHARS = 4096
_MOST_TOKENS = 10**9
_RECORD = "conversation"


class Update(NamedTuple):
    tokens: int
    window: int


def read_update(text: str) -> Update | None:
    """None for an invalid message, since the protocol has no error reply."""
    try:
        message = json.loads(text) if len(text) <= _MOST_CHARS else None
    except (ValueError, RecursionError):
        return None
    if not isinstance(message, dict) or message.get("type") != _TYPE:
        return None
    window, share = message.get("contextWindow", FALLBACK_WINDOW), message.get("percentage", 0)
    if not (_is_count(window) and window and _is_amount(share)):
        return None
    tokens = message.get("tokens", round(share * window))
    if not _is_count(tokens) or message.get("status", "safe") not in _STATUSES.values():
        return None
    return Update(int(tokens), int(window))


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= _MOST_TOKENS


def _is_count(value: Any) -> bool:
    return _is_amount(value) and value == int(value)


def record_update(workspace: Workspace, update: Update, at: int) -> None:
    """Replaces the hook run's contents: recording a Run event again clears its history."""
    handle = handle_of(CANARY_HOOK, _RECORD, 0)
    # An inherited item fills the gauge but raises no alert: another run has the same tokens.
    item = Item(
        handle, _RECORD, at, ev.USER, 0, label=_RECORD, media_tokens=update.tokens, inherited=True
    )
    with workspace.db.writing(CANARY_HOOK):
        stored = own_run(workspace, CANARY_HOOK, CANARY_HOOK)
        started = stored.run.at if stored else at
        run = Run(CANARY_HOOK, CANARY_HOOK, CANARY_HOOK, started, label="Canary hook")
        workspace.recorder.write(CANARY_HOOK, [run, Facts(window=update.window), item])


def hook_gauge(workspace: Workspace) -> Gauge | None:
    """What Context Canary's hook last reported, for as long as that run is live."""
    stored = runs.get(workspace.db, CANARY_HOOK)
    if stored is None or stored.updated_at < now() - LIVE_MS:
        return None
    return workspace.monitor_of(stored).gauge()


def overlay_entry(entries: list[Json]) -> Json | None:
    """What the bar shows; but among mere estimates the latest, as in Context Canary."""
    if any(map(is_measured, entries)):
        return most_urgent(entries)
    return max(entries, key=lambda entry: entry["run"]["updated_at"], default=None)


def update_of(entry: Json | None) -> Json:
    """Numbers only, because the socket is unauthenticated."""
    gauge = entry["gauge"] if entry else _EMPTY
    return {
        "type": _TYPE,
        "tokens": gauge["used"],
        "percentage": gauge["used"] / gauge["window"],
        "status": _STATUSES[gauge["status"]],
        "contextWindow": gauge["window"],
        "timestamp": now(),
    }

"""What a run's window held, item by item, and the text of one item."""

from functools import cache

from ctxwatch.analysis.item_costs import ItemCost, item_costs
from ctxwatch.analysis.ledger import Entry, totals_of
from ctxwatch.analysis.replay import Replay
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Json
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.detail import describe_entry
from ctxwatch.reports.lookup import stored_history
from ctxwatch.store import texts
from ctxwatch.store.runs import StoredRun

_LABEL_CHARS = 200


def window_at(workspace: Workspace, stored: StoredRun, request_id: str) -> Json:
    replay = stored_history(workspace, stored.run.id, request_id).replay
    return window_of(workspace, replay, item_costs(replay, cache(workspace.rates_of)), request_id)


def window_of(
    workspace: Workspace,
    replay: Replay,
    costs: dict[Entry, ItemCost],
    request_id: str | None = None,
) -> Json:
    """As it is now, or as one request carried it. The items add up to `used`."""
    tracker = replay.monitor.tracker
    if request_id is not None and tracker.request_id != request_id:
        raise NotFoundError(f"the run has no request {request_id[:_LABEL_CHARS]!r}")
    contents, unsent = replay.ledger.contents(), ItemCost()
    return {
        "request_id": request_id,
        "used": tracker.used,
        "measured": tracker.measured,
        "ledger": totals_of(contents),
        "items": [
            {
                **describe_entry(workspace, entry, tokens),
                "cost_usd": round(costs.get(entry, unsent).dollars, 6) if costs else None,
            }
            for entry, tokens in contents
        ],
    }


def item_text(
    workspace: Workspace, stored: StoredRun, handle: str, offset: int, limit: int
) -> Json:
    """A stretch of an item's text, cut after it was redacted."""
    stored.check_readable()
    text = texts.text_of(workspace.db, stored, handle)
    whole = workspace.redact(text or "")
    return {
        "handle": handle,
        "text": None if text is None else whole[offset : offset + limit],
        "total_chars": len(whole),
        "next_offset": offset + limit if offset + limit < len(whole) else None,
    }

"""Which live run a view with room for one shows. The desktop bar imports it, so it stays light."""

from ctxwatch.analysis.gauge import STATUSES
from ctxwatch.clients import client_named
from ctxwatch.core.events import Json


def is_waiting(run: Json) -> bool:
    """Its client has asked the user something, and stands still until the answer."""
    return bool(run["activity"] == "waiting")


def needs_attention(entry: Json) -> bool:
    run, gauge = entry["run"], entry["gauge"]
    return bool(gauge["loop"] or gauge["status"] != "ok" or is_waiting(run) or run["waiting_on"])


def urgency(entry: Json) -> tuple[bool, int, bool, int, str]:
    """The lowest is the most urgent."""
    run, gauge = entry["run"], entry["gauge"]
    status = -STATUSES.index(gauge["status"])
    return gauge["loop"] is None, status, not is_waiting(run), gauge["tokens_left"], run["id"]


def is_measured(entry: Json) -> bool:
    """Whether the provider's counts stand behind it, as they do just after a compaction too."""
    return bool(entry["gauge"]["measured"] or entry["run"]["request_count"])


def most_urgent(entries: list[Json]) -> Json | None:
    """A count of all that was ever said overstates, so any measured run goes before it."""
    if any(map(is_measured, entries)):
        entries = [e for e in entries if not client_named(e["run"]["client"]).counts_whole_history]
    return min(entries, key=urgency, default=None)

"""What a run carried before its first prompt, and how that has changed."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from ctxwatch.analysis.replay import Replay
from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.core.wording import iso_time
from ctxwatch.store import runs
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

_WEEK_MS = 7 * 86_400_000
_NAMED_PARTS = ("system_prompt", "tool_definitions", "instructions")


class EarlierStartups(NamedTuple):
    """Times and loads of the same project and client, the latest first."""

    latest: Sequence[tuple[int, int]] = ()
    week_before: Sequence[tuple[int, int]] = ()

    @property
    def baseline(self) -> Sequence[tuple[int, int]]:
        """What a run is compared with: runs from over a week before it, if the project has any."""
        return self.week_before or self.latest


def earlier_startups(db: Database, stored: StoredRun) -> EarlierStartups:
    return EarlierStartups(*(runs.earlier_startups(db, stored, by) for by in (0, _WEEK_MS)))


def startup_of(replay: Replay, earlier: EarlierStartups) -> Json:
    load = replay.monitor.tracker.startup_load
    before = earlier.baseline
    return {
        "startup_tokens": load,
        "startup_parts": _parts(replay, load) if load else {},
        "startup_before": _usual(before) if before and load is not None else None,
    }


def _usual(startups: Sequence[tuple[int, int]]) -> Json:
    tokens = round(median(load for _, load in startups))
    return {"tokens": tokens, "runs": len(startups), "until": iso_time(startups[0][0])}


def _parts(replay: Replay, load: int) -> dict[str, int]:
    """They add up to the load: what the first request does not name is `startup`."""
    step = next(iter(replay.steps), None)
    first = dict(zip(ev.COMPONENTS, step.ledger, strict=True)) if step else {}
    # A fork's first request also holds the instructions that its parent was given later on.
    parts, room = {}, max(0, load - first.get("startup", 0))
    for kind in _NAMED_PARTS:
        parts[kind] = min(room, first.get(kind, 0))
        room -= parts[kind]
    parts["startup"] = load - sum(parts.values())
    return {kind: tokens for kind, tokens in parts.items() if tokens}

"""What the bar shows at one moment, in words and numbers."""

from collections import Counter
from datetime import datetime
from typing import NamedTuple

from ctxwatch.bar.connection import ServerState
from ctxwatch.core import gauge_words
from ctxwatch.core.events import Json
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.projects import NO_PROJECT
from ctxwatch.core.wording import short_id
from ctxwatch.reports.urgency import is_waiting, most_urgent

FRESH_COMPACTION_S = 120
_OTHER_VERSION = "The server is another version of ctxwatch. Restart it and the bar."


class Row(NamedTuple):
    id: str
    name: str
    client: str
    gauge: Gauge
    is_compacted: bool
    is_pinned: bool
    is_waiting: bool = False
    cache: str = ""  # its clock, in words
    about: str = ""  # its title, project and branch, as far as the name lacks them

    @property
    def percent(self) -> str:
        return ("" if self.gauge["measured"] else "~") + gauge_words.percent(self.gauge)

    @property
    def countdown(self) -> str:
        return gauge_words.countdown(self.gauge, with_requests=False)

    @property
    def badge(self) -> str:
        if self.gauge["loop"]:
            return "looping"
        return "waiting" if self.is_waiting else "compacted" if self.is_compacted else ""

    @property
    def summary(self) -> str:
        words = ", ".join(filter(None, [f"{self.name} {self.percent}", self.countdown, self.badge]))
        return f"{words}. {self.cache}" if self.cache else words

    @property
    def details(self) -> list[str]:
        tokens = f"{gauge_words.figure(self.gauge)} tokens, {gauge_words.countdown(self.gauge)}"
        lines = [f"{self.name} ({self.client})", *filter(None, [self.about]), tokens]
        if self.cache:
            lines.append(self.cache)
        if loop := self.gauge["loop"]:
            lines.append(f"Looping: {gauge_words.loop_words(loop)}")
        return lines if self.gauge["measured"] else [*lines, "The count is an estimate."]


class Scene(NamedTuple):
    state: str
    headline: str = ""  # with the reason, where there is no run to show
    reason: str = ""
    followed: Row | None = None
    rows: tuple[Row, ...] = ()
    thresholds: tuple[float, ...] = ()
    troubles: tuple[str, ...] = ()

    @property
    def elsewhere(self) -> Row | None:
        """Another run that loops, or else one that waits, or else one that has just compacted."""
        others = [row for row in self.rows if row.badge and row is not self.followed]
        return min(
            others, key=lambda row: (not row.gauge["loop"], not row.is_waiting), default=None
        )

    @property
    def summary(self) -> str:
        if self.followed is None:
            return f"{self.headline}. {self.reason}"
        other = self.elsewhere
        return self.followed.summary + (f"; {other.name} {other.badge}" if other else "")


class SceneBuilder:
    """Builds scenes. It remembers compactions, as busy runs push them out of the server's log."""

    def __init__(self) -> None:
        self._compacted_at: dict[str, float] = {}

    def scene(self, server: ServerState, pinned: str | None, now_s: float) -> Scene:
        if server.overview is None:
            if server.state == "starting":
                return Scene(server.state, "Starting the server", "This takes a moment.")
            return Scene(server.state, "Not connected", server.reason)
        try:
            return self._connected(server.overview, pinned, now_s)
        except (KeyError, TypeError, ValueError):  # or a stale scene would stay
            return Scene("disconnected", "Not connected", _OTHER_VERSION)

    def _connected(self, overview: Json, pinned: str | None, now_s: float) -> Scene:
        self._note_compactions(overview["events"], now_s)
        entries, troubles = overview["runs"], tuple(overview["troubles"])
        urgent = most_urgent(entries)
        if urgent is None:
            stage = (overview["progress"] or {}).get("stage")
            reason = stage or next(iter(troubles), "Waiting for an agent.")
            return Scene("connected", "No live run", reason, troubles=troubles)
        rows, titles = {}, overview["client_titles"]
        for entry, name in zip(entries, _names(entries, titles), strict=True):
            run = entry["run"]
            marks = (run["id"] in self._compacted_at, run["id"] == pinned, is_waiting(run))
            title = titles.get(run["client"], run["client"])
            rows[run["id"]] = Row(
                run["id"],
                name,
                title,
                entry["gauge"],
                *marks,
                _cache(run, now_s),
                _about(run, name),
            )
        return Scene(
            "connected",
            followed=rows.get(pinned) or rows[urgent["run"]["id"]],
            rows=tuple(rows.values()),
            thresholds=(overview["warning_percent"], overview["critical_percent"]),
            troubles=troubles,
        )

    def next_change_s(self) -> float | None:
        """When the oldest compaction stops being fresh."""
        return min((at + FRESH_COMPACTION_S for at in self._compacted_at.values()), default=None)

    def _note_compactions(self, events: list[Json], now_s: float) -> None:
        known = self._compacted_at
        for event in reversed(events):
            if event["kind"] == "compaction":
                known[event["run_id"]] = datetime.fromisoformat(event["at"]).timestamp()
        self._compacted_at = {r: at for r, at in known.items() if at + FRESH_COMPACTION_S > now_s}


def _cache(run: Json, now_s: float) -> str:
    clock = run.get("cache_clock")  # an older server has none
    return gauge_words.cache_words(clock, int(now_s * 1000)).capitalize() if clock else ""


def _names(entries: list[Json], titles: dict[str, str]) -> list[str]:
    """Where a run works, unless others work there too: then its title, or else its id, tells."""
    runs = [entry["run"] for entry in entries]
    neighbours = Counter(run["project_name"] for run in runs if not run["parent_id"])
    places, names = [], []
    for run in runs:
        has_project = run["place"] != NO_PROJECT
        place = run["place"] if has_project else titles.get(run["client"], run["client"])
        if run["parent_id"]:
            name, place = f"{place} › {run['title'] or 'subagent'}", f"{place} ›"
        else:
            is_alone = has_project and neighbours[run["project_name"]] == 1
            name = place if is_alone else run["title"] or place
        places.append(place)
        names.append(name)
    uses = Counter(names)
    return [
        f"{place} {short_id(run['id'])}" if uses[name] > 1 else name
        for run, place, name in zip(runs, places, names, strict=True)
    ]


def _about(run: Json, name: str) -> str:
    """What its name leaves out."""
    facts = (run["title"], run["place"], run["branch"])
    return " · ".join(each for each in facts if each and each not in name and each != NO_PROJECT)


def limit_of(gauge: Gauge) -> int:
    return int(gauge["compacts_at"] or gauge["window"])

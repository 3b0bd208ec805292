"""What the bar shows at one moment, in words and numbers."""

from datetime import datetime
from typing import NamedTuple

from ctxwatch.bar.link import News
from ctxwatch.events import Json
from ctxwatch.reports.spotlight import most_urgent
from ctxwatch.wording import project_name, short_count

FRESH_COMPACTION_S = 120
_GUESSED_WINDOW = ("assumed", "inferred", "listed")


class Row(NamedTuple):
    id: str
    name: str
    client: str
    gauge: Json
    is_compacted: bool
    is_pinned: bool

    @property
    def percent(self) -> str:
        return f"{'' if self.gauge['measured'] else '~'}{int(self.gauge['percent'] + 0.5)}%"

    @property
    def figure(self) -> str:
        doubt = "?" if self.gauge["window_source"] in _GUESSED_WINDOW else ""
        return f"{short_count(self.gauge['used'])} / {short_count(self.gauge['window'])}{doubt}"

    @property
    def countdown(self) -> str:
        left, compacts = self.gauge["tokens_left"], self.gauge["compacts_at"]
        if left <= 0:
            return "about to compact" if compacts else "the window is full"
        return f"{'compacts' if compacts else 'full'} in {short_count(left)}"

    @property
    def badge(self) -> str:
        return "looping" if self.gauge["loop"] else "compacted" if self.is_compacted else ""

    @property
    def summary(self) -> str:
        return ", ".join(filter(None, [f"{self.name} {self.percent}", self.countdown, self.badge]))

    @property
    def details(self) -> list[str]:
        lines = [f"{self.name} ({self.client})", f"{self.figure} tokens, {self.countdown}"]
        if self.gauge["requests_left"]:
            lines[-1] += " ({}–{} requests)".format(*self.gauge["requests_left"])
        if loop := self.gauge["loop"]:
            lines.append(f"Looping: {loop['label'] or loop['tool']}, {loop['count']} times")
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
        """Another run that loops, or else one that has just compacted."""
        others = [row for row in self.rows if row.badge and row is not self.followed]
        return min(others, key=lambda row: not row.gauge["loop"], default=None)

    @property
    def summary(self) -> str:
        if self.followed is None:
            return f"{self.headline}. {self.reason}"
        other = self.elsewhere
        return self.followed.summary + (f"; {other.name} {other.badge}" if other else "")


class Director:
    """Remembers compactions, which busy runs soon push out of the server's log."""

    def __init__(self) -> None:
        self._compacted_at: dict[str, float] = {}

    def scene(self, news: News, pinned: str | None, now_s: float) -> Scene:
        overview = news.overview
        if overview is None:
            if news.state == "starting":
                return Scene(news.state, "Starting the server", "This takes a moment.")
            return Scene(news.state, "Not connected", news.reason)
        self._note_compactions(overview["events"], now_s)
        entries, troubles = overview["runs"], tuple(overview["troubles"])
        urgent = most_urgent(entries)
        if urgent is None:
            reason = (overview["progress"] or {}).get("stage") or "Waiting for an agent."
            return Scene(news.state, "No live run", reason, troubles=troubles)
        rows = {}
        for entry in entries:
            run = entry["run"]
            client = overview["client_titles"].get(run["client"], run["client"])
            marks = (run["id"] in self._compacted_at, run["id"] == pinned)
            rows[run["id"]] = Row(run["id"], _name(run, client), client, entry["gauge"], *marks)
        return Scene(
            news.state,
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


def _name(run: Json, client: str) -> str:
    name = project_name(run["project"]) if run["project"] else client
    return f"{name} › {run['label'] or 'subagent'}" if run["parent_id"] else name


def limit_of(gauge: Json) -> int:
    return int(gauge["compacts_at"] or gauge["window"])

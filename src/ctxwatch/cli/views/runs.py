"""The list of all runs: each has a line with its title and figures, and one for where it ran."""

from collections.abc import Iterator

from rich.text import Text

from ctxwatch.cli.views import style
from ctxwatch.cli.views.gauges import legend
from ctxwatch.cli.views.style import STATUS_COLOURS, text
from ctxwatch.clients import client_named
from ctxwatch.core.events import Json, now
from ctxwatch.core.gauge_words import figure, percent
from ctxwatch.core.projects import NO_PROJECT
from ctxwatch.core.wording import iso_time, short_count, short_id

_COLUMNS = ("last active", "in use", "", "cost", "peak", "requests", "compactions")
_WIDE, _WIDEST = 120, 160


def run_list(entries: list[Json], total: int, width: int, *, is_team: bool) -> Iterator[Text]:
    width = min(width, _WIDEST)
    rows = [[text(title, "dim") for title in _COLUMNS], *(_figures(e, width) for e in entries)]
    header, *figures = style.aligned([row if width >= _WIDE else row[:4] for row in rows])
    yield style.at_both_ends(text("run", "dim"), header, width)
    for entry, own in zip(entries, figures, strict=True):
        run = entry["run"]
        yield style.at_both_ends(text(style.title_of(run)), own, width)
        who = f"{run['user']}@{run['host']}" if is_team else client_named(run["client"]).title
        # The list goes by time, so the row above a subagent is seldom its parent.
        parent = run["parent_id"] and f"subagent of {short_id(run['parent_id'])}"
        place = run["title"] and run["place"] != NO_PROJECT and run["place"]
        facts = [short_id(run["id"]), parent, place, who, style.branch_of(run)]
        family = run["with_subagents"] and f"{style.dollars(run['with_subagents'])} with subagents"
        about = text("  " + " · ".join(filter(None, facts)), "dim")
        yield style.at_both_ends(about, text(family or "", "dim"), width)
    yield from (text(line, "dim") for line in legend(entries, has_bars=False))
    if total > len(entries):
        yield text(f"{len(entries)} of {total:,} runs; --limit shows more.", "dim")


def _figures(entry: Json, width: int) -> list[Text]:
    run, gauge = entry["run"], entry["gauge"]
    day, time = style.local_time(run["updated_at"]).split()
    is_today = day == style.local_time(iso_time(now()))[:10]
    last_active = f"{day} {time}" if width >= _WIDE else time if is_today else day
    return [
        text("live", "green") if run["live"] else text(last_active),
        text(figure(gauge)),
        text(percent(gauge), STATUS_COLOURS[gauge["status"]]),
        text(style.dollars(run)),
        text(short_count(run["peak_tokens"])),
        text(f"{run['request_count']:,}"),
        text(str(run["compaction_count"] or "–")),
    ]

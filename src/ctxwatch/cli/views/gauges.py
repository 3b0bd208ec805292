"""Gauges: as a bar, as words, and as a table of runs."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from ctxwatch.cli.views import style
from ctxwatch.cli.views.style import STATUS_COLOURS, drawable, text
from ctxwatch.clients import client_named
from ctxwatch.core.events import Json, now
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.gauge_words import (
    cache_words,
    chance,
    countdown,
    figure,
    loop_words,
    percent,
    waiting_words,
)
from ctxwatch.core.projects import NO_PROJECT
from ctxwatch.core.wording import one_line, plural, short_id, time_left, time_of
from ctxwatch.reports.urgency import is_waiting

_SUBAGENTS_SHOWN = 5
_WIDE, _WIDEST = 100, 120
_LEAST_TITLE_CELLS = 24
_WAITING = "waiting for you"


def bar(gauge: Gauge, width: int) -> Text:
    """What is in use, then what is pending in a lighter shade, and a mark where it compacts."""
    colour, window = STATUS_COLOURS[gauge["status"]], gauge["window"]
    used = min(width, round(width * gauge["used"] / window)) or int(gauge["used"] > 0)
    reach = max(used, round(width * (gauge["used"] + gauge["pending"]) / window))
    cells = [
        ("█", colour) if cell < used else ("░", colour if cell < reach else "bright_black")
        for cell in range(width)
    ]
    if gauge["compacts_at"]:
        mark = min(width - 1, int(width * gauge["compacts_at"] / window))
        cells[mark] = ("│", f"bold reverse {colour}" if mark < used else "bold")
    return Text.assemble(*((drawable(cell), shade) for cell, shade in cells))


def outlook(run: Json, gauge: Gauge) -> list[Text]:
    """What needs the user, and else how far off the limit is."""
    parts = []
    if gauge["status"] != "ok":
        parts.append(text(gauge["status"], f"bold {STATUS_COLOURS[gauge['status']]}"))
    if is_waiting(run):
        parts.append(text(_WAITING, "bold cyan"))
    if gauge["loop"]:
        return [*parts, text(f"looping: {loop_words(gauge['loop'])}", "bold red")]
    if run["waiting_on"]:
        return [*parts, text(waiting_words(run["waiting_on"]), "bold yellow")]
    return [*parts, text(countdown(gauge, with_requests=not is_waiting(run)))]


def next_prompt(run: Json, gauge: Gauge) -> list[str]:
    """For a live run that the user prompts: whether a turn fits, and when the cache goes cold."""
    if not run["live"] or run["parent_id"]:
        return []
    fits, clock = gauge["next_turn_fits"], run["cache_clock"]
    words = [] if fits is None else [f"next turn fits: {chance(fits)} likely"]
    return [*words, cache_words(clock, now())] if clock else words


def _with_owner(name: str, run: Json, own_user: str | None) -> str:
    """In a team's store, a teammate's run says whose it is."""
    return name if own_user in (None, run["user"]) else f"{run['user']}: {name}"


def plain_line(entry: Json, own_user: str | None) -> str:
    run, gauge = entry["run"], entry["gauge"]
    name = f"{run['place']} └ {style.title_of(run)}" if run["parent_id"] else run["place"]
    parts = [
        _with_owner(name, run, own_user),
        client_named(run["client"]).title,
        figure(gauge),
        percent(gauge),
        gauge["status"],
    ]
    parts.append(countdown(gauge))
    if is_waiting(run):
        parts.append(_WAITING)
    if run["waiting_on"]:
        parts.append(waiting_words(run["waiting_on"]))
    if gauge["loop"]:
        parts.append(f"looping: {loop_words(gauge['loop'])}")
    if run["title"] and not run["parent_id"]:
        parts.append(run["title"])
    return drawable("  ".join([*parts, short_id(run["id"])]))


def gauge_table(
    entries: list[Json], width: int, own_user: str | None = None, *, fold: bool = False
) -> RenderableType:
    """`fold` leaves out all but the most urgent subagents of each run."""
    width, shown = min(width, _WIDEST), []
    depths: dict[str, int] = {}
    siblings: Counter[str] = Counter()
    for entry in entries:
        run = entry["run"]
        depth = depths[run["id"]] = depths.get(run["parent_id"], -1) + 1
        siblings[run["parent_id"]] += bool(depth)
        if not fold or siblings[run["parent_id"]] <= _SUBAGENTS_SHOWN:
            shown.append(entry)
    names = Counter(_name_key(entry["run"]) for entry in shown)
    cells = 20 if width >= _WIDE else 12
    lines: list[Text] = []
    for entry, figures in zip(
        shown, style.aligned([_figures(e, cells) for e in shown]), strict=True
    ):
        run, parts = entry["run"], outlook(entry["run"], entry["gauge"])
        if run["parent_id"]:
            name = text(f"{'  ' * (depths[run['id']] - 1)}└ {style.title_of(run)}")
            style.cut(name, max(_LEAST_TITLE_CELLS, width - figures.cell_len - 4))
            is_calm = len(parts) == 1 and not parts[0].style
            parts = [name] if is_calm else [name, *parts]
        else:
            lines.append(_heading(run, own_user, width, has_namesake=names[_name_key(run)] > 1))
        if run["with_subagents"] and run["with_subagents"]["cost_usd"]:
            parts.append(text(f"{style.dollars(run['with_subagents'])} with subagents", "dim"))
        lines += _flowed(Text.assemble("  ", figures), parts, width)
        if forecasts := next_prompt(run, entry["gauge"]):
            lines += _flowed(Text(), [text(each, "dim") for each in forecasts], width)
    hidden = len(entries) - len(shown)
    notes = [f"and {plural(hidden, 'more subagent')}"] if hidden else []
    return Group(*lines, *(style.prose(note, "dim") for note in notes + legend(entries)))


def _name_key(run: Json) -> tuple[str, ...]:
    return run["user"], run["place"], run["title"], run["parent_id"]


def _heading(run: Json, own_user: str | None, width: int, *, has_namesake: bool) -> Text:
    """Where the room is short, the branch goes first and then the client."""
    place, title = run["place"], run["title"]
    if place == NO_PROJECT and title:
        place, title = title, None
    name = text(_with_owner(place, run, own_user), "bold")
    least = name.cell_len + min(_LEAST_TITLE_CELLS, len(title or "")) + 4
    if title:
        name.append(text(f"  {title}", "not bold"))
    when = activity(run) if activity(run) != "now" else None
    facts = [style.branch_of(run), client_named(run["client"]).title, when]
    facts.append(short_id(run["id"]) if has_namesake else None)
    choices = (text(" · ".join(filter(None, facts[first:])), "dim") for first in range(4))
    fitting = (each for each in choices if least + each.cell_len <= width)
    return style.at_both_ends(name, next(fitting, text(facts[-1] or "", "dim")), width)


def _figures(entry: Json, bar_cells: int) -> list[Text]:
    gauge = entry["gauge"]
    return [
        bar(gauge, bar_cells),
        text(figure(gauge)),
        text(percent(gauge), STATUS_COLOURS[gauge["status"]]),
        text(style.dollars(entry["run"])),
    ]


def _flowed(line: Text, parts: list[Text], width: int) -> Iterator[Text]:
    """The parts follow it. One that does not fit goes whole onto the next line, under the first."""
    start = line.cell_len
    for part in parts:
        if line.cell_len + 2 + part.cell_len > width:
            yield style.cut(line, width)
            line = Text(" " * max(0, min(start, width - part.cell_len - 2)))
        line = Text.assemble(line, "  ", part)
    yield style.cut(line, width)


def activity(run: Json) -> str:
    """When it last did something, and whether its client has ended its turn."""
    return ("idle, " if run["activity"] == "idle" else "") + style.age(run["updated_at"])


def plan_line(limit: Json) -> str:
    reset, age = time_left(time_of(limit["resets_at"]) - now()), style.age(limit["reported_at"])
    return drawable(
        f"{client_named(limit['client']).title}, {limit['name']} limit:"
        f" {int(limit['used_percent'] + 0.5)}% used, resets in {reset} (as of {age})"
    )


def legend(entries: list[Json], *, has_bars: bool = True) -> list[str]:
    gauges = [entry["gauge"] for entry in entries]
    marks = {
        "│ compaction point": has_bars and any(gauge["compacts_at"] for gauge in gauges),
        "~ estimated": any(not gauge["measured"] for gauge in gauges),
        "? window is a guess": any(gauge["window_is_guess"] for gauge in gauges),
    }
    shown = [mark for mark, is_used in marks.items() if is_used]
    notes = list(dict.fromkeys(gauge["note"] for gauge in gauges if has_bars and gauge["note"]))
    return [*notes, "   ".join(shown)] if shown else notes


def nothing_found(folders: list[Json]) -> list[str]:
    if not folders:
        return ["No transcripts are read: a team's store takes only those in CTXWATCH_TRANSCRIPTS."]
    width = max(len(folder["client"]) for folder in folders)
    places = [f"  {one_line(folder['client']):<{width}}  {folder['path']}" for folder in folders]
    return [
        "No transcripts found. Looked in:",
        *places,
        "Start an agent, or see how it looks with `ctxwatch demo`.",
    ]

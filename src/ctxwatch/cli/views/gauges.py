"""Gauges: as a bar, as words, and as a table of runs."""

from collections import Counter

from rich.console import Group, RenderableType
from rich.text import Text

from ctxwatch.cli.views import style
from ctxwatch.cli.views.style import STATUS_COLOURS, drawable, text
from ctxwatch.clients import client_named
from ctxwatch.core.events import Json, now
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.gauge_words import countdown, figure, loop_words, percent, waiting_words
from ctxwatch.core.wording import one_line, plural, short_id, time_left, time_of
from ctxwatch.reports.urgency import is_waiting

_SUBAGENTS_SHOWN = 5
_WIDE = 118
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


def outlook(run: Json, gauge: Gauge) -> Text:
    words = style.prose("")  # it wraps: on a narrow terminal, its end matters most
    if gauge["status"] != "ok":
        words.append(f"{gauge['status']}  ", f"bold {STATUS_COLOURS[gauge['status']]}")
    if is_waiting(run):
        words.append(f"{_WAITING}  ", "bold cyan")
    if gauge["loop"]:
        words.append(drawable(f"looping: {loop_words(gauge['loop'])}"), "bold red")
    elif run["waiting_on"]:
        words.append(drawable(waiting_words(run["waiting_on"])), "bold yellow")
    else:
        words.append(drawable(countdown(gauge)))
    return words


def _with_owner(name: str, run: Json, own_user: str | None) -> str:
    """In a team's store, a teammate's run says whose it is."""
    return name if own_user in (None, run["user"]) else f"{run['user']}: {name}"


def plain_line(entry: Json, own_user: str | None) -> str:
    run, gauge = entry["run"], entry["gauge"]
    name = _with_owner(style.full_name(run), run, own_user)
    parts = [
        name,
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
    return drawable("  ".join([*parts, short_id(run["id"])]))


def gauge_table(
    entries: list[Json], width: int, own_user: str | None = None, *, fold: bool = False
) -> RenderableType:
    """`fold` leaves out all but the most urgent subagents of each run."""
    is_wide = width >= _WIDE
    columns = ("", "", "", ">", ">", ">", "*", "") if is_wide else ("", "", ">", ">", ">", "*")
    grid = style.table(*columns, header=False)
    widest = grid.columns[0].max_width = 30 if is_wide else 18
    runs = [entry["run"] for entry in entries]
    names = Counter((run["parent_id"], run["user"], style.run_name(run)) for run in runs)
    depths: dict[str, int] = {}
    siblings: Counter[str] = Counter()
    for entry in entries:
        run, gauge = entry["run"], entry["gauge"]
        depth = depths[run["id"]] = depths.get(run["parent_id"], -1) + 1
        siblings[run["parent_id"]] += bool(depth)
        if fold and siblings[run["parent_id"]] > _SUBAGENTS_SHOWN:
            continue
        name = style.run_name(run)
        has_namesake = names[run["parent_id"], run["user"], name] > 1
        name = name if depth else _with_owner(name, run, own_user)
        if has_namesake and not depth:
            tag = short_id(run["id"])[: 18 if is_wide else 8]
            name = f"{name[: widest - len(tag) - 1]} {tag}"
        cells = [
            text(f"{'  ' * depth}└ {name}") if depth else text(name, "bold"),
            text("" if depth else client_named(run["client"]).title, "dim"),
            bar(gauge, 20 if is_wide else 12),
            text(figure(gauge)),
            text(percent(gauge), STATUS_COLOURS[gauge["status"]]),
            text(style.dollars(run)),
            outlook(run, gauge),
            text(activity(run), "dim"),
        ]
        if run["with_subagents"] and run["with_subagents"]["cost_usd"]:
            cells[-2].append(f"  {style.dollars(run['with_subagents'])} with subagents", "dim")
        if not is_wide and run["live"] and activity(run) != "now":
            cells[-2].append(f"  {activity(run)}", "dim")
        grid.add_row(*(cells if is_wide else [cells[0], *cells[2:-1]]))
    hidden = sum(max(0, count - _SUBAGENTS_SHOWN) for count in siblings.values()) if fold else 0
    notes = [f"and {plural(hidden, 'more subagent')}"] if hidden else []
    return Group(grid, *(text(note, "dim") for note in notes + legend(entries)))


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
    places = [f"  {one_line(folder['client']):<12} {folder['path']}" for folder in folders]
    return [
        "No transcripts found. Looked in:",
        *places,
        "Start Claude Code, Codex or Gemini CLI, or see how it looks with `ctxwatch demo`.",
    ]

"""Gauges: as a bar, as words, and as a table of runs."""

from collections import Counter

from rich.console import Group, RenderableType
from rich.text import Text

from ctxwatch.cli.views import style
from ctxwatch.cli.views.style import STATUS_COLOURS, drawable, text
from ctxwatch.clients import CLIENTS
from ctxwatch.events import Json
from ctxwatch.wording import one_line, plural, short_count

_GUESSED_WINDOW = ("assumed", "inferred", "listed")
_SUBAGENTS_SHOWN = 5
_WIDE = 118


def bar(gauge: Json, width: int) -> Text:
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


def figure(gauge: Json) -> str:
    """`~` marks an estimate, and `?` a window that is a guess."""
    used = ("" if gauge["measured"] else "~") + short_count(gauge["used"])
    doubt = "?" if gauge["window_source"] in _GUESSED_WINDOW else ""
    return f"{used} / {short_count(gauge['window'])}{doubt}"


def percent(gauge: Json) -> str:
    return f"{int(gauge['percent'] + 0.5)}%"


def countdown(gauge: Json) -> str:
    left = gauge["tokens_left"]
    if left <= 0:
        return "about to compact" if gauge["compacts_at"] else "the window is full"
    words = f"{'compacts' if gauge['compacts_at'] else 'full'} in {short_count(left)}"
    if gauge["requests_left"]:
        words += " ({}–{} requests)".format(*gauge["requests_left"])
    return words


def loop_words(loop: Json) -> str:
    call = loop["label"] or loop["tool"]
    call = call if len(call) <= 40 else call[:39] + "…"
    how = {"same-failure": "same error", "same-tool": "in a row", "alternating": "back and forth"}
    return f"{call}, {loop['count']} times, {how.get(loop['rule'], 'same result')}"


def outlook(gauge: Json) -> Text:
    words = style.prose("")  # it wraps: on a narrow terminal, its end matters most
    if gauge["status"] != "ok":
        words.append(f"{gauge['status']}  ", f"bold {STATUS_COLOURS[gauge['status']]}")
    if gauge["loop"]:
        words.append(drawable(f"looping: {loop_words(gauge['loop'])}"), "bold red")
    else:
        words.append(drawable(countdown(gauge)))
    return words


def plain_line(entry: Json) -> str:
    run, gauge = entry["run"], entry["gauge"]
    name = style.full_name(run)
    parts = [name, CLIENTS[run["client"]].title, figure(gauge), percent(gauge), gauge["status"]]
    parts.append(countdown(gauge))
    if gauge["loop"]:
        parts.append(f"looping: {loop_words(gauge['loop'])}")
    return drawable("  ".join([*parts, style.short_id(run["id"])]))


def gauge_table(entries: list[Json], width: int, *, fold: bool = False) -> RenderableType:
    """`fold` leaves out all but the most urgent subagents of each run."""
    is_wide = width >= _WIDE
    columns = ("", "", "", ">", ">", "*", "") if is_wide else ("", "", ">", ">", "*")
    grid = style.table(*columns, header=False)
    widest = grid.columns[0].max_width = 30 if is_wide else 18
    names = Counter((e["run"]["parent_id"], style.run_name(e["run"])) for e in entries)
    depths: dict[str, int] = {}
    siblings: Counter[str] = Counter()
    for entry in entries:
        run, gauge = entry["run"], entry["gauge"]
        depth = depths[run["id"]] = depths.get(run["parent_id"], -1) + 1
        siblings[run["parent_id"]] += bool(depth)
        if fold and siblings[run["parent_id"]] > _SUBAGENTS_SHOWN:
            continue
        name = style.run_name(run)
        if names[run["parent_id"], name] > 1 and not depth:
            tag = style.short_id(run["id"])[: 18 if is_wide else 8]
            name = f"{name[: widest - len(tag) - 1]} {tag}"
        cells = [
            text(f"{'  ' * depth}└ {name}") if depth else text(name, "bold"),
            text("" if depth else CLIENTS[run["client"]].title, "dim"),
            bar(gauge, 20 if is_wide else 12),
            text(figure(gauge)),
            text(percent(gauge), STATUS_COLOURS[gauge["status"]]),
            outlook(gauge),
            text(_activity(run), "dim"),
        ]
        grid.add_row(*(cells if is_wide else [cells[0], *cells[2:-1]]))
    hidden = sum(max(0, count - _SUBAGENTS_SHOWN) for count in siblings.values()) if fold else 0
    notes = [f"and {plural(hidden, 'more subagent')}"] if hidden else []
    return Group(grid, *(text(note, "dim") for note in notes + _legend(entries)))


def _activity(run: Json) -> str:
    return "waiting for you" if run["activity"] == "waiting" else style.age(run["updated_at"])


def _legend(entries: list[Json]) -> list[str]:
    gauges = [entry["gauge"] for entry in entries]
    marks = {
        "│ compaction point": any(gauge["compacts_at"] for gauge in gauges),
        "~ estimated until the next request": any(not gauge["measured"] for gauge in gauges),
        "? window is a guess": any(g["window_source"] in _GUESSED_WINDOW for g in gauges),
    }
    shown = [mark for mark, is_used in marks.items() if is_used]
    notes = list(dict.fromkeys(gauge["note"] for gauge in gauges if gauge["note"]))
    return [*notes, "   ".join(shown)] if shown else notes


def nothing_found(folders: list[Json]) -> list[str]:
    places = [f"  {one_line(folder['client']):<12} {folder['path']}" for folder in folders]
    return [
        "No transcripts found. Looked in:",
        *places,
        "Start Claude Code, Codex or Gemini CLI, or see how it looks with `ctxwatch demo`.",
    ]

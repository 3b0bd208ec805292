"""The tables that `diff` prints."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from ctxwatch.cli.views import style
from ctxwatch.cli.views.style import prose, text
from ctxwatch.core.events import Json
from ctxwatch.core.wording import short_count, short_id

_FIGURES = {
    "startup_tokens": "start-up load",
    "peak_tokens": "peak",
    "tokens": "tokens",
    "cost_usd": "cost",
    "requests": "requests",
    "tool_calls": "tool calls",
    "reread_tokens": "tokens read again",
    "compactions": "compactions",
    "loops": "loops",
}
_SUBAGENTS = "All figures include subagents, except the start-up load and the peak."
_DOLLARS = "${:,.2f}"


def diff_page(report: Json) -> Iterator[RenderableType]:
    has_sets = report["runs_a"] + report["runs_b"] > 2
    if has_sets:
        yield prose(
            f"Median and range of {report['runs_a']} runs against {report['runs_b']}", "bold"
        )
        yield from (_spread(report["spread"]), prose(_SUBAGENTS, "dim"))
        yield style.heading("The middle run of each side")
    for side in "ab":
        run = report[side]["run"]
        facts = [short_id(run["id"]), run["place"], run["model"]]
        facts.append(style.local_time(run["started_at"]))
        yield Text.assemble((side.upper(), "bold"), "  ", text(" · ".join(filter(None, facts))))
        if run["title"]:
            yield text(f"   {run['title']}")
    if not has_sets:
        yield from ("", _figures(report["a"], report["b"]), prose(_SUBAGENTS, "dim"))
    yield ""
    if report["tools"]:
        yield from (_tools(report["tools"]), "")


def _change(before: float | None, after: float | None, form: str = "{:,.0f}") -> Text:
    if before is None or after is None or before == after:
        return text("")
    share = f" ({_percent_change(before, after)})" if before else ""
    sign, colour = ("-", "green") if after < before else ("+", "red")
    return text(sign + form.format(abs(after - before)) + share, colour)


def _percent_change(before: float, after: float) -> str:
    """A change never reads as 0%."""
    share = (after - before) / before
    return f"{share:+.0%}" if abs(share) > 0.005 else "<1%"


def _spread(spread: Json) -> Table:
    grid = style.table("", ">A", "", ">B", "", ">change", "")
    for key, each in spread.items():
        write = _DOLLARS.format if key == "cost_usd" else _count
        cells = []
        for side in (each["a"], each["b"]):
            ends = dict.fromkeys((write(side["low"]), write(side["high"])))
            cells += [
                text(write(side["median"])),
                text("–".join(ends) if len(ends) > 1 else "", "dim"),
            ]
        before, after = each["a"]["median"], each["b"]["median"]
        share = text(_percent_change(before, after) if before and before != after else "")
        verdict = "clear" if each["is_clear"] else "unclear" if before != after else ""
        grid.add_row(
            _FIGURES[key], *cells, share, text(verdict, "bold" if each["is_clear"] else "dim")
        )
    return grid


def _count(value: float) -> str:
    """The median of an even number of runs can be a half."""
    return f"{value:g}" if value < 1_000 else short_count(int(value))


def _figures(a: Json, b: Json) -> Table:
    grid = style.table("", ">A", ">B", ">change")
    for key, name in _FIGURES.items():
        if key == "cost_usd":
            is_whole = all(side["requests"] and not side["unpriced_models"] for side in (a, b))
            moved = _change(a[key], b[key], _DOLLARS) if is_whole else text("")
            grid.add_row(name, style.dollars(a), style.dollars(b), moved)
        else:
            values = ("unknown" if side[key] is None else f"{side[key]:,}" for side in (a, b))
            grid.add_row(name, *values, _change(a[key], b[key]))
    return grid


def _tools(tools: list[Json]) -> Table:
    grid = style.table("*tool", ">calls A", ">calls B", ">tokens A", ">tokens B", ">change", "")
    for tool in tools:
        counts = (f"{tool[key]:,}" for key in ("calls_a", "calls_b", "tokens_a", "tokens_b"))
        only = text(f"only in {tool['only_in'].upper()}" if tool["only_in"] else "", "dim")
        grid.add_row(text(tool["name"]), *counts, _change(tool["tokens_a"], tool["tokens_b"]), only)
    return grid

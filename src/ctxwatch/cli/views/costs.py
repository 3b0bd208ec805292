"""The parts of `show` that say what a run cost, and what its cache rebuilds added."""

from collections.abc import Iterator

from rich.console import RenderableType

from ctxwatch.cli.views import style
from ctxwatch.cli.views.style import Hanging, heading, prose, text
from ctxwatch.core.events import Json
from ctxwatch.core.wording import money, plural
from ctxwatch.reports.usage import UNKNOWN_MODEL

PART_NAMES = {
    "input": "fresh input",
    "cache_write": "cache writes",
    "cache_read": "cache reads",
    "output": "output",
}
_PAUSES = {"idle": "idle for", "slow_tool": "a tool call took"}
_CAUSES = {
    "tool_search": "the agent loaded more tools",
    "model": "the model changed",
    "tools": "the tools changed",
    "instructions": "the system prompt changed",
    "cleared": "earlier items were cleared",
    "rewind": "a rewind",
}


def cost_table(detail: Json) -> Iterator[RenderableType]:
    cost, total = detail["cost"], detail["cost"]["total"]
    if not total["requests"]:
        return
    yield heading("Cost", f"{style.dollars(total)} at list prices" if total["cost_usd"] else "")
    if total["cost_usd"]:
        rows = {"this run": cost["own"]}
        if cost["subagents"]:
            rows |= {"subagents": cost["subagents"], "total": total}
        grid = style.table("", *(f">{name}" for name in PART_NAMES.values()), ">all")
        for name, spent in rows.items():
            parts = (part_cost(spent, part) if spent["cost_usd"] else "" for part in PART_NAMES)
            grid.add_row(name, *parts, text(style.dollars(spent), "bold"))
        yield grid
    if unpriced := total["unpriced_models"]:
        yield prose(unpriced_note(unpriced), "dim")
    if total["cost_usd"]:
        yield Hanging("", prose(f"Not included: {'; '.join(cost['left_out'])}.", "dim"))


def part_cost(spent: Json, part: str) -> str:
    """With a "+" after output that is known to be too low."""
    is_low = part == "output" and spent["unfinished_output_runs"]
    return money(spent["cost_parts"][part]) + ("+" if is_low else "")


def unpriced_note(models: list[str]) -> str:
    named = [model for model in models if model != UNKNOWN_MODEL]
    notes = [f"No price is known for {', '.join(named)}."] if named else []
    if UNKNOWN_MODEL in models:
        notes.append("Requests that do not name their model cannot be priced.")
    return " ".join(notes)


def unfinished_output_note(runs: int) -> str:
    return (
        f"Output cost more than shown: in {plural(runs, 'run')}, the client logged too few tokens."
    )


def rebuilds(detail: Json, most: int) -> Iterator[RenderableType]:
    """The largest, in their order."""
    if not (found := detail["cache"]["rebuilds"]):
        return
    note = f"{sum(each['tokens'] for each in found):,} tokens paid for again"
    if extra := sum(each["cost_usd"] or 0 for each in found):
        own = detail["cost"]["own"]["cost_usd"]
        note += f": {money(extra)}" + (
            f", {extra / own:.0%} of this run's cost" if extra <= own else ""
        )
    yield heading("Cache rebuilds", note)
    grid = style.table("when", ">tokens", ">extra cost", "*cause")
    largest = sorted(found, key=lambda each: -each["tokens"])[:most]
    for each in sorted(largest, key=lambda each: each["after_requests"]):
        cost = "no price" if each["cost_usd"] is None else money(each["cost_usd"])
        cells = (style.local_time(each["at"]), f"{each['tokens']:,}", cost, _cause(each))
        grid.add_row(*map(text, cells))
    yield grid
    if len(found) > most:
        yield text(f"and {plural(len(found) - most, 'smaller one')} (--full lists them)", "dim")


def _cause(rebuild: Json) -> str:
    if rebuild["cause"] not in _PAUSES:
        return _CAUSES.get(rebuild["cause"], "unknown")
    minutes = round(rebuild["pause_ms"] / 60_000)
    lasted = f"{minutes} min" if minutes < 120 else f"{round(minutes / 60)} h"
    return f"{_PAUSES[rebuild['cause']]} {lasted}"

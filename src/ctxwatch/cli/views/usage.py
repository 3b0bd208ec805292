"""The table that `usage` prints."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ctxwatch.cli.views import style
from ctxwatch.cli.views.costs import part_cost, unpriced_note
from ctxwatch.cli.views.style import Hanging, prose, text
from ctxwatch.core.events import Json
from ctxwatch.core.wording import one_line, short_id
from ctxwatch.reports.usage import TOKEN_COUNTS

_COLUMNS = ("input", "output", "cache write", "cache read", "cost")
_PARTS = ("input", "output", "cache_write", "cache_read")
_WIDEST = 100


def print_usage(console: Console, spent: Json) -> None:
    is_by_run = spent["by"] == "run"
    for part in _run_list(spent, min(console.width, _WIDEST)) if is_by_run else [_table(spent)]:
        console.print(part)
    if unpriced := spent["totals"]["unpriced_models"]:
        console.print(Hanging("", prose(unpriced_note(unpriced), "dim")))
    console.print(Hanging("", prose(f"Not included: {'; '.join(spent['left_out'])}.", "dim")))


def _table(spent: Json) -> Table:
    by, totals = spent["by"], spent["totals"]
    grid = style.table(f"*{by}", *(f">{title}" for title in _COLUMNS))
    rows = spent["rows"] if by == "day" else sorted(spent["rows"], key=lambda r: -r["cost_usd"])
    for row in [*rows, totals]:
        name = prose("total" if row is totals else row.get("project_name") or one_line(row[by]))
        name.overflow = "fold"  # names may differ only at their ends
        grid.add_row(name, *map(text, _figures(row)), style="bold" if row is totals else None)
    if totals["cost_usd"]:
        grid.add_row("cost", *(part_cost(totals, part) for part in _PARTS), style="dim")
    return grid


def _run_list(spent: Json, width: int) -> Iterator[Text]:
    """A title has a line to itself, as the figures leave it no room."""
    rows, totals = spent["rows"], spent["totals"]
    cells = [_COLUMNS, *map(_figures, rows), _figures(totals)]
    cells.append([*(part_cost(totals, part) for part in _PARTS), ""])
    header, *figures, total, costs = style.aligned([list(map(text, row)) for row in cells])

    def line(name: str, figures: Text, shade: str) -> Text:
        whole = style.at_both_ends(text(name), figures, width)
        whole.rstrip()
        whole.style = shade
        return whole

    yield line("run", header, "dim")
    for row, own in zip(rows, figures, strict=True):
        title = text(("└ " if row["parent_id"] else "") + style.title_of(row), "bold")
        family = row["with_subagents"] and f"{style.dollars(row['with_subagents'])} with subagents"
        yield style.at_both_ends(title, text(family or ""), width)
        yield line(f"  {short_id(row['run'])}", own, "")
    yield line("total", total, "bold")
    if totals["cost_usd"]:
        yield line("cost", costs, "dim")


def _figures(row: Json) -> list[str]:
    """A "+" follows an output count that is known to be too low."""
    counts = {count: f"{row[count]:,}" for count in TOKEN_COUNTS}
    counts["output_tokens"] += "+" if row["unfinished_output_runs"] else ""
    return [*counts.values(), style.dollars(row)]

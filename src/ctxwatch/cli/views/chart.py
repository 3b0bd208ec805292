"""The window's growth, request by request, with compactions, drops and cache rebuilds marked."""

from rich.text import Text

from ctxwatch.cli.views.style import drawable
from ctxwatch.core.events import Json
from ctxwatch.core.wording import short_count

_HEIGHT = 8
_AXIS_WIDTH = 7
_WIDEST_COLUMN = 4
_EIGHTHS = " ▁▂▃▄▅▆▇█"


def growth_chart(detail: Json, width: int) -> Text:
    sizes = [request["context_tokens"] for request in detail["requests"]]
    room = max(10, width - _AXIS_WIDTH - 1)
    count = min(room, len(sizes) * _WIDEST_COLUMN)
    spans = [(i * len(sizes) // count, (i + 1) * len(sizes) // count) for i in range(count)]
    columns = [max(sizes[start : max(end, start + 1)]) for start, end in spans]
    # The compaction point joins the chart once it is near enough not to flatten it.
    limit = detail["gauge"]["compacts_at"] or 0
    top = max(*sizes, limit if limit <= 2 * max(sizes) else 0)
    # A rebuild's mark stands over the request that paid for it.
    marks = {
        min(count - 1, each["after_requests"] * count // len(sizes)): "◆"
        for each in detail["cache"]["rebuilds"]
    }
    marks |= {
        min(count - 1, max(0, -(-each["after_requests"] * count // len(sizes)) - 1)): sign
        for sign, key in (("▽", "drops"), ("▼", "compactions"))
        for each in detail[key]
    }
    chart = Text(no_wrap=True, overflow="crop")
    if marks:
        arrows = "".join(marks.get(column, " ") for column in range(count))
        chart.append(drawable(" " * _AXIS_WIDTH + arrows.rstrip() + "\n"), "bold magenta")
    limit_row = min(_HEIGHT - 1, limit * _HEIGHT // top) if 0 < limit <= top else None
    for row in reversed(range(_HEIGHT)):
        labels = {_HEIGHT - 1: short_count(top), _HEIGHT // 2 - 1: short_count(top // 2)}
        chart.append(drawable(f"{labels.get(row, ''):>{_AXIS_WIDTH - 2}} │"), "dim")
        for size in columns:
            eighths = max(0, min(8, max(1, round(size * _HEIGHT * 8 / top)) - row * 8))
            if not eighths and row == limit_row:
                chart.append(drawable("╌"), "red")
            else:
                chart.append(drawable(_EIGHTHS[eighths]), "cyan")
        chart.append("\n")
    last = f"{len(sizes):,}" if len(sizes) > 1 else ""
    return chart.append(" " * _AXIS_WIDTH + f"1{last:>{count - 1}}", "dim")

"""Colours and shapes that all views share."""

import sys
from collections.abc import Iterator
from datetime import datetime

from rich.console import Console, ConsoleOptions
from rich.table import Table
from rich.text import Text

from ctxwatch.core.events import Json, now
from ctxwatch.core.wording import money

STATUS_COLOURS = {"ok": "green", "warning": "yellow", "critical": "red", "overflow": "magenta"}
COMPONENT_COLOURS = {
    "system_prompt": "color(61)",
    "tool_definitions": "color(97)",
    "instructions": "color(133)",
    "startup": "color(245)",
    "summary": "color(173)",
    "user": "color(71)",
    "assistant": "color(37)",
    "thinking": "color(179)",
    "tool_inputs": "color(74)",
    "tool_results": "color(32)",
    "unattributed": "color(240)",
}
_ASCII = str.maketrans("█▉▊▋▌▍▎▏▇▆▅▄▃▂▁░│┊╌└▼▽·–→…×◆", "#####|||###===_.|:-`v_-->~x*")
_GLUE = "\u2800"  # stands for a space while wrapping, as rich breaks at a no-break space too
_EIGHTHS = " ▏▎▍▌▋▊▉"


def drawable(text: str) -> str:
    """In plain characters, where the terminal's encoding has no others."""
    stream = getattr(sys.stdout, "rich_proxied_file", sys.stdout)  # as it is under a live view
    is_unicode = (stream.encoding or "").lower().startswith("utf")
    return text if is_unicode else text.translate(_ASCII)


def text(content: str, style: str = "") -> Text:
    """One line, cut if it does not fit."""
    overflow = "ellipsis" if drawable("…") == "…" else "crop"
    return Text(drawable(content), style, no_wrap=True, overflow=overflow)  # type: ignore[arg-type]


def prose(content: str, style: str = "") -> Text:
    return Text(drawable(content), style)


def heading(title: str, note: str = "") -> Text:
    return Text.assemble("\n", (title, "bold"), (drawable(f"  {note}" if note else ""), "dim"))


class Hanging:
    """Text that wraps under its own start, after a lead such as "Do: " or an indent."""

    def __init__(self, lead: str | Text, body: Text, further_indent: int = 0) -> None:
        self._lead, self._body, self._further = Text.assemble(lead), body, further_indent

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        indent = self._lead.cell_len + self._further
        lines = self._body.wrap(console, max(1, options.max_width - indent), overflow="fold")
        for number, line in enumerate(lines):
            line.rstrip()
            line.plain = line.plain.replace(_GLUE, " ")
            yield Text.assemble(" " * indent if number else self._lead, line)


def unbroken(words: str) -> str:
    """Words that `Hanging` keeps on one line."""
    return words.replace(" ", _GLUE)


def blocks(cells: float) -> str:
    eighths = round(cells * 8)
    return drawable("█" * (eighths // 8) + _EIGHTHS[eighths % 8].strip())


def table(*columns: str, header: bool = True) -> Table:
    """Titles that start with `>` are set right; the one that starts with `*` gives way."""
    grid = Table(box=None, show_header=header, header_style="dim", pad_edge=False, padding=(0, 1))
    for title in columns:
        justify = "right" if title.startswith(">") else "left"
        grid.add_column(title.lstrip(">*"), justify=justify, no_wrap=not title.startswith("*"))  # type: ignore[arg-type]
    return grid


def cut(line: Text, width: int) -> Text:
    line.truncate(max(1, width), overflow=text("").overflow)
    return line


def at_both_ends(left: Text, right: Text, width: int) -> Text:
    """One line. The left part gives way."""
    left = cut(left, width - right.cell_len - (2 if right else 0))
    gap = " " * (width - left.cell_len - right.cell_len if right else 0)
    return Text.assemble(left, gap, right, no_wrap=True, overflow="crop")


def aligned(rows: list[list[Text]]) -> list[Text]:
    """Cells set right in columns, for a list whose rows have other lines between them."""
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        for cell, width in zip(row, widths, strict=True):
            cell.pad_left(width - cell.cell_len)
    return [Text("  ").join(row) for row in rows]


def title_of(run: Json) -> str:
    return str(run["title"] or ("subagent" if run["parent_id"] else run["place"]))


def branch_of(run: Json) -> str | None:
    """Unless the worktree's name has said it."""
    return None if run["branch"] == run["worktree"] else run["branch"]


def local_time(iso: str) -> str:
    return f"{datetime.fromisoformat(iso).astimezone():%Y-%m-%d %H:%M}"


def age(iso: str) -> str:
    minutes = int(now() / 1000 - datetime.fromisoformat(iso).timestamp()) // 60
    if minutes < 60:
        return f"{minutes} min ago" if minutes > 0 else "now"
    return f"{minutes // 60} h ago" if minutes < 48 * 60 else f"{minutes // 1440} days ago"


def dollars(spent: Json) -> str:
    """With a "+" where a part has no price. A dash where no usage was logged."""
    if spent["unpriced_models"]:
        return f"{money(spent['cost_usd'])}+" if spent["cost_usd"] else "no price"
    is_unknown = spent["cost_usd"] is None or (not spent["cost_usd"] and spent.get("requests") == 0)
    return drawable("–") if is_unknown else money(spent["cost_usd"])


def within_project(label: str, project: str | None) -> str:
    """Paths without the project's own, which they nearly all start with."""
    return label.replace(project + "/", "") if project and len(project) > 1 else label

"""What MCP servers cost, as a table."""

from rich.console import Group, RenderableType
from rich.padding import Padding

from ctxwatch.cli.views import style
from ctxwatch.cli.views.style import prose, text
from ctxwatch.core.events import Json
from ctxwatch.core.wording import plural

_NOTHING = (
    "No MCP tools were seen in the last {days} days. `ctxwatch tools -- COMMAND` measures one"
    " server, and `ctxwatch install --proxy` records those of Claude Desktop and Cursor."
)
_HOW_COUNTED = (
    "Counted with cl100k_base; Claude's tokenizer gives more."
    " A client that loads the tools at once sends this in every request."
)
_LEGEND = (
    "In tokens. Calls are those of the last {days} days. - not seen   ? the client's usual way"
)
_MOST_SERVERS = 10
_MOST_TOOLS = 5  # of one server
_MOST_ADVICE = 5


def tools_view(costs: Json, *, everything: bool) -> RenderableType:
    if costs["days"] is None:
        return _listing(costs["servers"][0])
    parts: list[RenderableType]
    parts = _use(costs, everything) if costs["servers"] else [prose(_NOTHING.format_map(costs))]
    if costs["advice"]:
        parts.append(style.heading("To switch off"))
    shown = costs["advice"] if everything else costs["advice"][:_MOST_ADVICE]
    for advice in shown:
        saving = plural(advice["tokens"], "token")
        parts.append(prose(f"{advice['action']} That saves {saving} in every request."))
        names = "" if advice["is_whole_server"] else f" {', '.join(advice['tools'])}"
        parts.append(Padding(prose(advice["finding"] + names, "dim"), (0, 0, 0, 2), expand=False))
        if paste := advice["paste"]:
            for line, look in ((f"Paste {paste['where']}:", "dim"), (paste["text"], "cyan")):
                parts.append(Padding(prose(line, look), (0, 0, 0, 2), expand=False))
    if rest := costs["advice"][len(shown) :]:
        more = plural(len(rest), "smaller suggestion")
        saving = plural(sum(advice["tokens"] for advice in rest), "token")
        parts.append(prose(f"and {more}, for {saving} in all (--full lists them)", "dim"))
    if saved := costs["saved_tokens"]:
        parts.append(prose(f"\n--max-result-tokens has saved {plural(saved, 'token')}."))
    return Group(*parts, *(prose(f"Missing: {each}", "yellow") for each in costs["problems"]))


def _listing(server: Json) -> RenderableType:
    grid = style.table("*tool", ">tokens")
    for tool in server["tools"]:
        grid.add_row(text(tool["name"]), text(_count(tool["definition_tokens"])))
    total = f"{server['name']}: {plural(len(server['tools']), 'tool')}"
    grid.add_row(text(total), text(_count(server["definition_tokens"])), style="bold")
    return Group(grid, prose(_HOW_COUNTED, "dim"))


def _use(costs: Json, everything: bool) -> list[RenderableType]:
    grid = style.table("*", ">definition", "loaded", ">each request", ">calls", ">typical result")
    servers = costs["servers"] if everything else _foremost(costs["servers"], _MOST_SERVERS)
    for server in servers:
        title = f"{server['name']} ({server['client_title']})"
        grid.add_row(*map(text, [title, *_cells(server)]), style="bold")
        tools = server["tools"] if everything else _foremost(server["tools"], _MOST_TOOLS)
        for tool in tools:
            grid.add_row(*map(text, [f"  {tool['name']}", *_cells(tool)]))
        if hidden := len(server["tools"]) - len(tools):
            grid.add_row(text(f"  and {hidden:,} more (--full lists them)", "dim"))
    if hidden := len(costs["servers"]) - len(servers):
        grid.add_row(text(f"and {plural(hidden, 'more server')} (--full lists them)", "dim"))
    totals = [
        f"{each['client_title']}: about {plural(each['startup_tokens'], 'token')} in each request."
        for each in costs["clients"]
        if each["startup_tokens"]  # else its definitions were not seen
    ]
    heading = [style.heading("Before you type a word")] if totals else []
    return [grid, prose(_LEGEND.format_map(costs), "dim"), *heading, *map(prose, totals)]


def _foremost(rows: list[Json], most: int) -> list[Json]:
    """The first few, which cost the most, and any other that was called."""
    return [row for place, row in enumerate(rows) if place < most or row["calls"]]


def _cells(row: Json) -> list[str]:
    loading = row["loading"].replace("_", " ") + ("?" if row["loading_is_assumed"] else "")
    counts = (row[key] for key in ("startup_tokens", "calls", "typical_result_tokens"))
    return [_count(row["definition_tokens"]), loading, *map(_count, counts)]


def _count(number: int | None) -> str:
    return "-" if number is None else f"{number:,}"

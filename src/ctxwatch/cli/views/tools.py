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


def tools_view(costs: Json) -> RenderableType:
    if costs["days"] is None:
        return _listing(costs["servers"][0])
    parts: list[RenderableType]
    parts = _use(costs) if costs["servers"] else [prose(_NOTHING.format_map(costs))]
    if costs["advice"]:
        parts.append(style.heading("To switch off"))
    for advice in costs["advice"]:
        saving = plural(advice["tokens"], "token")
        parts.append(prose(f"{advice['action']} That saves {saving} in every request."))
        names = "" if advice["is_whole_server"] else f" {', '.join(advice['tools'])}"
        parts.append(Padding(prose(advice["finding"] + names, "dim"), (0, 0, 0, 2), expand=False))
        if paste := advice["paste"]:
            for line, look in ((f"Paste {paste['where']}:", "dim"), (paste["text"], "cyan")):
                parts.append(Padding(prose(line, look), (0, 0, 0, 2), expand=False))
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


def _use(costs: Json) -> list[RenderableType]:
    grid = style.table("*", ">definition", "loaded", ">each request", ">calls", ">typical result")
    for server in costs["servers"]:
        title = f"{server['name']} ({server['client_title']})"
        grid.add_row(*map(text, [title, *_cells(server)]), style="bold")
        for tool in server["tools"]:
            grid.add_row(*map(text, [f"  {tool['name']}", *_cells(tool)]))
    totals = [
        f"{each['client_title']}: about {plural(each['startup_tokens'], 'token')} in each request."
        for each in costs["clients"]
        if each["startup_tokens"]  # else its definitions were not seen
    ]
    heading = [style.heading("Before you type a word")] if totals else []
    return [grid, prose(_LEGEND.format_map(costs), "dim"), *heading, *map(prose, totals)]


def _cells(row: Json) -> list[str]:
    loading = row["loading"].replace("_", " ") + ("?" if row["loading_is_assumed"] else "")
    counts = (row[key] for key in ("startup_tokens", "calls", "typical_result_tokens"))
    return [_count(row["definition_tokens"]), loading, *map(_count, counts)]


def _count(number: int | None) -> str:
    return "-" if number is None else f"{number:,}"

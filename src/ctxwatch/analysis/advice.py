"""What wasted room or money, how much, and one thing to do. Only what reached the model counts."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from ctxwatch.analysis.calls import ToolCall
from ctxwatch.analysis.ledger import Entry
from ctxwatch.analysis.replay import Replay
from ctxwatch.clients import client_named
from ctxwatch.clients.proxy import split_name
from ctxwatch.core import events as ev
from ctxwatch.core.wording import plural

# Below these there is too little to save to be worth a person's time.
OUTSIZED_TOKENS = 8_000
REREAD_TOKENS = 2_000
STARTUP_GROWTH_TOKENS = 3_000
STARTUP_GROWTH_SHARE = 0.15
UNUSED_SERVER_TOKENS = 1_000
UNUSED_TOOL_TOKENS = 2_500
MIN_REQUESTS_TO_JUDGE_TOOLS = 5
REBUILT_TOKENS = 50_000
MOST_OF_A_KIND = 3

_FOR_OUTSIZED = {
    ev.READ: "Have the agent search the file, then read only the lines that it needs.",
    ev.COMMAND: "Send the output to a file, or through tail or grep.",
    ev.SEARCH: "Narrow the pattern or the folder, or ask for file names only.",
    ev.DELEGATE: "Ask the subagent for a shorter report.",
    "": "Ask this tool for less, or leave the call to a subagent.",
}
# By cause: when it happened, and what to do.
_FOR_REBUILDS = {
    "idle": (
        "after a pause",
        "Compact before a break, or start a new session after it: a small window rebuilds cheaply.",
    ),
    "slow_tool": (
        "while a tool call ran or waited for approval",
        "Have the agent run long commands in the background, and allow safe ones in advance.",
    ),
    "tool_search": (
        "after the agent loaded more tools",
        "Name the tools that it will need in your first prompt, while the window is small.",
    ),
    "model": ("after a change of model", "Change the model at the start, or after a compaction."),
    "tools": ("after the tools changed", "Connect MCP servers before the session starts."),
}


class Advice(NamedTuple):
    kind: str
    item: str
    tokens: int
    finding: str  # says what the item did
    action: str
    handle: str | None = None
    request: int | None = None  # the number of the request to look at, where no item is to blame


def advice_for(replay: Replay, earlier_startups: Sequence[int] = ()) -> list[Advice]:
    """`earlier_startups` are the start-up loads of the project's earlier runs."""
    outsized = list(_outsized_results(replay.calls))
    kinds = (
        outsized,
        _lines_read_again(replay),
        _grown_startup(replay.monitor.tracker.startup_load, earlier_startups),
        _unused_definitions(replay),
        _cache_rebuilds(replay),
    )
    groups = [sorted(kind, key=lambda each: -each.tokens)[:MOST_OF_A_KIND] for kind in kinds]
    # Always list the latest outsized result: it explains the jump that the user just saw.
    if outsized and outsized[-1] not in groups[0]:
        groups[0][-1] = outsized[-1]
    groups.sort(key=lambda group: -sum(each.tokens for each in group))
    return [each for group in groups for each in group]


def _outsized_results(calls: Iterable[ToolCall]) -> Iterator[Advice]:
    for call in calls:
        if call.result_tokens >= OUTSIZED_TOKENS:
            yield Advice(
                "outsized_result",
                f"{call.name} {call.label}".strip(),
                call.result_tokens,
                f"returned {call.result_tokens:,} tokens at once",
                _FOR_OUTSIZED.get(call.action, _FOR_OUTSIZED[""]),
                call.result_handle,
            )


def _lines_read_again(replay: Replay) -> Iterator[Advice]:
    for reread in replay.rereads:
        tokens = round(reread.tokens)
        if tokens >= REREAD_TOKENS:
            times = "once" if reread.times == 1 else f"{reread.times} times"
            yield Advice(
                "lines_read_again",
                reread.path,
                tokens,
                f"was read again {times}: {tokens:,} tokens of lines already in the window",
                "Tell the agent to read only the range that changed.",
                reread.handle,
            )


def _cache_rebuilds(replay: Replay) -> Iterator[Advice]:
    for cause, (when, action) in _FOR_REBUILDS.items():
        found = [(each.tokens, after + 1) for after, each in replay.rebuilds if each.cause == cause]
        if (tokens := sum(size for size, _ in found)) >= REBUILT_TOKENS:
            times = "once" if len(found) == 1 else f"{len(found)} times"
            finding = f"was rebuilt {times} {when}"
            _, largest = max(found)
            yield Advice(
                "cache_rebuilt", "The prompt cache", tokens, finding, action, None, largest
            )


def _grown_startup(load: int | None, earlier: Sequence[int]) -> Iterator[Advice]:
    if load is None or not earlier:
        return
    usual = round(median(earlier))
    if load - usual >= max(STARTUP_GROWTH_TOKENS, STARTUP_GROWTH_SHARE * usual):
        yield Advice(
            "startup_grown",
            "The start-up load",
            load - usual,
            f"is {load:,} tokens, {load - usual:,} more than in this project's earlier runs",
            "Look for a new MCP server, plugin or skill, or a memory file that has grown.",
            request=1,
        )


def _unused_definitions(replay: Replay) -> Iterator[Advice]:
    # A proxy's run has no requests, so count its calls: each is followed by one.
    if not replay.definitions or len(replay.steps or replay.calls) < MIN_REQUESTS_TO_JUDGE_TOOLS:
        return
    used: set[str] = set()
    script_tool = client_named(replay.monitor.run.client).script_tool
    for call in replay.calls:
        used.update((call.name, script_tool) if call.script else (call.name,))
    in_window = dict(replay.ledger.contents())
    groups: dict[str, list[Entry]] = {}
    for tool, entry in replay.definitions.items():
        if tool not in used and entry in in_window:
            groups.setdefault(_server_of(tool) or tool, []).append(entry)
    for name, entries in groups.items():
        tokens = sum(in_window[entry] for entry in entries)
        largest = max(entries, key=in_window.__getitem__).item
        handle = largest.handle if largest else None
        cost = f"{tokens:,} tokens in every request"
        if name in replay.definitions:
            if tokens >= UNUSED_TOOL_TOKENS:
                finding = f"was never called, and its definition takes {cost}"
                action = "Deny this tool in the client's settings."
                yield Advice("unused_tools", f"The tool {name}", tokens, finding, action, handle)
        elif tokens >= UNUSED_SERVER_TOKENS:
            finding = f"has {plural(len(entries), 'unused tool')}, costing {cost}"
            in_use = any(_server_of(tool) == name for tool in used)
            action = f"Switch off {'those tools' if in_use else 'this server'} for this project."
            yield Advice("unused_tools", f"The MCP server {name}", tokens, finding, action, handle)


def _server_of(tool: str) -> str | None:
    return parts[0] if (parts := split_name(tool)) else None

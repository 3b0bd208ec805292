"""The tools for coding agents. Every word here is paid for in each of their requests."""

from ctxwatch.actions.agent import own_run
from ctxwatch.actions.agent.caller import Identified
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.gauge_words import percent
from ctxwatch.core.loop_words import loop_summary
from ctxwatch.core.wording import request_range, short_id
from ctxwatch.formats.values import compact_json
from ctxwatch.mcp.tool import (
    Invocation,
    Parameter,
    ToolResult,
    ToolSet,
    identifier,
    query,
    switch,
    whole,
)
from ctxwatch.search.own_answers import QUOTING

MOST_HITS = 20
PAGE_BYTES = 8_000
_NO_RUN = (
    "ctxwatch has no transcript of this conversation. For an estimate of how full it is, call"
    " check_context (in the tool set `canary`)."
)

TOOLS = ToolSet()
_SESSION = identifier("Default: your own").optional()


@TOOLS.tool(
    "How full your context window is, and how long until it is compacted.", session_id=_SESSION
)
def context_status(call: Invocation, session_id: str | None) -> ToolResult:
    found = own_run.run_of(call.workspace, call.caller, session_id)
    if found is None:
        return ToolResult(_NO_RUN)
    status = own_run.status_of(call.workspace, found)
    if status is None:
        begun = f"Run {found.id} has only just begun: nothing is measured yet."
        return ToolResult(f"{begun} {_chosen(found)}".rstrip())
    lines = [*_gauge_lines(status["gauge"]), _chosen(found) or f"Run {found.id}."]
    lines += (f"Pin {pin['id']}: {pin['text']}" for pin in status["pins"])
    if loop := status["gauge"]["loop"]:
        status["gauge"]["loop"] = {**loop, "calls": loop["calls"][-3:]}
    return ToolResult("\n".join(lines), {**status, "doubt": found.doubt})


@TOOLS.tool(
    "Search earlier prompts, commands and output in this project, also from before a compaction."
    " Gives short hits with handles.",
    query=query("Words, a path or an error"),
    limit=whole(1).optional(5),
    all_projects=switch(),
    all_users=switch(),
)
def recall(
    call: Invocation, words: str, limit: int, all_projects: bool, all_users: bool
) -> ToolResult:
    hits, found, is_complete = own_run.recall(
        call.workspace, call.caller, words, all_projects, all_users, min(limit, MOST_HITS)
    )
    lines, room = [], PAGE_BYTES
    for hit in hits:
        where = "" if found and hit["run_id"] == found.id else f" run {short_id(hit['run_id'])}"
        line = (
            f"{hit['handle']} {hit['kind']} {hit['at'][:16]}Z{where}: {compact_json(hit['text'])}"
        )
        if (room := room - len(line.encode())) > 0:
            lines.append(line)
    lines = lines or [f"Nothing found{'' if all_projects else ' in this project'}."]
    if not is_complete:
        lines.append("Older sessions are still being indexed: ask again to search more of them.")
    return ToolResult("\n".join(filter(None, [QUOTING, *lines, found and _chosen(found)])))


@TOOLS.tool("One item in full, by its handle.", handle=identifier(), page=whole(1).optional(1))
def expand(call: Invocation, handle: str, page: int) -> ToolResult:
    item = own_run.expand_for(call.workspace, call.caller, handle)
    data = item["text"].encode()
    pages = max(1, -(-len(data) // PAGE_BYTES))
    if page > pages:
        raise CtxwatchError(f"there is no page {page}: item {item['handle']} has {pages}")
    start, end = (_character_at(data, each * PAGE_BYTES) for each in (page - 1, page))
    text = data[start:end].decode()
    fence = "```"
    while fence in text:  # so that the text cannot end its own quotation
        fence += "`"
    more = f" Call again with page={page + 1} for more." if page < pages else ""
    about = f"{item['handle']} {item['kind']} {item['at'][:16]}Z, page {page} of {pages}.{more}"
    return ToolResult(f"{QUOTING}\n{about}\n{fence}\n{text}\n{fence}")


@TOOLS.tool(
    "Keep a short note that survives compaction, or remove one.",
    writes=True,
    text=Parameter("string", low=1, high=own_run.PIN_CHARS * 4).optional(),
    remove=Parameter("string", "A pin's id").optional(),
    session_id=_SESSION,
)
def pin(
    call: Invocation, text: str | None, remove: str | None, session_id: str | None
) -> ToolResult:
    if not text and not remove:
        raise CtxwatchError("give `text` to pin a note, or `remove` with a pin's id")
    found = own_run.run_of(call.workspace, call.caller, session_id)
    if found is None:
        raise CtxwatchError(f"there is no run to pin to: give a session_id. {_NO_RUN}")
    own_run.check_pin(text or "")
    lines = []
    if remove:
        lines.append(f"Removed pin {own_run.remove_pin(call.workspace, found.id, remove)}.")
    if text:
        lines.append(f"Pinned as {own_run.add_pin(call.workspace, found.id, text)}.")
    return ToolResult(" ".join(filter(None, [*lines, _chosen(found)])))


def _chosen(found: Identified) -> str:
    return f"Took your run to be {found.id} ({found.doubt})." if found.doubt else ""


def _gauge_lines(gauge: Gauge) -> list[str]:
    about = "" if gauge["measured"] else "about "
    limit = (
        f"compaction at {gauge['compacts_at']:,}" if gauge["compacts_at"] else "the window's end"
    )
    requests = f" ({request_range(*gauge['requests_left'])})" if gauge["requests_left"] else ""
    guess = " That limit is a guess." if gauge["limit_is_guess"] else ""
    lines = [
        f"{gauge['status']}: {about}{gauge['used']:,} of {gauge['window']:,} tokens"
        f" ({percent(gauge)}).",
        f"{max(0, gauge['tokens_left']):,} left until {limit}{requests}.{guess}",
    ]
    if gauge["note"]:
        lines.append(gauge["note"])
    if loop := gauge["loop"]:
        call = loop["tool"] and f"{loop['tool']} {compact_json(loop['label'])}"
        lines.append(f"Looping: {loop_summary(loop['rule'], loop['count'], call)}.")
    if gauge["status"] != "ok":
        lines.append("Pin what must survive; `recall` finds the rest afterwards.")
    return lines


def _character_at(data: bytes, offset: int) -> int:
    while offset < len(data) and data[offset] & 0xC0 == 0x80:
        offset -= 1
    return offset

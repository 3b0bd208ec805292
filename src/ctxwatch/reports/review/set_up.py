"""Findings about what every request carries: tool definitions, instructions, the start-up load."""

import os
import re
from collections.abc import Iterator, Sequence
from statistics import median_low

from ctxwatch.analysis import charges as kinds
from ctxwatch.analysis.advice import (
    MIN_REQUESTS_TO_JUDGE_TOOLS,
    STARTUP_GROWTH_SHARE,
    STARTUP_GROWTH_TOKENS,
    UNUSED_TOOL_TOKENS,
)
from ctxwatch.analysis.tracker import USUAL_STARTUP_TOKENS
from ctxwatch.clients.proxy import split_name
from ctxwatch.clients.remedies import Paste
from ctxwatch.core.origin import own_origin
from ctxwatch.core.wording import plural, short_count
from ctxwatch.reports.review.findings import (
    Proposal,
    RunCharge,
    Scope,
    by_project,
    by_subject,
    grouped,
    mean_tokens,
)
from ctxwatch.store import runs
from ctxwatch.store.runs import StoredRun

_RUNS_TO_COMPARE = 3  # at each end of the period
_MOST_FILES = 4
_FILE_TOKENS = 200  # a smaller file explains nothing


def unused_tools(scope: Scope) -> Iterator[Proposal]:
    if sum(breakdown.requests for _, breakdown in scope.runs) < MIN_REQUESTS_TO_JUDGE_TOOLS:
        return
    called = {tool for _, breakdown in scope.runs for tool in breakdown.called}
    in_use = set(map(_server_of, called))
    unused = (each for each in scope.charges(kinds.DEFINITION) if by_subject(each) not in called)
    for server, charges in grouped(unused, lambda each: _server_of(by_subject(each))).items():
        tools = grouped(charges, by_subject)
        if server is None:  # the client's own are worth the risk only when they are large
            tools = {
                n: each for n, each in tools.items() if mean_tokens(each) >= UNUSED_TOOL_TOKENS
            }
        names = [scope.show((split_name(tool) or ("", tool))[1]) for tool in tools]
        shown = server and scope.show(server)
        if shown and server not in in_use:
            title, paste = (
                f"The MCP server {shown} is unused",
                scope.remedies.switch_off_server(shown),
            )
        else:
            owner = f"the MCP server {shown}" if shown else scope.client.title
            title = f"Some tools of {owner} are unused"
            paste = scope.remedies.switch_off_tools(shown, names)
        if tools and (shown or paste):
            tokens = short_count(sum(map(mean_tokens, tools.values())))
            yield Proposal(
                "unused_tools",
                title,
                [each for group in tools.values() for each in group],
                f"{plural(len(tools), 'tool')} took {tokens} tokens in every request, and"
                f" {'was' if len(tools) == 1 else 'were'} never called in these runs.",
                f"Switch off what you do not need in {scope.client.title}.",
                paste,
            )


def _server_of(tool: str) -> str | None:
    return parts[0] if (parts := split_name(tool)) else None


def instructions(scope: Scope) -> Iterator[Proposal]:
    by_label = grouped(scope.charges(kinds.INSTRUCTION), by_subject)
    for label, name, action in scope.remedies.trimmable:
        for project, charges in grouped(by_label.get(label, ()), by_project).items():
            yield Proposal(
                "instructions",
                f"{name} weighed on every request",
                charges,
                f"Every request in {scope.name_of(project)} carried about"
                f" {short_count(mean_tokens(charges))} tokens for this. Whatever share of that you"
                " cut, you save the same share of the cost.",
                action,
            )


def startup(scope: Scope, proposed: Sequence[Proposal]) -> Iterator[Proposal]:
    """The load above the project's earlier or a usual one, less what `proposed` explains.

    That is taken off whether or not those proposals are large enough to be shown.
    """
    explained: dict[int, int] = {}
    for stored, charge in (each for proposal in proposed for each in proposal.charges):
        explained[stored.key] = explained.get(stored.key, 0) + charge.tokens // charge.times
    loads = {stored.key: breakdown.startup_load or 0 for stored, breakdown in scope.runs}
    of_main_runs = (each for each in scope.charges(kinds.STARTUP) if not each.stored.run.parent_id)
    for project, charges in grouped(of_main_runs, by_project).items():
        in_order = sorted((each.stored for each in charges), key=lambda stored: stored.run.at)
        sizes = [loads[stored.key] for stored in in_order]
        earlier = [load for _, load in runs.earlier_startups(scope.workspace.db, in_order[0])]
        ends = max(1, min(_RUNS_TO_COMPARE, len(sizes) // 2))
        before, load = median_low(earlier or sizes[:ends]), median_low(sizes[-ends:])
        has_grown = _is_well_above(load, before)
        if not has_grown and not _is_well_above(load, USUAL_STARTUP_TOKENS):
            continue
        floor = before if has_grown else USUAL_STARTUP_TOKENS
        above = [
            _part(each, excess)
            for each in charges
            if (excess := loads[each.stored.key] - floor - explained.get(each.stored.key, 0)) > 0
        ]
        details, paste = _on_disk(scope, in_order[-1])
        itemised = min(load - floor, explained.get(in_order[-1].key, 0))
        rest = "The transcripts do not itemise the difference."
        if itemised:
            rest = (
                f"Instructions, skills or unused tools explain {short_count(itemised)} of the"
                " difference. This figure is for the rest, which the transcripts do not itemise."
            )
        yield Proposal(
            "startup_grown" if has_grown else "startup_large",
            f"The start-up load {'has grown' if has_grown else 'is large'}",
            above,
            f"A run in {scope.name_of(project)} starts with {short_count(load)} tokens before your"
            f" first word, {'up from' if has_grown else 'where a usual one has'}"
            f" {short_count(floor)}. {rest}" + (" On disk now:" if details else ""),
            "Look for MCP servers, plugins, skills and instruction files that you can do without."
            f" {scope.remedies.see_startup}".strip(),
            paste,
            details,
            is_estimate=True,
        )


def _is_well_above(load: int, other: int) -> bool:
    return load - other >= max(STARTUP_GROWTH_TOKENS, STARTUP_GROWTH_SHARE * other)


def _part(each: RunCharge, tokens: int) -> RunCharge:
    whole = each.charge
    tokens = min(tokens, whole.tokens)
    cost = whole.cost * tokens / max(1, whole.tokens)
    return each._replace(charge=whole._replace(tokens=tokens, cost=cost))


def _on_disk(scope: Scope, latest: StoredRun) -> tuple[list[str], Paste | None]:
    """What in this machine's files can explain the load, and how to switch off an idle server."""
    folder = latest.folder
    is_here = latest.origin == own_origin(scope.workspace.settings)
    if not folder or not is_here or not os.path.isdir(folder):
        return [], None
    files = filter(os.path.isfile, dict.fromkeys(scope.remedies.instruction_files(folder)))
    sizes = {file: round(os.path.getsize(file) / scope.client.bytes_per_token) for file in files}
    lines = [
        f"{scope.show(file)}: about {short_count(sizes[file])} tokens"
        for file in sorted(sizes, key=lambda file: -sizes[file])[:_MOST_FILES]
        if sizes[file] >= _FILE_TOKENS
    ]
    called = {_server_of(tool) for _, breakdown in scope.runs for tool in breakdown.called}
    # In a tool's name, clients replace the characters that their model's API refuses.
    servers = (re.sub(r"[^\w-]", "_", name) for name in scope.remedies.servers(folder))
    idle = [scope.show(name) for name in servers if name not in called and name != "ctxwatch"]
    if not idle:
        return lines, None
    lines.append(
        f"MCP servers that these runs never called: {', '.join(idle)}."
        " `ctxwatch tools -- COMMAND` measures one."
    )
    return lines, scope.remedies.switch_off_server(idle[0])

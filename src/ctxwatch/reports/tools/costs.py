"""What MCP servers and their tools cost, how much they are used, and what to switch off."""

import re
from collections.abc import Iterable, Iterator
from statistics import median_low

from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients import agent_named, client_named
from ctxwatch.clients.proxy import PROXY, client_behind
from ctxwatch.clients.remedies import Remedies
from ctxwatch.core.events import Json, now
from ctxwatch.core.filter import Filter
from ctxwatch.core.vocabularies import count_tokens
from ctxwatch.core.wording import plural
from ctxwatch.formats.mcp.content import definition_text
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.problems import drops_since
from ctxwatch.reports.tools.survey import AT_ONCE, ON_DEMAND, Survey, ToolFacts
from ctxwatch.store import browse, runs

DAYS = 30
_DAY_MS = 86_400_000
# Single tools are a chore to switch off, so it has to be worth it.
_WORTH_SAVING_TOKENS = 200

Tools = dict[str, ToolFacts]
Servers = dict[tuple[str, str], Tools]  # by client and server
Spans = dict[tuple[str, str], tuple[int, int]]  # when each was first and last seen


def tool_costs(workspace: Workspace, project: str | None = None) -> Json:
    """From the transcripts and proxies of the last 30 days."""
    since = now() - DAYS * _DAY_MS
    servers, proxied, first_seen, spans = _surveyed(workspace, project, since)
    names = {key: _name_in(servers, proxied, *key) for key in proxied}
    for (client, name), tools in proxied.items():
        _add_proxied(servers.setdefault((client, names[client, name]), {}), tools)
        _widen(spans, (client, names[client, name]), *spans[client, name])
    rows = [_server(workspace, client, name, tools) for (client, name), tools in servers.items()]
    clients = [
        _client(workspace, client, at, rows)
        for client, at in first_seen.items()
        if any(client == each for each, _ in servers)
    ]
    advice = [
        each for key, row in zip(servers, rows, strict=True) for each in _advice(row, spans[key])
    ]
    return _report(rows, clients, advice, DAYS, drops_since(workspace, since))


def cost_of_listing(workspace: Workspace, server: str, definitions: Iterable[Json]) -> Json:
    """Of one server that was asked for its tools. Nothing is known of their use."""
    tools = {
        each["name"]: ToolFacts(count_tokens(definition_text(each)), is_offered=True)
        for each in definitions
    }
    return _report([_server(workspace, None, server, tools)], [], [], None, [])


def _surveyed(
    workspace: Workspace, project: str | None, since: int
) -> tuple[Servers, Servers, dict[str, int], Spans]:
    """What transcripts show, what proxies saw, each client's first run, each server's span."""
    first_seen: dict[str, int] = {}
    spans: Spans = {}
    logged: Servers = {}
    proxied: Servers = {}
    evidence, with_mcp = workspace.evidence(), browse.mentioning_mcp(workspace.db, since)
    set_ups: set[tuple[str, str, str | None]] = set()
    for stored in runs.each_newest(workspace.db, Filter(project, since=since)):
        run, is_proxy = stored.run, stored.run.client == PROXY
        if not is_proxy and not agent_named(run.client):
            continue
        tracker = Monitor(run, evidence, stored.checkpoint).tracker
        client = client_behind(tracker.facts) if is_proxy else run.client
        first_seen[client] = min(run.at, first_seen.get(client, run.at))
        set_up = (run.client, client, stored.project)
        is_telling = is_proxy or (tracker.requests > 0 and not run.parent_id)
        if is_latest := is_telling and set_up not in set_ups:
            set_ups.add(set_up)
        if is_latest or stored.key in with_mcp:
            for (server, tool), facts in Survey(workspace, stored, since, is_latest).tools.items():
                tools = (proxied if is_proxy else logged).setdefault((client, server), {})
                _add_earlier(tools.setdefault(tool, ToolFacts()), facts)
                _widen(spans, (client, server), run.at, stored.updated_at)
    return logged, proxied, first_seen, spans


def _widen(spans: Spans, key: tuple[str, str], first: int, last: int) -> None:
    known = spans.get(key, (first, last))
    spans[key] = min(first, known[0]), max(last, known[1])


def _add_earlier(facts: ToolFacts, earlier: ToolFacts) -> None:
    _fill_in(facts, earlier)
    facts.calls += earlier.calls
    facts.failed_calls += earlier.failed_calls
    facts.result_tokens += earlier.result_tokens


def _add_proxied(logged: Tools, proxied: Tools) -> None:
    """A call that both a transcript and a proxy show counts once."""
    spellings = {_plain(name): name for name in logged}
    for name, seen in proxied.items():
        spelling = name if name in logged else spellings.get(_plain(name), name)
        facts = logged.setdefault(spelling, ToolFacts())
        _fill_in(facts, seen)
        facts.calls |= seen.calls
        facts.failed_calls = max(facts.failed_calls, seen.failed_calls)
        facts.result_tokens = facts.result_tokens or seen.result_tokens


def _fill_in(facts: ToolFacts, other: ToolFacts) -> None:
    facts.definition_tokens = facts.definition_tokens or other.definition_tokens
    facts.loading = facts.loading or other.loading
    facts.name_tokens = facts.name_tokens or other.name_tokens
    facts.is_offered |= other.is_offered
    facts.saved_tokens += other.saved_tokens


def _plain(name: str) -> str:
    """Clients replace the characters that their model's API refuses in a name."""
    return re.sub(r"[\W_]+", "_", name).lower()


def _name_in(logged: Servers, proxied: Servers, client: str, name: str) -> str:
    """A proxy without --name knows a server by another name than the client's settings give it."""
    own = {server: known for (each, server), known in logged.items() if each == client}
    if same := [server for server in own if _plain(server) == _plain(name)]:
        return same[0]
    tools, taken = proxied[client, name], {_plain(n) for each, n in proxied if each == client}
    offered = set(map(_plain, tools))
    called = {_plain(tool) for tool, facts in tools.items() if facts.calls}
    alike = [
        server
        for server, known in own.items()
        if called <= (names := set(map(_plain, known))) <= offered and names
        if _plain(server) not in taken
    ]
    return alike[0] if len(alike) == 1 else name


def _client(workspace: Workspace, client: str, first_seen: int, servers: list[Json]) -> Json:
    own = [server for server in servers if server["client"] == workspace.show(client)]
    return {
        "client": own[0]["client"],
        "client_title": own[0]["client_title"],
        "days": min(DAYS, max(0, now() - first_seen) // _DAY_MS),
        "startup_tokens": sum(server["startup_tokens"] for server in own),
    }


def _server(workspace: Workspace, client: str | None, name: str, tools: Tools) -> Json:
    rows = [_tool(workspace, client, tool, facts) for tool, facts in tools.items()]
    rows.sort(
        key=lambda row: (-row["startup_tokens"], -(row["definition_tokens"] or 0), row["name"])
    )
    known = [row["definition_tokens"] for row in rows if row["definition_tokens"] is not None]
    loadings = {row["loading"] for row in rows}
    sums = ("startup_tokens", "calls", "failed_calls", "saved_tokens")
    return {
        "client": client and workspace.show(client),
        "client_title": client and workspace.show(client_named(client).title),
        "name": workspace.show(name),
        "definition_tokens": sum(known) if known or not rows else None,
        "loading": "mixed" if len(loadings) > 1 else next(iter(loadings), None),
        "loading_is_assumed": any(row["loading_is_assumed"] for row in rows),
        **{key: sum(row[key] for row in rows) for key in sums},
        "typical_result_tokens": _typical([n for f in tools.values() for n in f.result_tokens]),
        "tools": rows,
    }


def _tool(workspace: Workspace, client: str | None, name: str, facts: ToolFacts) -> Json:
    loading = facts.loading or (client and _usual_loading(client))
    startup = facts.name_tokens if loading == ON_DEMAND else facts.definition_tokens or 0
    return {
        "name": workspace.show(name),
        "definition_tokens": facts.definition_tokens,
        "loading": loading,
        "loading_is_assumed": bool(client and not facts.loading),
        "startup_tokens": startup if facts.is_offered else 0,
        "calls": facts.calls.total(),
        "failed_calls": facts.failed_calls,
        "saved_tokens": facts.saved_tokens,
        "typical_result_tokens": _typical(facts.result_tokens),
    }


def _typical(tokens: list[int]) -> int | None:
    return median_low(tokens) if tokens else None


def _report(
    servers: list[Json],
    clients: list[Json],
    advice: list[Json],
    days: int | None,
    problems: list[str],
) -> Json:
    servers.sort(key=lambda row: (-row["startup_tokens"], -row["calls"], row["name"]))
    clients.sort(key=lambda row: (-row["startup_tokens"], row["client"]))
    advice.sort(key=lambda each: (-each["tokens"], each["server"]))
    return {
        "days": days,
        "clients": clients,
        "servers": servers,
        "advice": advice,
        "saved_tokens": sum(server["saved_tokens"] for server in servers),
        "problems": problems,
    }


def _advice(server: Json, span: tuple[int, int]) -> Iterator[Json]:
    unused = [tool for tool in server["tools"] if tool["startup_tokens"] and not tool["calls"]]
    tokens, names = sum(tool["startup_tokens"] for tool in unused), [t["name"] for t in unused]
    if tokens < (_WORTH_SAVING_TOKENS if server["calls"] else 1):
        return
    remedies = client_named(server["client"]).remedies or Remedies()
    if server["calls"]:
        part = f"{plural(len(unused), 'unused tool')} of "
        paste = remedies.switch_off_tools(server["name"], names)
    else:
        part, paste = "", remedies.switch_off_server(server["name"])
    yield {
        "client": server["client"],
        "server": server["name"],
        "tools": names,
        "is_whole_server": not server["calls"],
        "tokens": tokens,
        "finding": _not_called_in(*span),
        "action": f"Switch off {part}{server['name']} in {server['client_title']}.",
        "paste": paste and paste._asdict(),
    }


def _not_called_in(first: int, last: int) -> str:
    """Of the runs that had the server."""
    ago = max(0, now() - last) // _DAY_MS
    days = max(0, min(last - first, (DAYS - ago) * _DAY_MS)) // _DAY_MS
    if days == DAYS:
        return f"Not called in {DAYS} days."
    span = plural(days, "day") if days else "under a day"
    end = f", and end {plural(ago, 'day')} ago" if ago else ""
    return f"Not called, but the records cover {span}{end}."


def _usual_loading(client: str) -> str:
    """Where no transcript shows how it loads tools."""
    mcp = client_named(client).mcp
    return ON_DEMAND if mcp and mcp.loads_on_demand else AT_ONCE

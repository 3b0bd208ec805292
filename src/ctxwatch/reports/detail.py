"""Everything about one run."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

from ctxwatch.analysis.advice import Advice, advice_for
from ctxwatch.analysis.calls import ToolCall
from ctxwatch.analysis.gauge import describe_loop
from ctxwatch.analysis.item_costs import ItemCost, item_costs
from ctxwatch.analysis.ledger import Entry, totals_of
from ctxwatch.analysis.losses import Mention, TextIndex
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.analysis.replay import CompactionRecord, Replay
from ctxwatch.analysis.steps import Step
from ctxwatch.clients import client_named
from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.core.wording import Redact, iso_time
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.costs import replayed_cost, stored_costs
from ctxwatch.reports.lookup import History
from ctxwatch.reports.problems import drops_of
from ctxwatch.reports.runs import describe, describe_stored
from ctxwatch.reports.startup import EarlierStartups, earlier_startups, startup_of
from ctxwatch.reports.tools.survey import saved_tokens
from ctxwatch.sources.discovery import running_sessions
from ctxwatch.store import runs
from ctxwatch.store.runs import StoredRun

LARGEST_ITEMS = 15
_RECURRING_LABELS = 8_000


def run_detail(workspace: Workspace, history: History) -> Json:
    replay, stored = history.replay, history.stored
    replays = (replay, *history.subagents)
    costs = item_costs(replay, cache(workspace.rates_of))
    startups = earlier_startups(workspace.db, stored) if stored else EarlierStartups()
    return {
        **present_of(workspace, replay.monitor, history.project, history.problems, stored, replays),
        **past_of(workspace, replay, startups, costs),
    }


def present_of(
    workspace: Workspace,
    monitor: Monitor,
    project: str | None,
    problems: Iterable[str],
    stored: StoredRun | None,
    replays: Sequence[Replay] = (),
) -> Json:
    """The part of a run's detail that can change while its events do not.

    A run that is not stored comes with `replays`: its own, then those of its subagents.
    """
    running = running_sessions()
    if stored:
        [cost] = stored_costs(workspace, [stored])
        children = describe_stored(workspace, runs.children(workspace.db, stored.run.id))
    else:
        cost = replayed_cost(workspace, replays[0], replays)
        own = [each for each in replays[1:] if each.monitor.run.parent_id == monitor.run.id]
        own.sort(key=lambda each: (each.monitor.run.at, each.monitor.run.id))
        children = [
            describe(
                workspace,
                each.monitor,
                project,
                running,
                cost=replayed_cost(workspace, each, replays),
            )
            for each in own
        ]
    entry = describe(workspace, monitor, project, running, stored, cost=cost)
    note = entry["gauge"]["note"]
    if note == client_named(monitor.run.client).gauge_note:  # true of every run, so no problem
        note = None
    losses = drops_of(workspace, stored) if stored else []
    return {
        **entry,
        "saved_tokens": saved_tokens(workspace, stored) if stored else 0,
        "cost": cost.in_full(),
        "children": children,
        "problems": [*map(workspace.show, problems), *losses, *([note] if note else [])],
    }


def past_of(
    workspace: Workspace, replay: Replay, earlier: EarlierStartups, costs: dict[Entry, ItemCost]
) -> Json:
    contents = replay.ledger.contents()
    advice = advice_for(replay, [load for _, load in earlier.baseline])
    show = lru_cache(_RECURRING_LABELS)(workspace.show)
    sizes = [step.request.context_tokens for step in replay.steps]
    return {
        **startup_of(replay, earlier),
        "requests": [_request(step) for step in replay.steps],
        "tool_calls": [_tool_call(show, call) for call in replay.calls],
        "ledger": totals_of(contents),
        "largest": _largest(workspace, contents),
        "largest_pending": _largest(workspace, replay.ledger.unsent()),
        "latest_jump": _latest_jump(workspace, replay),
        "drops": [drop._asdict() for drop in replay.drops],
        "cache": _cache(workspace, replay),
        "input_cost": _input_cost(workspace, costs),
        "compactions": [_compaction(show, record, sizes) for record in replay.compactions],
        "loops": [describe_loop(loop, workspace.show) for loop in replay.loops],
        "advice": [_advice(show, each) for each in advice],
    }


def _cache(workspace: Workspace, replay: Replay) -> Json:
    rates_for = cache(workspace.rates_of)
    rebuilds = [
        {
            "at": iso_time(rebuild.at),
            "after_requests": after_requests,
            "tokens": rebuild.tokens,
            "cost_usd": None if (cost := rebuild.cost(rates_for)) is None else round(cost, 6),
            "cause": rebuild.cause,
            "pause_ms": rebuild.pause_ms,
        }
        for after_requests, rebuild in replay.rebuilds
    ]
    return {"lifetime_ms": replay.cache.lifetime_ms, "rebuilds": rebuilds}


def _input_cost(workspace: Workspace, costs: dict[Entry, ItemCost]) -> Json | None:
    """Items of one file or command count together, under the handle of the dearest."""
    if not costs:
        return None
    components = dict.fromkeys(ev.COMPONENTS, 0.0)
    groups: dict[object, list[Entry]] = {}
    for entry, cost in costs.items():
        components[entry.kind] += cost.dollars
        is_alone = entry.item and not entry.tool
        key = entry if is_alone else (entry.kind, entry.tool, entry.label)
        groups.setdefault(key, []).append(entry)
    ranked = [(sum(costs[entry].dollars for entry in group), group) for group in groups.values()]
    ranked.sort(key=lambda pair: -pair[0])
    dearest = []
    for dollars, group in ranked[:LARGEST_ITEMS]:
        entry = max(group, key=lambda each: costs[each].dollars)
        if tokens := sum(costs[each].tokens for each in group):
            figures = {"count": len(group), "requests": costs[entry].requests}
            described = describe_entry(workspace, entry, tokens)
            dearest.append({**described, **figures, "cost_usd": round(dollars, 6)})
    return {
        "cost_usd": round(sum(components.values()), 6),
        "by_component": {kind: round(dollars, 6) for kind, dollars in components.items()},
        "dearest": dearest,
        "others_usd": round(sum(dollars for dollars, _ in ranked[LARGEST_ITEMS:]), 6),
    }


def describe_entry(workspace: Workspace, entry: Entry, tokens: int) -> Json:
    return {
        "handle": entry.item.handle if entry.item else None,
        "kind": entry.kind,
        "tool": workspace.show(entry.tool) or None,
        "label": workspace.show(entry.label),
        "tokens": tokens,
    }


def _request(step: Step) -> Json:
    request = step.request
    return {
        "id": request.id,
        "at": iso_time(request.at),
        "context_tokens": request.context_tokens,
        "output_tokens": request.output_tokens,
        "ledger": {kind: n for kind, n in zip(ev.COMPONENTS, step.ledger, strict=True) if n},
    }


def _tool_call(show: Redact, call: ToolCall) -> Json:
    return {
        "id": call.id,
        "name": show(call.name),
        "label": show(call.label),
        "at": iso_time(call.at),
        "duration_ms": call.duration_ms,
        "tokens": call.tokens,
        "result_tokens": call.result_tokens,
        "failed": call.failed,
        "handle": call.handle,
        "result_handle": call.result_handle,
        "script_id": call.script,
    }


def _largest(workspace: Workspace, contents: Iterable[tuple[Entry, int]]) -> list[Json]:
    """Items of one file or command count together, under the handle of the largest."""
    groups: dict[object, list[tuple[Entry, int]]] = {}
    for entry, tokens in contents:
        if entry.item and tokens:
            key = (entry.kind, entry.tool, entry.label) if entry.tool else entry
            groups.setdefault(key, []).append((entry, tokens))
    sized = [(sum(tokens for _, tokens in group), group) for group in groups.values()]
    sized.sort(key=lambda pair: -pair[0])
    return [
        {**describe_entry(workspace, max(group, key=lambda e: e[1])[0], total), "count": len(group)}
        for total, group in sized[:LARGEST_ITEMS]
    ]


def _latest_jump(workspace: Workspace, replay: Replay) -> Json | None:
    if (jump := replay.jumps.latest()) is None:
        return None
    return {
        "at": iso_time(jump.at),
        "tokens": jump.tokens,
        "measured": jump.is_measured,
        "items": _largest(workspace, ((e, replay.ledger.tokens_of(e)) for e in jump.entries)),
    }


def _compaction(show: Redact, record: CompactionRecord, sizes: Sequence[int]) -> Json:
    """`sizes` are those of the run's requests."""
    event, note = record.event, None
    if event.encrypted:
        note = "The summary is encrypted, so this is all that left the window."
    elif record.lost is None:
        note = "The summary's text is not at hand, so what it left out cannot be told."
    return {
        "at": iso_time(event.at),
        "trigger": show(event.trigger or "") or None,
        "after_requests": record.after_requests,
        "tokens_before": record.tokens_before,
        "tokens_after": record.tokens_after,
        "size_note": _size_note(record, sizes),
        "encrypted": event.encrypted,
        "summary_handle": record.summary_handle,
        "handoff_handle": record.handoff_handle,
        "lost": [_lost(show, mention, record.handoff) for mention in record.lost or ()],
        "note": note,
    }


def _size_note(record: CompactionRecord, sizes: Sequence[int]) -> str | None:
    """Why the size before a compaction is not that of the request before it."""
    last = sizes[record.after_requests - 1] if record.after_requests else None
    if last is None or last >= record.tokens_before:
        return None
    return (
        f"The request before it measured {last:,} tokens. About {record.tokens_before - last:,}"
        " more had come in since, which the peak and the chart do not count."
    )


def _lost(show: Redact, mention: Mention, handoff: TextIndex | None) -> Json:
    return {
        "kind": mention.kind,
        "text": show(mention.text),
        "handle": mention.handle,
        "given_back": handoff is not None and handoff.holds(mention),
    }


def _advice(show: Redact, advice: Advice) -> Json:
    return {**advice._asdict(), "item": show(advice.item)}

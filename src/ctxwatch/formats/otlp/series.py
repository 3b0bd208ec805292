"""Sorts observations into series: the steps of one context window, which become a run.

Where a sender names no run, a call continues the series whose last reply its history holds.
Failing that, it goes by its conversation or trace, its agent, and its system prompt and tools.
"""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxwatch.formats.otlp.calls import Ancestry, Call, calls_among
from ctxwatch.formats.otlp.links import TASK_US
from ctxwatch.formats.otlp.observation import (
    CALL,
    COMPACTION,
    END,
    FACTS,
    GENERIC_CLIENT,
    TOOL,
    Observation,
)

_MOST_CANDIDATES = 50  # of the latest series in a conversation or trace


@dataclass(eq=False)
class Series:
    name: str  # the same whenever it begins with the same call
    first: Observation
    conversation: str = ""
    agent: str = ""
    is_id: bool = False  # whether the name is the client's own id for the run
    parent: "Series | None" = None
    steps: list[Observation] = field(default_factory=list)
    # Only while calls are sorted.
    delegation: str = ""
    invocation: str = ""
    last: Observation | None = None
    preamble: str = ""


class Plan(NamedTuple):
    series: list[Series]  # a parent before its children
    orphans: list[Observation]  # tools whose call has yet to come


def plan_of(observations: Mapping[str, Observation]) -> Plan:
    ordered = sorted((each for each in observations.values() if each.kind), key=_start_order)
    ancestry = Ancestry(observations)
    calls = calls_among(ordered, ancestry)
    named = _named_series(
        [call.seen for call in calls if call.seen.run],
        [each for each in ordered if each.run and each.kind != CALL],
    )
    sorter = _Sorter(observations, ancestry)
    for call in calls:
        if not call.seen.run:
            sorter.add_call(call)
    for each in ordered:
        if each.kind in (COMPACTION, FACTS) and not each.run:
            sorter.add_event(each)
    orphans = [
        each for each in ordered if each.kind == TOOL and not each.run and not sorter.add_tool(each)
    ]
    return Plan(named + sorter.finished(), orphans)


def _start_order(seen: Observation) -> tuple[int, int, int, str]:
    return seen.start, seen.end, seen.usage.context_tokens if seen.usage else 0, seen.id


def _named_series(calls: list[Observation], others: list[Observation]) -> list[Series]:
    """Of a client that says which run each report is of."""
    best: dict[tuple[str, str], Observation] = {}
    for each in others:  # a tool may be reported as a span and as a log record
        key = (each.run, each.parts[0].call_id if each.kind == TOOL else each.id)
        if key not in best or each.rank > best[key].rank:
            best[key] = each
    # A tool can finish while the reply that called it is still coming.
    ends = {call.response_id: call.end for call in calls if call.response_id}
    steps = [*calls, *best.values()]
    steps.sort(key=lambda s: s.end if s.kind == CALL else max(s.end, ends.get(s.response_id, 0)))
    found: dict[str, Series] = {}
    for step in steps:
        if (series := found.get(step.run)) is None:
            series = found[step.run] = Series(step.run, step, step.conversation, is_id=True)
        series.agent = series.agent or step.agent
        series.steps.append(step)
    shown = [
        each for each in found.values() if any(step.parts or step.usage for step in each.steps)
    ]
    return sorted(shown, key=lambda series: series.name != series.conversation)


class _Sorter:
    """Takes calls in the order in which they were made, and then tools."""

    def __init__(self, observations: Mapping[str, Observation], ancestry: Ancestry) -> None:
        self._observations, self._ancestry = observations, ancestry
        self._series: list[Series] = []
        self._by_place: dict[tuple[str, str, str], list[Series]] = {}
        self._by_last_reply: dict[str, list[Series]] = {}
        self._by_task: dict[str, tuple[Observation, Series]] = {}
        self._by_conversation: dict[tuple[str, str], Series] = {}  # by service and id
        # The calls that can have started a tool: by the tool call's id, and by where they stand.
        self._callers: dict[tuple[str, ...], list[tuple[Observation, Series]]] = {}

    def add_call(self, call: Call) -> None:
        seen, setting = call.seen, call.setting
        tool = self._observations.get(setting.tool)
        caller = self._caller_of(tool) if tool else None
        delegation = seen.delegation or (setting.tool if caller else "")
        place = (seen.service, setting.conversation or call.trace or seen.id, delegation)
        series = self._by_history(call, delegation) or self._by_setting(call, place)
        if series is None:
            series = self._begin(call, caller[1] if caller else None)
        for mark in _reply_marks(series.last) if series.last else ():
            self._by_last_reply[mark].remove(series)
        for mark in _reply_marks(seen):
            self._by_last_reply.setdefault(mark, []).append(series)
        if series not in (here := self._by_place.setdefault(place, []))[-_MOST_CANDIDATES:]:
            here.append(series)
        series.steps.append(seen)
        series.last, series.delegation, series.invocation = seen, delegation, setting.invocation
        series.preamble = _preamble_of(seen) or series.preamble
        series.agent = series.agent or setting.agent
        series.conversation = series.conversation or setting.conversation
        entry = (seen, series)
        for task in seen.tasks:
            self._by_task[task] = entry
        places = [
            (call.trace, setting.tool, setting.invocation),
            (call.trace, "", "", setting.tool),
        ]
        for key in places + [(call.trace, part.call_id) for part in seen.parts if part.call_id]:
            self._callers.setdefault(key, []).append(entry)

    def add_tool(self, tool: Observation) -> bool:
        """False if no call can have started it. A reply with content holds the tool call itself."""
        caller = self._caller_of(tool)
        if caller and not caller[0].parts:
            caller[1].steps.append(tool)
        return caller is not None

    def add_event(self, event: Observation) -> None:
        """One on an agent's span is of that agent's own window."""
        setting = self._ancestry.within(event.parent)
        if calls := self._callers.get((event.trace, setting.tool, setting.invocation)):
            calls[0][1].steps.append(event)

    def finished(self) -> list[Series]:
        for series in self._series:
            series.steps.sort(key=lambda step: step.end)
            if series.parent and (tool := self._observations.get(series.delegation)):
                end = max(tool.end, series.steps[-1].end)
                series.steps.append(Observation(f"end of {tool.id}", end, end, END))
        return self._series

    def _caller_of(self, tool: Observation) -> tuple[Observation, Series] | None:
        setting = self._ancestry.within(tool.parent)
        for key in (
            (tool.trace, tool.parts[0].call_id),
            (tool.trace, setting.tool, setting.invocation),
            (tool.trace, "", "", setting.tool),
        ):
            calls = self._callers.get(key, [])
            if place := bisect_right(calls, tool.start, key=lambda entry: entry[0].start):
                return calls[place - 1]
        return None

    def _by_history(self, call: Call, delegation: str) -> Series | None:
        """Many agents may end with the same reply, so one with the same history comes first."""
        setting, heard = call.setting, call.seen.heard
        for mark in ("".join(heard), *heard):
            for series in reversed(self._by_last_reply.get(mark, [])[-_MOST_CANDIDATES:]):
                # A subagent may be given its parent's history, or take up its own again.
                is_same_agent = series.delegation == delegation or (
                    series.delegation and delegation and series.agent == setting.agent
                )
                if is_same_agent and _agree(series.conversation, setting.conversation):
                    return series
        return None

    def _by_setting(self, call: Call, place: tuple[str, str, str]) -> Series | None:
        seen, setting = call.seen, call.setting
        fitting = [
            series
            for series in self._by_place.get(place, [])[-_MOST_CANDIDATES:]
            if _agree(series.agent, setting.agent)
            and _agree(series.preamble, _preamble_of(seen))
            and (not seen.history or seen.heard or _may_start_afresh(series, call))
        ]
        if not setting.agent and not seen.history:  # its agent's span may be yet to come
            return next(iter(fitting), None)
        return max(fitting, key=lambda series: series.steps[-1].start, default=None)

    def _begin(self, call: Call, parent: Series | None) -> Series:
        seen, conversation = call.seen, call.setting.conversation
        main = self._by_conversation.get((seen.service, conversation))
        parent = parent or self._by_conversation.get((seen.service, seen.parent_conversation))
        if not parent and main and (seen.delegation or seen.task in self._by_task):
            parent = main
        if not parent and (given := self._by_task.get(seen.task)):
            asker, series = given
            if series.last is asker and seen.start - asker.end <= TASK_US:
                parent = series
        series = Series(f"call {seen.id}", seen, parent=parent)
        if conversation and not main and not seen.delegation:
            if seen.client == GENERIC_CLIENT:  # two programs may use the same id
                series.name = f"conversation {seen.service} {conversation}"
            else:
                series.name, series.is_id = conversation, True
            self._by_conversation[seen.service, conversation] = series
        self._series.append(series)
        return series


def _reply_marks(call: Observation) -> tuple[str, ...]:
    """What the next call's history is looked up by: the reply with its history, and alone."""
    return (call.said + call.history, call.said) if call.said else ()


def _preamble_of(call: Observation) -> str:
    """Empty only where it is unknown."""
    return (call.preamble or "none") if call.history else ""


def _agree(one: str, other: str) -> bool:
    return one == other or not one or not other


def _may_start_afresh(series: Series, call: Call) -> bool:
    """Whether a history without any reply can be this series', as it is after a summary."""
    setting, last = call.setting, series.steps[-1]
    is_same_agent = setting.conversation or (
        setting.invocation and setting.invocation == series.invocation
    )
    return bool(is_same_agent) and (call.seen.start + call.seen.end) // 2 >= last.end

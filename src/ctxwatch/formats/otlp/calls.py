"""Finds the model calls among observations: each once, with what its ancestors say of it."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from ctxwatch.core.events import NO_USAGE
from ctxwatch.formats.otlp.links import SAME_CALL_US
from ctxwatch.formats.otlp.observation import AGENT, CALL, TOOL, Observation

_MOST_CANDIDATES = 50  # for the other reports of one call
_OTHER_TRACE_US = 500_000  # between the ends of two that are in different traces


class Setting(NamedTuple):
    """What a span and its ancestors say of where it stands. The nearest one counts."""

    tool: str = ""  # the span of the tool that it runs within, as a subagent does
    agent: str = ""
    conversation: str = ""
    invocation: str = ""  # the agent's span
    call: str = ""  # the span of a call that it lies within


class Call(NamedTuple):
    seen: Observation  # all its reports as one
    setting: Setting
    trace: str


_NOWHERE = Setting()


class Ancestry:
    def __init__(self, observations: Mapping[str, Observation]) -> None:
        self._observations = observations
        self._within: dict[str, Setting] = {}

    def within(self, span_id: str) -> Setting:
        """The setting of that span's children, from the ancestors that have come so far."""
        known, path = self._within, []
        while span_id not in known and (span := self._observations.get(span_id)):
            known[span_id] = _NOWHERE  # so that a cycle ends
            path.append(span)
            span_id = span.parent
        setting = known.get(span_id, _NOWHERE)
        for span in reversed(path):
            known[span.id] = setting = _entered(setting, span)
        return setting


def _entered(outer: Setting, span: Observation) -> Setting:
    conversation = span.conversation or outer.conversation
    if span.kind == TOOL:
        return Setting(span.id, "", conversation)
    invocation = span.id if span.kind == AGENT else outer.invocation
    call = span.id if span.kind == CALL else outer.call
    return Setting(outer.tool, span.agent or outer.agent, conversation, invocation, call)


def calls_among(ordered: list[Observation], ancestry: Ancestry) -> list[Call]:
    """In the order in which they were made. `ordered` is by start."""
    reports = [each for each in ordered if each.kind == CALL]
    inner: dict[str, list[Observation]] = {}
    for report in reports:
        if (outer := ancestry.within(report.parent).call) and outer != report.id:
            inner.setdefault(outer, []).append(report)
    sets = {report.id: [report] for report in reports}
    for one, other in _same_response(reports):
        _join(sets, one, other)
    for outer, held in inner.items():
        if len({id(sets[each.id]) for each in held}) == 1:
            _join(sets, outer, held[0].id)
    sums = {outer for outer in inner if len(sets[outer]) == 1}  # as of a router's several tries
    for one, other in _same_moment(reports, sets):
        _join(sets, one, other)
    distinct = {id(sets[each.id]): sets[each.id] for each in reports if each.id not in sums}
    return [_merged(each, ancestry) for each in distinct.values()]


def _join(sets: dict[str, list[Observation]], one: str, other: str) -> None:
    if (kept := sets[one]) is not (moved := sets[other]):
        kept += moved
        sets.update((each.id, kept) for each in moved)


def _same_response(reports: list[Observation]) -> Iterator[tuple[str, str]]:
    """An id alone is not enough, since a gateway may give the same one to every reply."""
    by_id: dict[str, list[Observation]] = {}
    for report in reports:
        if report.response_id:
            earlier = by_id.setdefault(report.response_id, [])
            for other in earlier[-_MOST_CANDIDATES:]:
                if _is_same_call(report, other):
                    yield other.id, report.id
            earlier.append(report)


def _is_same_call(one: Observation, other: Observation) -> bool:
    if one.service != other.service:
        return False
    if one.conversation and other.conversation and one.conversation != other.conversation:
        return False
    is_alike = _size(one) == _size(other)
    if one.scope == other.scope:
        return is_alike and _coincide(one, other)
    slack = SAME_CALL_US if one.trace == other.trace else _OTHER_TRACE_US
    return _coincide(one, other) or (is_alike and abs(one.end - other.end) <= slack)


def _same_moment(
    reports: list[Observation], sets: dict[str, list[Observation]]
) -> Iterator[tuple[str, str]]:
    """A report that lacks the response's id goes with another library's of that time and size."""
    nameless = [each for each in reports if not each.response_id]
    if not nameless or len({each.scope for each in reports}) == 1:
        return
    by_end = sorted(reports, key=lambda each: each.end)
    ends = [each.end for each in by_end]
    for report in nameless:
        place = bisect_left(ends, report.end)
        near = by_end[max(0, place - _MOST_CANDIDATES) : place + _MOST_CANDIDATES]
        scopes = {each.scope for each in sets[report.id]}
        fitting = [
            other
            for other in near
            if other.process == report.process
            and _size(report) in (0, _size(other))
            and _coincide(report, other)
            and scopes.isdisjoint(each.scope for each in sets[other.id])
        ]
        if fitting:
            yield report.id, min(fitting, key=lambda other: abs(other.end - report.end)).id


def _size(report: Observation) -> int:
    return report.usage.context_tokens if report.usage else 0


def _coincide(one: Observation, other: Observation) -> bool:
    """Whether the middle of the shorter lies within the longer."""
    if one.end - one.start > other.end - other.start:
        one, other = other, one
    return other.start <= (one.start + one.end) // 2 <= other.end


def _merged(reports: list[Observation], ancestry: Ancestry) -> Call:
    if len(reports) == 1:
        return Call(reports[0], ancestry.within(reports[0].id), reports[0].trace)
    ranked = sorted(reports, key=_richness, reverse=True)
    best = ranked[0]
    usage = max(ranked, key=_size).usage  # a smaller count has left out the cache
    seen = replace(
        best,
        usage=usage,
        gap="" if usage and (best.history or best.gap == NO_USAGE) else best.gap,
        model=next((each.model for each in ranked if each.model), ""),
        response_id=next((each.response_id for each in ranked if each.response_id), ""),
        is_compacted=any(each.is_compacted for each in reports),
    )
    placed = max(ranked, key=lambda each: [*map(bool, ancestry.within(each.id)), bool(each.parent)])
    return Call(seen, ancestry.within(placed.id), placed.trace)


def _richness(report: Observation) -> tuple[bool, bool, int, int, str]:
    """Content counts most. Of equals, the outermost is the framework's, which knows the most."""
    content = (bool(report.history), bool(report.parts))
    return *content, report.rank, report.end - report.start, report.id

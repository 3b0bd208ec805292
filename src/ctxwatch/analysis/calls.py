"""A run's tool calls, each paired with its result."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxwatch.analysis.ledger import Entry, Ledger, share
from ctxwatch.core import events as ev
from ctxwatch.core.events import Item


class ToolCall(NamedTuple):
    id: str
    name: str
    label: str
    action: str
    at: int
    duration_ms: int | None
    tokens: int  # of arguments and result together
    result_tokens: int
    failed: bool
    handle: str
    result_handle: str | None
    script: str | None  # the id of the call whose script made this one


class CallLog:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._calls: dict[str, Entry] = {}
        self._results: dict[str, Entry] = {}

    def call_of(self, result: Item) -> Item | None:
        known = self._calls.get(result.call_id)
        return known.item if known else None

    def add(self, entry: Entry, item: Item) -> Item | None:
        """Note an item. For a result, name its entry after the call, and return that call."""
        known = self._calls.get(item.call_id)
        if item.kind == ev.TOOL_INPUTS:
            if item.call_id and known is None:
                self._calls[item.call_id] = entry
            return None
        if known is None or known.item is None:
            return None
        self._results.setdefault(item.call_id, entry)
        if inner := {call.tool for call in item.inner_calls}:
            known.tool = inner.pop() if len(inner) == 1 else known.tool
        entry.tool, entry.label = known.tool, known.label
        return known.item

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __iter__(self) -> Iterator[ToolCall]:
        """The calls that are not inherited. A script is replaced by the calls that it made."""
        for call_id, entry in self._calls.items():
            answer = self._results.get(call_id)
            begun = entry.item
            if begun is None or begun.inherited:
                continue
            result = answer.item if answer else None
            result_tokens = self._ledger.tokens_of(answer) if answer else 0
            yield from calls_made(begun, result, self._ledger.tokens_of(entry), result_tokens)


def calls_made(
    begun: Item, result: Item | None, input_tokens: int, result_tokens: int
) -> list[ToolCall]:
    """The call as a list of one, or, for a script, the calls that the script made."""
    call = ToolCall(
        id=begun.call_id,
        name=begun.tool,
        label=begun.label,
        action=begun.action,
        at=begun.at,
        duration_ms=max(0, result.at - begun.at) if result else None,
        tokens=input_tokens + result_tokens,
        result_tokens=result_tokens,
        failed=bool(result and result.failed),
        handle=begun.handle,
        result_handle=result.handle if result else None,
        script=None,
    )
    return list(_inside(call, result)) if result and result.inner_calls else [call]


def _inside(script: ToolCall, result: Item) -> Iterator[ToolCall]:
    inner = result.inner_calls
    unknown = sum(not call.size for call in inner)
    rest = max(0, result.size - sum(call.size for call in inner)) // max(1, unknown)
    weights = [1 + (call.size or rest) for call in inner]
    results = share(script.result_tokens, weights)
    inputs = share(script.tokens - script.result_tokens, [1] * len(inner))
    for call, result_tokens, input_tokens in zip(inner, results, inputs, strict=True):
        yield script._replace(
            id=call.id,
            name=call.tool,
            label=call.label,
            action=call.action,
            duration_ms=script.duration_ms if call.duration_ms is None else call.duration_ms,
            tokens=input_tokens + result_tokens,
            result_tokens=result_tokens,
            failed=call.failed,
            script=script.id,
        )

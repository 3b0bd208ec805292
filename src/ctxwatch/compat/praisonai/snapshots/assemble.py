"""Makes a snapshot from messages, and works out its ledger where none is given."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from ctxwatch.analysis.ledger import share
from ctxwatch.compat.praisonai.snapshots.models import (
    BudgetAllocation,
    ContextLedger,
    ContextSegment,
    ContextSnapshot,
)
from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.formats.model_api.parts import Part, decoded_arguments, definition_of, parts_of
from ctxwatch.formats.plain import plain
from ctxwatch.formats.values import compact_json

# PraisonAI's estimate, so that budgets tuned to it still hold.
_PER_ASCII, _PER_OTHER = 0.25, 1.3
_PER_LIST, _PER_MESSAGE, _PER_CALL, _PER_IMAGE = 3, 4, 10, 85
_SEGMENTS = {
    ev.INSTRUCTIONS: ContextSegment.SYSTEM_PROMPT,
    ev.TOOL_RESULTS: ContextSegment.TOOL_OUTPUTS,
}
_LEVELS = ((1.0, "CRITICAL"), (0.9, "WARNING"), (0.8, "NOTICE"))
_TOOL_OUTPUTS_LEVEL = 0.9


def plain_arguments(arguments: Any) -> Any:
    """As `decoded_arguments`, and no deeper than what walks through them can go."""
    decoded = decoded_arguments(arguments)
    return arguments if decoded is arguments else plain(decoded)


def plain_messages(messages: Iterable[Any]) -> list[Json]:
    copies = map(plain, messages)
    return [each if type(each) is dict else {"role": "user", "content": each} for each in copies]


def estimate_ledger(
    messages: Sequence[Json], tools: Sequence[Any] = (), total: int | None = None
) -> ContextLedger:
    """Given the provider's count as `total`, the segments are scaled to add up to it."""
    ledger = ContextLedger(message_count=len(messages), history=_PER_LIST if messages else 0)
    ledger.tools_schema = sum(_text_tokens(definition_of(tool).text) for tool in tools)
    for message in messages:
        parts = parts_of(message)
        segments = [_SEGMENTS.get(part.kind, ContextSegment.HISTORY) for part in parts]
        ledger.add_segment(segments[0] if parts else ContextSegment.HISTORY, _PER_MESSAGE)
        for segment, part in zip(segments, parts, strict=True):
            ledger.add_segment(segment, _part_tokens(part))
        ledger.turn_count += any(part.kind == ev.USER for part in parts)
        ledger.tool_call_count += sum(part.kind == ev.TOOL_INPUTS for part in parts)
    if total is not None:
        estimates = [ledger.get_segment(segment) for segment in ContextSegment]
        for segment, tokens in zip(ContextSegment, share(total, estimates), strict=True):
            ledger.set_segment(segment, tokens)
        ledger.buffer += total - ledger.total  # all of it, where the provider keeps the prompt
    return ledger


def snapshot_of(
    ledger: ContextLedger,
    budget: BudgetAllocation,
    messages: list[Json],
    tools: Sequence[Any] = (),
    **names: Any,
) -> ContextSnapshot:
    utilization = ledger.total / budget.usable if budget.usable > 0 else float(ledger.total > 0)
    names.setdefault("timestamp", f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}Z")
    return ContextSnapshot(
        budget=budget,
        ledger=ledger,
        utilization=utilization,
        tools_schema_content=compact_json(list(tools)) if tools else "",
        history_content=messages,
        warnings=_warnings(ledger, budget, utilization),
        **names,
    )


def _warnings(ledger: ContextLedger, budget: BudgetAllocation, utilization: float) -> list[str]:
    warnings = [
        f"{level}: the context takes {utilization:.1%} of the usable budget"
        for least, level in _LEVELS
        if utilization >= least
    ][:1]
    if 0 < _TOOL_OUTPUTS_LEVEL * budget.tool_outputs <= ledger.tool_outputs:
        used = ledger.tool_outputs / budget.tool_outputs
        warnings.append(f"Tool outputs take {used:.1%} of their budget")
    return warnings


def _part_tokens(part: Part) -> int:
    wrapping = _PER_CALL if part.call_id else 0
    if part.text == "[image]":
        return wrapping + _PER_IMAGE
    return wrapping + _text_tokens(part.tool) + _text_tokens(part.text) + part.media_tokens


def _text_tokens(text: str) -> int:
    ascii_chars = len(text) if text.isascii() else len(text.encode("ascii", "ignore"))
    tokens = ascii_chars * _PER_ASCII + (len(text) - ascii_chars) * _PER_OTHER
    return max(1, int(tokens)) if text else 0

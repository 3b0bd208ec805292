"""Gives a ContextMonitor the windows of watched calls, with the triggers that they amount to."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from msgspec import Raw

from ctxwatch.compat.praisonai.snapshots.assemble import (
    estimate_ledger,
    plain_messages,
    snapshot_of,
)
from ctxwatch.compat.praisonai.snapshots.budget import budget_for
from ctxwatch.compat.praisonai.snapshots.models import ContextSnapshot, Frequency
from ctxwatch.compat.praisonai.snapshots.monitor import ContextMonitor
from ctxwatch.core import events as ev
from ctxwatch.formats.model_api.answers import Answer
from ctxwatch.formats.model_api.requests import Prompt, decode
from ctxwatch.ingest.conversations import TrackedRun


class Seen(NamedTuple):
    """A window, with all that a snapshot of it needs."""

    run_id: str
    label: str
    limit: int
    prompt: Prompt
    measured: int | None = None
    reply: Sequence[Raw] = ()


def seen_in(tracked: TrackedRun, prompt: Prompt | None = None) -> Seen:
    """The latest request with its reply, or else a prompt that is yet to be answered."""
    run, last = tracked.monitor.run, tracked.conversation
    names = (run.id, run.label or "", tracked.monitor.limits.window.tokens)
    if prompt:
        return Seen(*names, prompt)
    assert last.prompt
    measured = last.answer.usage.context_tokens if last.answer.usage else None
    return Seen(*names, last.prompt, measured, last.reply_messages)


def before_request(monitor: ContextMonitor, seen: Seen) -> None:
    """The tools have run: their results are about to be sent."""
    latest = takewhile(lambda part: part.kind not in ev.MODEL_OUTPUT, reversed(seen.prompt.history))
    _fire(monitor, seen, "tool_call", sum(part.kind == ev.TOOL_RESULTS for part in latest))


def after_answer(
    monitor: ContextMonitor, seen: Seen, answer: Answer, calls: int, before_loss: Seen | None
) -> None:
    sent = seen._replace(reply=())
    monitor._capture = partial(_snapshot, monitor, sent)
    if not monitor.enabled:
        return
    if before_loss:
        _fire(monitor, before_loss, "overflow")
    _fire(monitor, sent, "turn")
    if monitor.frequency in ("overflow", "tool_call") and (
        answer.too_long or _snapshot(monitor, sent).utilization >= 1
    ):
        _fire(monitor, sent, "overflow")
    _fire(monitor, seen._replace(measured=None), "tool_call", calls)


def _fire(monitor: ContextMonitor, seen: Seen, trigger: Frequency, times: int = 1) -> None:
    """Calls made at once see the same window, which is written once and counted for each."""
    if times and monitor.should_write(trigger):
        monitor._try_to_write(_snapshot(monitor, seen), trigger, times)


def _snapshot(monitor: ContextMonitor, seen: Seen) -> ContextSnapshot:
    prompt = seen.prompt
    messages = plain_messages(map(decode, [*prompt.system, *prompt.messages, *seen.reply]))
    tools = list(map(decode, prompt.tools))
    reserve = prompt.max_output if monitor.output_reserve is None else monitor.output_reserve
    return snapshot_of(
        estimate_ledger(messages, tools, seen.measured),
        budget_for(seen.limit, reserve),
        messages,
        tools,
        session_id=seen.run_id,
        agent_name=seen.label or monitor._agent_name,
        model_name=prompt.model,
        measured=seen.measured is not None,
    )

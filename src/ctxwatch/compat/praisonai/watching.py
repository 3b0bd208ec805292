"""The public `watch` and `watcher`: the SDK's Watcher, with PraisonAI's monitor attached."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple, TypeVar, cast

from msgspec import Raw

from ctxwatch.clients.programs import PraisonAgent
from ctxwatch.compat.praisonai import agent as praison
from ctxwatch.compat.praisonai.snapshots.assemble import (
    estimate_ledger,
    plain_messages,
    snapshot_of,
)
from ctxwatch.compat.praisonai.snapshots.config import resolve_settings
from ctxwatch.compat.praisonai.snapshots.models import (
    ContextError,
    ContextSnapshot,
    Frequency,
    WriteMode,
    budget_for,
)
from ctxwatch.compat.praisonai.snapshots.monitor import ContextMonitor
from ctxwatch.compat.praisonai.snapshots.multi_agent import MultiAgentMonitor
from ctxwatch.core import events as ev
from ctxwatch.formats.model_api.answers import Answer
from ctxwatch.formats.model_api.requests import Prompt, decode
from ctxwatch.ingest.conversations import TrackedRun
from ctxwatch.sdk.background import complain, harmless, reader
from ctxwatch.sdk.calls import IS_COPY, WATCHER, watcher_of
from ctxwatch.sdk.targets import Tappable, refusal_of, tappables_in
from ctxwatch.sdk.watcher import Alert, Watcher

_Target = TypeVar("_Target")


def watch(
    target: _Target,
    label: str | None = None,
    *,
    monitor: ContextMonitor | MultiAgentMonitor | None = None,
    on_alert: Callable[[Alert], object] | None = None,
    window: int | None = None,
    write_mode: WriteMode | None = None,
) -> _Target:
    """Record the model calls of a provider's client, of LiteLLM, or of a framework's model.

    Returns the same object. Watching it again only applies the arguments given.
    """
    if not (tappables := _tappables_in(target)):
        raise ContextError(refusal_of(target))
    client, is_agent = tappables[0].client, praison.is_agent(target)
    if window is not None and (type(window) is not int or window < 1):
        raise ContextError(f"window must be a positive number of tokens, not {window!r}")
    found = _open_watcher_of(tappables)
    original = None
    if found and label and found._runs.label != label and found._target_id != id(target):
        if is_agent or all(vars(each.owner).get(IS_COPY) for each in tappables):
            original, found = found, None  # a copy, which now goes its own way
        elif found._runs.label:
            complain(ContextError(_shared_client(label, found)))
            label = None
    if write_mode or (monitor and not found):
        write_mode = resolve_settings({"write_mode": write_mode}).get("write_mode")
    watching = found or _new_watcher(target, client, original)
    runs, observer = watching._runs, cast(_MonitorObserver, watching._observer)
    label = label or runs.label or (getattr(target, "name", None) if is_agent else None)
    runs.label = label and str(label).encode(errors="replace").decode()
    runs.window = window or runs.window
    observer.write_mode = write_mode or observer.write_mode
    if isinstance(monitor, MultiAgentMonitor):
        monitor = monitor.get_agent_monitor(runs.label or client)
    if monitor:
        observer.monitor, monitor._wait_for_feed = monitor, reader.wait
    if on_alert and on_alert not in watching._callbacks:
        watching.on_alert(on_alert)
    for each in tappables:
        if _open_watcher_of([each]) in (None, original):
            vars(each.owner).update({WATCHER: watching, IS_COPY: False})
            with harmless():
                each.tap()
    if not found and not is_agent and tappables[0].owner is target:
        watching._await_use()
    return target


def watcher(target: object) -> Watcher:
    """The Watcher of a watched client or agent: its gauge, its runs and its alerts."""
    watchers = (watcher_of(each.owner) for each in _tappables_in(target))
    if found := next(filter(None, watchers), None):
        return found
    raise ContextError(f"this {type(target).__name__} is not watched: call ctxwatch.watch on it")


def _tappables_in(target: object) -> list[Tappable]:
    if praison.is_agent(target):
        return [Tappable(PraisonAgent.name, target, partial(praison.tap_agent, target))]
    return tappables_in(target)


def _open_watcher_of(tappables: list[Tappable]) -> Watcher | None:
    watchers = (watcher_of(each.owner) for each in tappables)
    return next((each for each in watchers if each and not each._is_closed), None)


def _shared_client(label: str, other: Watcher) -> str:
    return (
        f"what is watched as {label!r} has the same client as {other._runs.label!r}, so its calls"
        " are recorded under that label. Give each a client of its own"
    )


def _new_watcher(target: object, client: str, original: Watcher | None) -> Watcher:
    """That of a copy starts with the arguments that its original was watched with."""
    observer = _MonitorObserver()
    watching = Watcher(client, observer)
    watching._target_id = id(target)
    if original:
        observer.monitor = original.monitor
        observer.write_mode = cast(_MonitorObserver, original._observer).write_mode
        watching._runs.window, watching._callbacks = original._runs.window, [*original._callbacks]
    return watching


class _MonitorObserver:
    """Gives a ContextMonitor the windows of watched calls, and the triggers that they amount to."""

    def __init__(self) -> None:
        self.monitor: ContextMonitor | None = None
        self.write_mode: WriteMode = "sync"
        self._before: Seen | None = None

    @property
    def wants_requests(self) -> bool:
        return self.monitor is not None and self.monitor.should_write("tool_call")

    @property
    def blocks_caller(self) -> bool:
        monitor = self.monitor
        is_writing = monitor is not None and monitor.enabled and monitor.frequency != "manual"
        return is_writing and self.write_mode == "sync"

    def on_request(self, live: TrackedRun, prompt: Prompt) -> None:
        if self.monitor:
            before_request(self.monitor, seen_in(live, prompt))

    def before_answer(self, live: TrackedRun) -> None:
        self._before = seen_in(live)._replace(reply=()) if live.conversation.steps else None

    def on_answer(self, live: TrackedRun, answer: Answer, lost_turns: bool) -> None:
        if self.monitor:
            calls = sum(part.kind == ev.TOOL_INPUTS for part in live.conversation.reply)
            before_loss = self._before if lost_turns else None
            after_answer(self.monitor, seen_in(live), answer, calls, before_loss)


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

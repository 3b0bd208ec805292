"""The public `watch` and `watcher`: the SDK's Watcher, with PraisonAI's monitor attached."""

from collections.abc import Callable
from typing import TypeVar, cast

from ctxwatch.clients.programs import AnthropicProgram, OpenAIProgram, PraisonAgent
from ctxwatch.compat.praisonai import agent as praison
from ctxwatch.compat.praisonai import feed
from ctxwatch.compat.praisonai import llm as praison_llm
from ctxwatch.compat.praisonai.snapshots.config import resolve_settings
from ctxwatch.compat.praisonai.snapshots.models import ContextError, WriteMode
from ctxwatch.compat.praisonai.snapshots.monitor import ContextMonitor
from ctxwatch.compat.praisonai.snapshots.multi_agent import MultiAgentMonitor
from ctxwatch.core import events as ev
from ctxwatch.formats.model_api.answers import Answer
from ctxwatch.formats.model_api.requests import Prompt
from ctxwatch.ingest.conversations import TrackedRun
from ctxwatch.sdk import tap
from ctxwatch.sdk.background import harmless, reader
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
    """Record the model calls of an `openai` or `anthropic` client or a PraisonAI Agent.

    Returns the same object. Watching it again only applies the arguments given.
    """
    client, is_agent = _client_name(target), praison.is_agent(target)
    if window is not None and (type(window) is not int or window < 1):
        raise ContextError(f"window must be a positive number of tokens, not {window!r}")
    found = _found_watcher(target)
    is_new = found is None or found._is_closed
    if write_mode or (monitor and is_new):
        write_mode = resolve_settings({"write_mode": write_mode}).get("write_mode")
    watching = Watcher(client, _MonitorObserver()) if is_new or not found else found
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
    if is_new:
        with harmless():
            owner = target if is_agent else tap.http_client_of(target)
            (praison.tap_agent if is_agent else tap.tap)(owner, watching)
    return target


def watcher(target: object) -> Watcher:
    """The Watcher of a watched client or agent: its gauge, its runs and its alerts."""
    if found := _found_watcher(target):
        return found
    raise ContextError(f"this {type(target).__name__} is not watched: call ctxwatch.watch on it")


def _found_watcher(target: object) -> Watcher | None:
    http = None if praison.is_agent(target) else tap.http_client_of(target)
    return tap.watcher_on(http) if http else praison_llm.watcher_of(target)


def _client_name(target: object) -> str:
    if praison.is_agent(target):
        return PraisonAgent.name
    packages = {each.__module__.partition(".")[0] for each in type(target).__mro__}
    for name in (OpenAIProgram.name, AnthropicProgram.name):
        if name in packages and tap.http_client_of(target):
            return name
    raise ContextError(
        "watch takes a client of `openai` or `anthropic`, or a PraisonAI Agent,"
        f" not {type(target).__name__}"
    )


class _MonitorObserver:
    def __init__(self) -> None:
        self.monitor: ContextMonitor | None = None
        self.write_mode: WriteMode = "sync"
        self._before: feed.Seen | None = None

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
            feed.before_request(self.monitor, feed.seen_in(live, prompt))

    def before_answer(self, live: TrackedRun) -> None:
        self._before = feed.seen_in(live)._replace(reply=()) if live.conversation.steps else None

    def on_answer(self, live: TrackedRun, answer: Answer, lost_turns: bool) -> None:
        if self.monitor:
            calls = sum(part.kind == ev.TOOL_INPUTS for part in live.conversation.reply)
            before_loss = self._before if lost_turns else None
            feed.after_answer(self.monitor, feed.seen_in(live), answer, calls, before_loss)

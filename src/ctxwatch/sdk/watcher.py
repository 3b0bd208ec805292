"""What is known of one watched client or agent."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self, TypeVar

from ctxwatch.alerts.causes import Cause
from ctxwatch.alerts.messages import text_of
from ctxwatch.compat.praisonai import feed
from ctxwatch.compat.praisonai.snapshots.models import WriteMode
from ctxwatch.compat.praisonai.snapshots.monitor import ContextMonitor
from ctxwatch.core import events as ev
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.settings import Settings, load_settings
from ctxwatch.core.wording import snippet
from ctxwatch.formats.model_api.answers import read_answer
from ctxwatch.formats.model_api.requests import PromptReader
from ctxwatch.redact import Redactor
from ctxwatch.sdk.background import WAIT_S, at_exit, complain, harmless, reader, writer
from ctxwatch.sdk.runs import LiveRun, LiveRuns
from ctxwatch.store import alerts


@dataclass(frozen=True)
class Alert:
    """`kind` is `warning`, `critical`, `overflow` or `loop`."""

    kind: str
    run_id: str
    message: str
    gauge: Gauge


class Call(NamedTuple):
    """A request and its answer, still as bytes."""

    endpoint: str
    request: bytes
    sent_at: int
    status: int
    read_body: Callable[[], bytes]


_Callback = TypeVar("_Callback", bound=Callable[[Alert], object])
_open: set[LiveRuns] = set()


class Watcher:
    """Made by `watch`, and found with `watcher`."""

    def __init__(self, client: str) -> None:
        try:
            settings = load_settings()
        except CtxwatchError as error:
            complain(error)
            settings = Settings()
        self.monitor: ContextMonitor | None = None
        self._write_mode: WriteMode = "sync"
        self._redact = Redactor(settings.redact_patterns)
        self._runs = LiveRuns(client, settings)
        self._prompts = PromptReader()
        self._callbacks: list[Callable[[Alert], object]] = []
        self._is_closed = False
        _open.add(self._runs)
        # A program may make a client for each request that it serves.
        weakref.finalize(self, _end, self._runs).atexit = False
        reader.start()
        writer.start()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copy of an agent is watched along with it

    def gauge(self, run_id: str | None = None) -> Gauge | None:
        """Of one run, or of the one with the latest call. None if there is no such run."""
        reader.wait()
        fitting = [live for live in self._runs if run_id in (None, live.monitor.run.id)]
        return self._gauge_of(fitting[-1]) if fitting else None

    def run_ids(self) -> list[str]:
        """One for each conversation; that of the latest call comes last."""
        reader.wait()
        return [live.monitor.run.id for live in self._runs]

    def on_alert(self, callback: _Callback) -> _Callback:
        """Have each alert passed to a function, on ctxwatch's thread. Works as a decorator."""
        self._callbacks.append(callback)
        return callback

    def flush(self, timeout: float = WAIT_S) -> bool:
        """Wait until all calls so far are in the store. False if they are not."""
        return reader.wait(timeout) and self._runs.recorder.flush(timeout)

    def close(self) -> None:
        """Stop watching, and end the runs."""
        self._is_closed = True
        _end(self._runs)
        self.flush()

    @property
    def _holds_caller(self) -> bool:
        """Whether a call returns only once its snapshot is written."""
        monitor = self.monitor
        is_writing = monitor is not None and monitor.enabled and monitor.frequency != "manual"
        return is_writing and self._write_mode == "sync" and not self._is_closed

    @property
    def _wants_requests(self) -> bool:
        return self.monitor is not None and self.monitor.should_write("tool_call")

    def _sending(self, request: bytes) -> None:
        if not self._is_closed:
            reader.submit(partial(self._read_request, request))

    def _answered(self, call: Call) -> None:
        if not self._is_closed:
            reader.submit(partial(self._read_call, call, now()))

    def _read_request(self, request: bytes) -> None:
        prompt, live = self._runs.find(self._prompts.read(request), now())
        if self.monitor:
            feed.before_request(self.monitor, live.seen(prompt))

    def _read_call(self, call: Call, answered_at: int) -> None:
        prompt, live = self._runs.find(self._prompts.read(call.request), call.sent_at)
        answer = read_answer(call.endpoint, call.status, call.read_body())
        before = live.seen()._replace(reply=()) if live.conversation.steps else None
        lost_turns, causes = self._runs.advance(live, prompt, answer, call.sent_at, answered_at)
        if self.monitor:
            calls = sum(part.kind == ev.TOOL_INPUTS for part in live.conversation.reply)
            before_loss = before if lost_turns else None
            with harmless():
                feed.after_answer(self.monitor, live.seen(), answer, calls, before_loss)
        for cause in causes:
            for callback in list(self._callbacks):
                with harmless():
                    callback(self._alert(live, cause))

    def _alert(self, live: LiveRun, cause: Cause) -> Alert:
        run = live.monitor.run
        stored = alerts.Alert(0, run.id, run.session_id, None, run.client, *cause)
        return Alert(cause.kind, run.id, text_of(stored, self._redact), self._gauge_of(live))

    def _gauge_of(self, live: LiveRun) -> Gauge:
        return live.monitor.gauge(lambda text: snippet(text, self._redact, 200))


def _end(runs: LiveRuns) -> None:
    _open.discard(runs)
    with harmless():
        reader.submit(runs.end_all)


@at_exit
def _end_all() -> None:
    for runs in list(_open):
        _end(runs)
    reader.wait()

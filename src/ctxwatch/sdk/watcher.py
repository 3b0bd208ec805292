"""The runs, gauges and alerts of one watched client or agent."""

import os
import weakref
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from ctxwatch.alerts.causes import Cause
from ctxwatch.alerts.messages import text_of
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.settings import Settings, load_settings
from ctxwatch.core.wording import snippet
from ctxwatch.formats.model_api.answers import Answer, read_answer, readable_request
from ctxwatch.formats.model_api.requests import Prompt, PromptReader
from ctxwatch.ingest.buffer import EXIT_RETRY_S
from ctxwatch.ingest.conversations import MAX_RUNS, Conversations, TrackedRun
from ctxwatch.redact import Redactor
from ctxwatch.sdk.background import (
    WAIT_S,
    OverloadedError,
    at_exit,
    complain,
    harmless,
    reader,
    spooler,
    writer,
)
from ctxwatch.sdk.recorder import recorder_for
from ctxwatch.store import alerts


@dataclass(frozen=True)
class Alert:
    """`kind` is `warning`, `critical`, `overflow` or `loop`."""

    kind: str
    run_id: str
    message: str
    gauge: Gauge


class Exchange(NamedTuple):
    """A request and its answer, still as bytes."""

    endpoint: str
    request: bytes
    sent_at: int
    status: int
    read_body: Callable[[], bytes]
    model: str = ""  # where the request names it in its path
    fetched: str = ""  # the id of the earlier response that it asks for, in place of a new one


class Observer(Protocol):
    """Is told of each call of a Watcher, on the reader's thread."""

    monitor: Any  # what `Watcher.monitor` gives and sets

    @property
    def wants_requests(self) -> bool: ...

    @property
    def blocks_caller(self) -> bool:
        """Whether a call returns only after the observer has handled it."""

    def on_request(self, live: TrackedRun, prompt: Prompt) -> None: ...

    def before_answer(self, live: TrackedRun) -> None: ...

    def on_answer(self, live: TrackedRun, answer: Answer, lost_turns: bool) -> None: ...


_Callback = TypeVar("_Callback", bound=Callable[[Alert], object])
_open: set[Conversations] = set()
_unused: Counter[int] = Counter()  # by process: the watchers of bare clients that saw no call


class Watcher:
    """Made by `watch`, and found with `watcher`."""

    def __init__(self, client: str, observer: Observer) -> None:
        try:
            settings = load_settings()
        except CtxwatchError as error:
            complain(error)
            settings = Settings()
        self._observer = observer
        self._redact = Redactor(settings.redact_patterns)
        self._recorder = recorder_for(settings)
        self._runs = Conversations(client, settings, self._recorder.add)
        self._prompts = PromptReader()
        self._pending: dict[str, tuple[Prompt, TrackedRun]] = {}  # background responses, by id
        self._callbacks: list[Callable[[Alert], object]] = []
        self._is_closed = False
        self._target_id = 0  # of the object that it was made for
        self._awaits_use = False
        _open.add(self._runs)
        # End the runs when the client is collected: a program may make one for each request.
        weakref.finalize(self, _end, self._runs).atexit = False
        for worker in (reader, writer, spooler):  # none can start during the exit
            worker.start()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copy of an agent is watched along with it

    @property
    def monitor(self) -> Any:
        """The ContextMonitor that was given to `watch`, or None."""
        return self._observer.monitor

    @monitor.setter
    def monitor(self, monitor: Any) -> None:
        self._observer.monitor = monitor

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
        return reader.wait(timeout) and self._recorder.flush(timeout, timeout)

    def close(self) -> None:
        """Stop watching, and end the runs."""
        self._is_closed = True
        _end(self._runs)
        if reader.wait():
            self._recorder.flush(WAIT_S, EXIT_RETRY_S)

    def _await_use(self) -> None:
        self._awaits_use = True
        _unused[os.getpid()] += 1

    def _note_use(self) -> None:
        if self._awaits_use:
            self._awaits_use = False
            _unused[os.getpid()] -= 1

    def _sending(self, request: bytes, model: str = "", endpoint: str = "") -> bool:
        """Queues the request for the reader. Returns whether the caller must wait for that."""
        with harmless():
            if not self._is_closed and self._observer.wants_requests:
                reader.submit(
                    partial(self._read_request, request, model, endpoint), size=len(request)
                )
                return self._observer.blocks_caller
        return False

    def _answered(self, exchange: Exchange) -> bool:
        """As `_sending`, for a finished call."""
        with harmless():
            if not self._is_closed:
                job = partial(self._read_exchange, exchange, now())
                try:
                    reader.submit(job, size=len(exchange.request))
                except OverloadedError as error:
                    self._recorder.count_dropped_call(str(error))
                    return False
                return self._observer.blocks_caller
        return False

    def _read_request(self, request: bytes, model: str, endpoint: str) -> None:
        sent = self._prompts.read(readable_request(endpoint, request), model)
        prompt, live = self._runs.find(sent, now())
        self._observer.on_request(live, prompt)

    def _read_exchange(self, call: Exchange, answered_at: int) -> None:
        if call.fetched and call.fetched not in self._pending:
            return
        answer = read_answer(call.endpoint, call.status, call.read_body())
        if not call.fetched:
            sent = self._prompts.read(readable_request(call.endpoint, call.request), call.model)
            prompt, live = self._runs.find(sent, call.sent_at)
        elif answer.is_pending or not answer.id:
            return
        else:
            prompt, live = self._pending.pop(call.fetched)
            if live.conversation.answer.id != call.fetched:  # it has gone on without this answer
                live = self._runs.begin(call.sent_at)
        if answer.is_pending:
            self._pending[answer.id] = (prompt, live)
            if len(self._pending) > MAX_RUNS:
                del self._pending[next(iter(self._pending))]
        self._observer.before_answer(live)
        lost_turns, causes = self._runs.advance(live, prompt, answer, call.sent_at, answered_at)
        with harmless():
            self._observer.on_answer(live, answer, lost_turns)
        for cause in causes:
            for callback in list(self._callbacks):
                with harmless():
                    callback(self._alert(live, cause))

    def _alert(self, live: TrackedRun, cause: Cause) -> Alert:
        run = live.monitor.run
        stored = alerts.Alert(0, run.id, run.session_id, None, run.client, *cause)
        return Alert(cause.kind, run.id, text_of(stored, self._redact), self._gauge_of(live))

    def _gauge_of(self, live: TrackedRun) -> Gauge:
        return live.monitor.gauge(lambda text: snippet(text, self._redact, 200))


def unused_watchers() -> bool:
    return _unused[os.getpid()] > 0


def _end(runs: Conversations) -> None:
    _open.discard(runs)
    with harmless():
        reader.submit(runs.end_all)


@at_exit
def _end_all() -> None:
    for runs in list(_open):
        _end(runs)
    reader.wait()

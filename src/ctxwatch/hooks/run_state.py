"""A run as a hook or the status line sees it: from the new end of its transcript, with no store.

Hooks import this module, so it stays light.
"""

import os
from collections.abc import Callable

from ctxwatch.analysis.limits import gather_evidence, is_same_model
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients import client_named
from ctxwatch.clients.hooks import HookCall, StatusCall
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Compaction, Facts, Json, Request, Run, now
from ctxwatch.core.gauge import CacheClock, Gauge
from ctxwatch.core.settings import Mistake, settings_despite_mistakes
from ctxwatch.core.state import State, ToldUsage
from ctxwatch.core.wording import snippet
from ctxwatch.hooks.settings_cache import parse_with_cache
from ctxwatch.sources.opening import exists, open_source
from ctxwatch.sources.tail import Tail

OnError = Callable[[BaseException], None]

_TAIL_BYTES = 1 << 18  # read of a transcript that has no checkpoint


class LiveRun:
    def __init__(self, call: HookCall, on_error: OnError) -> None:
        self.call = call
        self.settings, self.mistakes = settings_despite_mistakes(parse_with_cache)
        if self.mistakes:  # for `doctor`, which may be run without the client's variables
            on_error(CtxwatchError(self.mistakes[0].message))
        self.state = state = State()
        self.is_forgotten = state.is_any_forgotten(call.run_id, call.session_id)
        self.compacted_at = 0  # the time of the last compaction, which keys what is said once
        self._on_error = on_error
        self._report = state.reported(call.run_id)
        # This call's report counts even if it cannot be written to `state/`.
        evidence = gather_evidence(self.settings, state)
        self._evidence = evidence._replace(reported=lambda _: self._report)

    def leave_note(self, topic: str, note: Json) -> None:
        """A failure to write is logged, and not raised."""
        try:
            if self.call.run_id and not self.is_forgotten:
                self.state.leave_note(self.call.run_id, topic, note)
        except CtxwatchError as error:
            self._on_error(error)

    def keep_report(self) -> None:
        """What the client tells and does not log."""
        call = self.call
        if (call.used or call.compaction) and client_named(call.client).tells_usage:
            self._keep_usage()

    def _keep_usage(self) -> None:
        """A status line repeats its figure, also while a compaction makes it untrue."""
        call, figure = self.call, {"used": self.call.used}
        if not call.compaction:
            if figure == self.state.note(call.run_id, "told"):
                return
            self.leave_note("told", figure)
        size = os.path.getsize(call.transcript) if exists(call.transcript) else 0
        told = ToldUsage(now(), size, call.used or 0, call.window or 0, call.model, call.compaction)
        try:
            if call.run_id and not self.is_forgotten:
                self.state.add_told_usage(call.run_id, told)
        except (CtxwatchError, OSError) as error:
            self._on_error(error)

    def report_window(self, works_to: list[int] | None = None) -> None:
        """Keep what the client said of its window, for this call and for every other view."""
        call, known = self.call, self._report
        if not call.window:
            return
        report: Json = {"window": call.window, "model": call.model}
        if call.compacts_at is not None:
            report["compacts_at"] = call.compacts_at
        match known.get("works_to") if report.items() <= known.items() else None:
            case [int(low), int(high)]:
                new_low, new_high = works_to or (low, high)
                if max(low, new_low) <= min(high, new_high):  # else the window has been changed
                    works_to = [max(low, new_low), min(high, new_high)]
        self._report = {**report, "works_to": works_to}
        if self._report != known:
            self.leave_note("reported", self._report)

    def read(self) -> Monitor | None:
        """None while the transcript holds no conversation, as at the start of a session."""
        path, run_id = self.call.transcript, self.call.run_id
        if not exists(path):
            return None
        saved = self.state.note(run_id, "checkpoint")
        with open_source(path, keeps_text=False, hook_of=self.call.client) as source:
            tail, stamp = Tail(source, self._evidence), source.stamp()
            is_resumed = saved.get("path") == path and tail.resume(saved)
            if not is_resumed:
                tail.read_ends(_TAIL_BYTES)
            if not is_resumed or stamp != saved["stamp"]:
                self.leave_note("checkpoint", {**tail.checkpoint(stamp), "path": path})
        monitor = tail.monitors.get(run_id) or next(iter(tail.monitors.values()), None)
        if monitor is None:
            if source.problems:
                raise CtxwatchError(f"{path}: {source.problems[0]}")
            return None
        self.compacted_at = tail.compacted_at.get(monitor.run.id, 0)
        return monitor

    def unlogged_run(self) -> Monitor:
        call = self.call
        run = Run(call.run_id, call.session_id, call.client, now(), cwd=call.cwd)
        return Monitor(run, self._evidence)

    def is_outdated(self, monitor: Monitor) -> bool:
        """Whether a compaction that is not in the transcript yet has followed its last request."""
        last = self.state.note(self.call.run_id, "compacted").get("after_request")
        return monitor.tracker.measured and last == monitor.tracker.request_id

    def show(self, text: str, most_chars: int = 200) -> str:
        from ctxwatch.redact import Redactor  # only a loop's name needs it

        return snippet(text, Redactor(self.settings.redact_patterns), most_chars) if text else ""


def status_gauge(
    call: StatusCall, on_error: OnError, *, names_loop: bool
) -> tuple[Gauge, CacheClock | None, list[Mistake]]:
    """The transcript's figure, unless the client shows that it is out of date.

    It comes with the cache's clock, and the settings that it had to do without.
    """
    live = LiveRun(call, on_error)
    live.keep_report()
    monitor = live.read()
    if monitor and call.is_before_first_request:
        has_begun = monitor.tracker.request_id or monitor.tracker.compactions
        monitor = monitor if has_begun and monitor.run.id == call.run_id else None
    monitor = monitor or live.unlogged_run()
    tracker = monitor.tracker
    if call.used and tracker.request_id is None and not tracker.compactions:
        monitor.feed(Request("told", now(), None, call.used, 0))
    elif (call.used == 0 and tracker.measured) or live.is_outdated(monitor):
        monitor.feed(Compaction("told", now()))
    live.report_window(call.works_to if tracker.measured and call.used == tracker.used else None)
    if call.model and not (tracker.facts.model and is_same_model(call.model, tracker.facts)):
        # Chosen, and not yet used.
        monitor.feed(Facts(call.version, call.model, call.requested_model))
    _note_cache_and_plan(live, call, monitor)
    gauge = monitor.gauge(live.show) if names_loop else monitor.gauge()
    return gauge, monitor.cache_clock(live.state, call.cache), live.mistakes


def _note_cache_and_plan(live: LiveRun, call: StatusCall, monitor: Monitor) -> None:
    """For the other views. The client repeats both while idle, which makes neither any newer."""
    if call.cache:
        cache = {"used": call.used, "told": list(call.cache)}
        if cache != live.state.note(call.run_id, "cache"):
            live.leave_note("cache", cache)
    if call.plan:
        known = live.state.note(call.run_id, "plan")
        told = [monitor.tracker.request_id, *(list(each[1:]) for each in call.plan)]
        if told != known.get("told"):
            # The figures come with a reply. A limit that has been reset just drops out.
            at = min(now(), monitor.latest.get("at") or now())
            limits = [each._replace(at=at) for each in call.plan]
            live.leave_note("plan", {"told": told, "limits": limits})

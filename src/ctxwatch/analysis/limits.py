"""A run's window and compaction point, from the strongest evidence that its requests leave."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from ctxwatch.analysis.tracker import Tracker
from ctxwatch.analysis.triggers import FORCED_SHARE, agree, choose_trigger, project_key
from ctxwatch.clients import agent_named, client_named
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Facts, Json, Run, Trigger, Window
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import SeenCompaction, State

FALLBACK_WINDOW = 200_000
_WINDOW_STEP = 1_000_000
_GUESSES = (ev.ASSUMED, ev.INFERRED, ev.LISTED)

# Calls a client's method that reads its settings files, perhaps through a cache.
Consult = Callable[..., Any]


class Limits(NamedTuple):
    window: Window
    trigger: Trigger

    @property
    def limit(self) -> int:
        return self.trigger.tokens or self.window.tokens

    @property
    def is_window_guess(self) -> bool:
        return self.window.source in _GUESSES

    @property
    def is_guess(self) -> bool:
        """A compaction point that was set or observed holds even if the window is a guess."""
        if self.trigger.doubt:
            return True
        return self.is_window_guess and self.trigger.source not in (ev.FROM_SETTINGS, ev.LEARNED)


class Evidence(NamedTuple):
    """What is known from outside a run. Every surface gets it from `gather_evidence`."""

    settings: Settings = Settings()
    compactions: Sequence[SeenCompaction] = ()
    listed_window: Callable[[str], int | None] = lambda model: None
    # By run id, what the client told a hook or the status line: the `model`, its `window`, and
    # the range that the client's percentage leaves for the window that it `works_to`.
    # A plugin may also tell where it `compacts_at`.
    reported: Callable[[str], Json] = lambda run_id: {}
    # For a run that another machine records: the limits that it worked out and stored.
    recorded: Limits | None = None
    consult: Consult = operator.call
    # By client, the size of the user's latest turns, by when each began.
    turns: Callable[[str], dict[int, int]] = lambda client: {}

    def for_many_runs(self) -> "Evidence":
        """Caches what files say, so use the result for one query only."""
        return self._replace(consult=cache(self.consult), reported=cache(self.reported))


def gather_evidence(settings: Settings, state: State) -> Evidence:
    """The one builder of evidence. It needs no store, so hooks get the same gauge as the rest."""
    windows, turns = cache(state.listed_window), cache(state.turns)
    return Evidence(settings, state.compactions(), windows, state.reported, turns=turns)


def limits_of(run: Run, tracker: Tracker, evidence: Evidence) -> Limits:
    if evidence.recorded:
        return evidence.recorded
    if client_named(run.client).has_chosen_limit and tracker.facts.window:
        evidence = evidence._replace(settings=Settings())
    window = _window(run, tracker, evidence)
    return Limits(window, _trigger(run, tracker, evidence, window))


def lesson_of(
    run: Run, tracker: Tracker, compaction: Compaction, evidence: Evidence
) -> SeenCompaction | None:
    """A compaction as evidence of the compaction point. Call it before feeding the tracker."""
    tokens, facts = tracker.size_that_triggered(compaction), tracker.facts
    if not tokens or not facts.model or not agent_named(run.client):
        return None
    window = _window(run, tracker, evidence)
    if tokens >= FORCED_SHARE * window.tokens:
        return None
    triggers = evidence.consult(client_named(run.client).triggers, facts, run.cwd, window)
    known = [trigger for trigger in triggers if not trigger.doubt]
    # One project's own setting says nothing of the others.
    if any(trigger.source == ev.CONFIGURED for trigger in known):
        return None
    # Nor does one large step that carried the run far past the usual point.
    usual = (known[0].tokens if known else None) or window.tokens
    if tracker.survived_before_compaction <= usual < tokens and not agree(usual, tokens):
        return None
    version, project = facts.version or "", project_key(run)
    return SeenCompaction(
        run.client, facts.model, window.tokens, version, compaction.at, tokens, project
    )


def estimated_size(run: Run, tracker: Tracker) -> int:
    """For an agent that logs no usage, this stands in for requests in disproving a guess."""
    return tracker.used if tracker.request_id is None and agent_named(run.client) else 0


def _window(run: Run, tracker: Tracker, evidence: Evidence) -> Window:
    disproved = False
    # The user's compaction point is better evidence than a guessed window that is too small for it.
    chosen = evidence.settings.for_model(tracker.facts.model, "compacts_at") or 0
    reached = max(tracker.model_peak, chosen, estimated_size(run, tracker))
    for window in _window_candidates(run, tracker, evidence):
        for tokens in (window.tokens, window.model_tokens):
            if tokens >= (reached if window.source in _GUESSES else tracker.model_peak):
                source = ev.INFERRED if disproved else window.source
                return Window(tokens, window.model_tokens, source)
            disproved = True
    tokens = -(-reached // _WINDOW_STEP) * _WINDOW_STEP
    return Window(tokens, tokens, ev.INFERRED)


def _window_candidates(run: Run, tracker: Tracker, evidence: Evidence) -> Iterable[Window]:
    model = tracker.facts.model
    known = _known_windows(run, tracker.facts, evidence)
    if tokens := evidence.settings.for_model(model, "window"):
        sure = known[0].model_tokens if known and known[0].source != ev.ASSUMED else 0
        yield Window(tokens, max(tokens, sure), ev.FROM_SETTINGS)
    yield from known
    if model and (tokens := evidence.listed_window(model)):
        yield Window(tokens, tokens, ev.LISTED)
    yield Window(FALLBACK_WINDOW, FALLBACK_WINDOW, ev.ASSUMED)


def _known_windows(run: Run, facts: Facts, evidence: Evidence) -> list[Window]:
    client, report = client_named(run.client), evidence.reported(run.id)
    size = report.get("window")
    if type(size) is not int or size <= 0 or not is_same_model(report.get("model"), facts):
        return list(evidence.consult(client.windows, facts, run.cwd))
    known = client.windows(facts._replace(window=size), run.cwd)
    match report.get("works_to"):
        case [int(low), int(high)] if 0 < low <= min(high, size):
            if low <= known[0].tokens <= high:
                return [known[0]._replace(source=ev.REPORTED), *known[1:]]
            return [Window(_roundest(low, min(high, size)), size, ev.REPORTED), *known]
    return known


def is_same_model(named: object, facts: Facts) -> bool:
    """Whether a model that the client names can be the run's. A reply may add a date to it."""
    if not isinstance(named, str) or not named or not facts.model:
        return True
    chosen, answering = named.lower(), facts.model.lower()
    return named == facts.requested_model or chosen in answering or answering in chosen


def _roundest(low: int, high: int) -> int:
    """The roundest number in a range, since a window that a person has set is usually round."""
    middle = (low + high) // 2
    near = (round(middle / step) * step for step in (1_000_000, 100_000, 50_000, 10_000, 1_000))
    return next((tokens for tokens in near if low <= tokens <= high), middle)


def _trigger(run: Run, tracker: Tracker, evidence: Evidence, window: Window) -> Trigger:
    report = evidence.reported(run.id)
    point = report.get("compacts_at")
    if type(point) is int and point >= 0 and is_same_model(report.get("model"), tracker.facts):
        known = [Trigger(point or None, ev.REPORTED)]
    else:
        known = evidence.consult(client_named(run.client).triggers, tracker.facts, run.cwd, window)
    if tokens := evidence.settings.for_model(tracker.facts.model, "compacts_at"):
        known = [Trigger(tokens, ev.FROM_SETTINGS), *known]
    return choose_trigger(run, tracker, window, known, evidence.compactions)

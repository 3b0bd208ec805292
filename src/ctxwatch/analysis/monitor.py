"""Everything that is known about a run at this moment, without its history."""

from collections.abc import Callable

from ctxwatch.analysis.forecast import Turns, chance_to_fit
from ctxwatch.analysis.gauge import clock_of, describe_loop, gauge_of
from ctxwatch.analysis.limits import Evidence, Limits, estimated_size, lesson_of, limits_of
from ctxwatch.analysis.loops import LoopDetector
from ctxwatch.analysis.tracker import Tracker
from ctxwatch.clients import client_named
from ctxwatch.core.events import (
    USER,
    Compaction,
    Event,
    Facts,
    Item,
    Json,
    Naming,
    PlanUsage,
    Request,
    Run,
)
from ctxwatch.core.gauge import CacheClock, Gauge
from ctxwatch.core.names import Names
from ctxwatch.core.state import KEPT_TURNS, SeenCompaction, State

_MOST_PLAN_LIMITS = 12


class Monitor:
    """Fed a run's events. `save` gives a checkpoint from which another one can carry on."""

    def __init__(self, run: Run, evidence: Evidence, saved: Json | None = None) -> None:
        self.run = run
        self.evidence = evidence
        self.tracker = Tracker(run)
        rule = evidence.settings.loop_rule or client_named(run.client).loop_rule
        self.loops = LoopDetector(rule, evidence.settings.loop_count, self.tracker.scale)
        self.turns = Turns()
        self.names = Names.of(run)  # words, so in no checkpoint: a stored run has its own
        self.latest: Json = {}  # what the cache's clock needs of the latest request
        self.plan: Json = {}  # the latest `PlanUsage` of each limit
        self.lessons: list[SeenCompaction] = []
        self._limits: Limits | None = None
        if saved:
            self.tracker.restore(saved["tracker"])
            self.loops.restore(saved["loops"])
            vars(self.turns).update(saved.get("turns", {}))
            self.latest, self.plan = dict(saved.get("latest", {})), dict(saved.get("plan", {}))

    def feed(self, event: Event) -> Json | None:
        """Returns a loop at the moment that it begins."""
        tracker = self.tracker
        if type(event) is Item:
            if event.kind == USER:
                self._note_words(event)
            elif not event.inherited:
                self.turns.add(event, None)
            tracker.feed(event)
            if self._limits and estimated_size(self.run, tracker) > self._limits.window.tokens:
                self._limits = None
            return self.loops.feed(event)
        if type(event) is Naming:
            self.names = self.names.after(event)
            return None
        if type(event) is Compaction:
            if lesson := lesson_of(self.run, tracker, event, self.evidence):
                self.lessons.append(lesson)
            self._limits = None
        facts, prefix, survived = tracker.facts, tracker.prefix, tracker.survived
        tracker.feed(event)
        if type(event) is Request and not event.inherited:
            self.turns.measure(tracker.base + tracker.output if tracker.measured else None)
            self.latest = {
                "at": event.at,
                "model": event.model,
                "tier": event.tier,
                "is_cached": bool(event.cache_read_tokens or event.cache_creation_tokens),
                "lifetime_ms": event.cache_lifetime_ms or self.latest.get("lifetime_ms"),
            }
        elif type(event) is PlanUsage:
            key = f"{event.minutes} {event.name}"
            if key in self.plan or len(self.plan) < _MOST_PLAN_LIMITS:
                self.plan[key] = list(event)
        elif not tracker.measured:
            self.turns.measure(None)
        if self._limits and type(event) in (Request, Facts):
            window, trigger = self._limits
            if (
                tracker.facts is not facts
                or tracker.prefix != prefix
                or (trigger.doubt and tracker.survived != survived)
                or tracker.model_peak > window.tokens
                or tracker.survived > (trigger.tokens or window.tokens)
            ):
                self._limits = None
        return self.loops.feed(event)

    @property
    def limits(self) -> Limits:
        """Cached until the model changes, the run compacts, or a request disproves them."""
        if self._limits is None:
            seen = [*self.evidence.compactions, *self.lessons]
            self._limits = limits_of(
                self.run, self.tracker, self.evidence._replace(compactions=seen)
            )
        return self._limits

    def gauge(self, show: Callable[[str], str] = lambda text: "") -> Gauge:
        """A loop's names pass through `show`, which must redact them. By default they are empty."""
        episode = self.loops.current
        loop = describe_loop(episode, show) if episode else None
        gauge = gauge_of(self.tracker, self.limits, self.evidence.settings, loop)
        client = client_named(self.run.client)
        if not (client.tells_usage and gauge["measured"]):
            gauge["note"] = gauge["note"] or client.gauge_note
        if gap := self.tracker.facts.gap:
            from ctxwatch.core.gauge_words import GAP_NOTES  # no hook's run has one

            gauge["note"] = GAP_NOTES.get(gap, gauge["note"])
        if gauge["compacts_at"] and self.tracker.request_id and not self.run.parent_id:
            chance = chance_to_fit(gauge["tokens_left"], self._turn_sizes())
            gauge["next_turn_fits"] = round(chance, 3)
        return gauge

    def cache_clock(self, state: State, told: tuple[int, int] | None = None) -> CacheClock | None:
        """None where neither the client nor its usage gives the cache's lifetime.

        `told` is `StatusCall.cache`. Without it, what the status line last noted counts.
        """
        tracker, model = self.tracker, self.tracker.facts.model
        if not tracker.measured or not self.latest:
            return None
        if self.latest["model"] not in (None, model):
            return None  # each model has a cache of its own
        expires_at, lifetime_ms = told or self._noted_expiry(state) or self._shown_expiry()
        if not expires_at:
            return None
        steps = state.prompt_prices(model, self.latest["tier"]) if model else []
        return clock_of(tracker.expected, expires_at, lifetime_ms, steps)

    def _noted_expiry(self, state: State) -> tuple[int, int] | None:
        match state.note(self.run.id, "cache"):
            case {"used": self.tracker.base, "told": [int(expires_at), int(lifetime_ms)]}:
                return expires_at, lifetime_ms
        return None

    def _shown_expiry(self) -> tuple[int, int]:
        latest = self.latest
        # The lifetimes that writes show are Anthropic's.
        is_known = latest["lifetime_ms"] and "claude" in (latest["model"] or "").lower()
        if not (is_known and latest["is_cached"]) or self.tracker.unmetered:
            return 0, 0
        return latest["at"] + latest["lifetime_ms"], latest["lifetime_ms"]

    def skip_ahead(self) -> None:
        """Note that events were skipped, so that nothing is learned from across the gap."""
        self.tracker.skip_ahead()
        self.turns.skip_ahead()

    def _note_words(self, words: Item) -> None:
        self.names = self.names.after(words)
        if not words.inherited and not words.action:
            self.turns.add(words, self.tracker.expected if self.tracker.measured else None)

    def _turn_sizes(self) -> list[int]:
        """The user's latest turns with this client, in this run and others, each once."""
        sizes = dict(self.evidence.turns(self.run.client))
        sizes.pop(self.turns.began_at or 0, None)  # it may have gone on since it was noted
        sizes.update((at, size) for at, size in self.turns.finished())
        return [sizes[at] for at in sorted(sizes)[-KEPT_TURNS:]]

    def save(self) -> Json:
        return {
            "tracker": self.tracker.save(),
            "loops": self.loops.save(),
            "turns": dict(vars(self.turns)),
            "latest": dict(self.latest),
            "plan": dict(self.plan),
        }

"""What follows from new events: a run's checkpoint, its alerts, and what it teaches."""

from collections.abc import Mapping, Sequence

from ctxwatch.alerts.causes import AlertWatch, Cause
from ctxwatch.analysis.limits import Evidence, Limits
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients.self_reported import SELF_REPORTED
from ctxwatch.core.events import Compaction, Event
from ctxwatch.core.origin import own_origin
from ctxwatch.core.state import State
from ctxwatch.store import alerts
from ctxwatch.store.database import Database
from ctxwatch.store.runs import RunUpdate, StoredRun


class Analyser:
    """It serves one transaction: `analyse` each run of `by_run`, then `finish`."""

    def __init__(
        self, db: Database, state: State, evidence: Evidence, by_run: Mapping[str, Sequence[Event]]
    ) -> None:
        self._db, self._state, self._evidence = db, state, evidence
        self._own = own_origin(evidence.settings)
        self._turns: dict[str, list[list[int]]] = {}  # the user's own, by client
        # From the time of a compaction to its run's id, for the runs not yet analysed.
        self._to_learn = {
            event.at: run_id
            for run_id, events in by_run.items()
            for event in events
            if type(event) is Compaction
        }
        self._ignore_unlearned()

    def analyse(
        self, stored: StoredRun, events: Sequence[Event], recorded: Limits | None
    ) -> tuple[RunUpdate, list[Cause]]:
        """`recorded` is a copied run's limits, as they are known where it comes from."""
        evidence = self._evidence._replace(recorded=recorded) if recorded else self._evidence
        monitor = Monitor(stored.run, evidence, stored.checkpoint)
        watch = AlertWatch(monitor, stored.checkpoint.get("alerted"))
        causes, tracker = list(watch.feed(events)), monitor.tracker
        # Self-reported runs have no requests or rewinds, so that state stays out of the checkpoint.
        if stored.run.client in SELF_REPORTED:
            tracker.latest, tracker.rewind_points = [], {}
        checkpoint = {**monitor.save(), "alerted": watch.save()}
        if self._db.is_shared:  # other machines lack the client's settings, and its hooks' notes
            checkpoint["limits"] = monitor.limits
        self._learn_from(monitor, stored)
        update = RunUpdate(
            stored.key,
            stored.events + len(events),
            tracker.updated_at,
            tracker.startup_load,
            tracker.has_unfinished_output,
            checkpoint,
        )
        return update, causes

    def finish(self) -> None:
        for client, finished in self._turns.items():  # once for all runs, as it rewrites a file
            self._state.learn_turns(client, finished)

    def _learn_from(self, monitor: Monitor, stored: StoredRun) -> None:
        run = stored.run
        if monitor.lessons:  # before the commit: it is idempotent, and a crash must not lose it
            with self._db.writing(alerts.ORDER):
                self._state.learn(monitor.lessons)
        if run.id in self._to_learn.values():  # the next runs know what this one has taught
            self._to_learn = {at: other for at, other in self._to_learn.items() if other != run.id}
            self._evidence = self._evidence._replace(compactions=self._state.compactions())
            self._ignore_unlearned()
        finished = monitor.turns.finished()
        if finished and not run.parent_id and stored.origin == self._own:
            self._turns.setdefault(run.client, []).extend(finished)

    def _ignore_unlearned(self) -> None:
        """Compaction points are saved before the commit, so after a crash some come from these
        very events. A retry ignores those, to raise the alerts that a first try would.
        """
        earlier = [each for each in self._evidence.compactions if each.at not in self._to_learn]
        self._evidence = self._evidence._replace(compactions=earlier)

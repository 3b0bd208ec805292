"""The way into the store for every source of events.

One that saves something of its own with the events, such as a cursor, opens a transaction and calls
`write` inside it. One that must not wait for the store puts a `Buffer` in front.
"""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from ctxwatch.alerts.sender import wake_senders
from ctxwatch.analysis.limits import Consult
from ctxwatch.core.events import Event, Item, now
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.ingest.admission import Copy as Copy
from ctxwatch.ingest.admission import OvertakenError as OvertakenError
from ctxwatch.ingest.record import record, record_text
from ctxwatch.store import batch_ids, runs, spending, texts
from ctxwatch.store.database import Database
from ctxwatch.store.opening import place_of
from ctxwatch.store.runs import StoredRun

_BYTES_PER_EVENT = 600  # in memory, besides its text


class RunBatch(NamedTuple):
    """Events of one run. A batch with an id is idempotent: storing it again changes nothing."""

    run_id: str
    events: Sequence[Event]
    id: str | None = None

    @property
    def size(self) -> int:
        """About the bytes that it takes in memory."""
        texts = sum(event.size for event in self.events if type(event) is Item)
        return texts + len(self.events) * _BYTES_PER_EVENT


class Recorder:
    """For one thread at a time."""

    def __init__(
        self,
        connect: Callable[[], AbstractContextManager[Database]],
        settings: Callable[[], Settings],
        state: State,
    ) -> None:
        self._connect, self._settings, self._state = connect, settings, state
        self.consult: Consult = operator.call

    @classmethod
    def on(cls, db: Database, settings: Settings, state: State) -> "Recorder":
        """For a connection that the caller keeps open."""
        return cls(lambda: nullcontext(db), lambda: settings, state)

    def write(
        self,
        run_id: str,
        events: Iterable[Event],
        *,
        copy: Copy | None = None,
        sends_alerts: bool = True,
    ) -> None:
        """`write_all` for one run."""
        self.write_all([RunBatch(run_id, list(events))], copy=copy, sends_alerts=sends_alerts)

    def write_all(
        self,
        batches: Iterable[RunBatch],
        *,
        sources: Mapping[str, str] | None = None,
        copy: Copy | None = None,
        sends_alerts: bool = True,
    ) -> None:
        """Store batches now, under their runs' locks, in one transaction: the caller's, if open.

        `sources` gives the transcript of each run, by its id. Without `sends_alerts`, as for an
        import, alerts are only stored.
        """
        if not (filled := [batch for batch in batches if batch.events]):
            return
        settings = self._settings()
        with self._connect() as db, db.writing(*{batch.run_id for batch in filled}):
            new = _without_repeats(db, filled)
            events = ((batch.run_id, event) for batch in new for event in batch.events)
            has_alerts = record(
                db,
                settings,
                self._state,
                events,
                sources=sources,
                copy=copy,
                sends_alerts=sends_alerts,
                consult=self.consult,
            )
            batch_ids.add(db, [(batch.run_id, batch.id) for batch in new if batch.id], now())
        if has_alerts:
            wake_senders(place_of(settings))

    def revise(
        self,
        batches: Iterable[RunBatch],
        rewritten: Iterable[tuple[StoredRun, Sequence[str]]],
        retired: Iterable[StoredRun],
    ) -> None:
        """`write_all` for a source that can take back what it said. The caller holds the locks.

        A rewritten run loses its requests and the texts with these handles, which would outlast
        its new `Run`. A retired one is deleted.
        """
        with self._connect() as db:
            for stored, handles in rewritten:
                spending.clear(db, stored.key)
                texts.remove(db, stored, handles)
            self.write_all(batches)
            for stored in retired:  # last, so that its number in `runs.changed` is not used again
                runs.delete(db, stored)

    def write_text(self, events: Iterable[tuple[str, Event]], source: str | None = None) -> None:
        """Store the text of events, each with its run id, whose numbers are stored already."""
        with self._connect() as db:
            record_text(db, self._settings(), events, source)


def _without_repeats(db: Database, batches: list[RunBatch]) -> list[RunBatch]:
    seen, new = batch_ids.known(db, {batch.id for batch in batches if batch.id}), []
    for batch in batches:
        if (batch.run_id, batch.id) not in seen:
            new.append(batch)
        if batch.id:
            seen.add((batch.run_id, batch.id))
    return new

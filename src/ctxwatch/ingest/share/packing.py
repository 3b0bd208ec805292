"""Makes the next parcel of a run from the local store."""

from collections.abc import Iterator

from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.analysis.wordless import without_words
from ctxwatch.clients.self_reported import BUDGET
from ctxwatch.core.events import Event, Item, Run
from ctxwatch.ingest.share.permission import Permission
from ctxwatch.ingest.share.shares import Share
from ctxwatch.ingest.share.team import Parcel
from ctxwatch.store import budget_sessions, history, texts, visits
from ctxwatch.store.copies import Extent
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

DELIVERY_CHARS = 500_000  # roughly, so that most requests fit a proxy's usual 1 MB limit
_CHARS_PER_EVENT = 300


def size_of(parcel: Parcel) -> int:
    events = len(parcel.events) + len(parcel.texts) + 1
    return events * _CHARS_PER_EVENT + sum(len(item.text or "") for item in parcel.texts)


class Packer:
    def __init__(self, db: Database, share: Share) -> None:
        self._db, self._share = db, share
        self._inherited: dict[str, tuple[int, set[str]]] = {}  # by generation

    def parcel(self, stored: StoredRun, base: Extent | None, evidence: Evidence) -> Parcel:
        """The part of the run after `base`. Text is added only once all events are sent."""
        db, run = self._db, stored.run
        permission = Permission(self._share, stored, visits.of_run(db, stored.key))
        sent = base if base and base.generation == stored.generation else None
        start, last_text = (sent.events, sent.last_text) if sent else (0, 0)
        new = history.some_events(db, stored, start, DELIVERY_CHARS // _CHARS_PER_EVENT)
        events = [_allowed(event, permission) for event in (new if sent else [run, *new])]
        if permission.allows_names:
            events.append(stored.names.as_event())
        items, room = [], DELIVERY_CHARS - len(events) * _CHARS_PER_EVENT
        if self._share.text_since and start + len(new) >= stored.events:
            for last_text, item in self._texts_after(stored, last_text, permission):  # noqa: B007, B020
                items += [item] if item else []
                if item and (room := room - len(item.text or "") - _CHARS_PER_EVENT) <= 0:
                    break
        session = budget_sessions.get(db, run.session_id) if run.client == BUDGET else None
        return Parcel(
            run.id,
            base,
            stored.generation,
            events,
            items,
            last_text,
            stored.origin,
            stored.worktree,
            Monitor(run, evidence, stored.checkpoint).limits,
            session and session._replace(label=None),
        )

    def _texts_after(
        self, stored: StoredRun, key: int, permission: Permission
    ) -> Iterator[tuple[int, Item | None]]:
        """Yields whole items, not their stored parts: a secret could span two parts."""
        inherited = self._inherited_handles(stored)
        for text in texts.after(self._db, stored.key, key):
            is_wanted = not text.part and permission.allows(
                text.at, text.kind, text.handle in inherited
            )
            yield text.key, texts.item_of(self._db, stored, text) if is_wanted else None

    def _inherited_handles(self, stored: StoredRun) -> set[str]:
        seen, handles = self._inherited.get(stored.generation, (0, set()))
        new = history.events_after(self._db, stored, seen) if seen else None
        events = history.events_of(self._db, stored) if new is None else new
        handles.update(event.handle for event in events if type(event) is Item and event.inherited)
        self._inherited[stored.generation] = (stored.events, handles)
        return handles


def _allowed(event: Event, permission: Permission) -> Event:
    if type(event) is Item and permission.allows(event.at, event.kind, event.inherited):
        return event
    return event if type(event) is Run and permission.allows(event.at) else without_words(event)

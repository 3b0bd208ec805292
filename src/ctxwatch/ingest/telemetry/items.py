"""Finds the item that a stand-in stands for: in the batch, or in the runs already written."""

from collections.abc import Callable, Sequence
from functools import cached_property

from ctxwatch.core.events import Event, Item
from ctxwatch.formats.model_api.parts import Part
from ctxwatch.formats.otlp.content import Sighting, has_text
from ctxwatch.formats.otlp.window import digest_in, item_of
from ctxwatch.ingest.telemetry.groups import Group
from ctxwatch.store import history, runs, texts
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun


class Items:
    """For one group and one batch, before any of its runs is changed."""

    def __init__(self, db: Database, group: Group, sightings: Sequence[Sighting]) -> None:
        self._db, self._sightings, self._held = db, sightings, group.held
        self._run_ids = [written.run.id for written in group.written.values()]
        self._fresh = {key: part for each in sightings for key, part in each.texts.items()}

    def finder(
        self, action_of: Callable[[str], str], *, prefers_stored: bool
    ) -> Callable[[Part], Item | None]:
        """An item from the store comes without its text: see `with_text`."""

        def find(part: Part) -> Item | None:
            if not has_text(part):
                return item_of(part._replace(text=""), action_of(part.tool))
            digest = part.text
            if (prefers_stored or digest not in self._fresh) and digest in self._stored:
                return self._stored[digest][1]
            if digest in self._held:
                return self._held[digest]
            real = self._fresh.get(digest) or self._all_fresh.get(digest)
            return item_of(real, action_of(part.tool)) if real else None

        return find

    def with_text(self, item: Item) -> Item:
        """Text that was pruned or forgotten stays away."""
        digest = digest_in(item.record)
        if item.text is not None or not item.size or digest not in self._stored:
            return item
        stored, known = self._stored[digest]
        text = texts.text_of(self._db, stored, known.handle)
        if text is None and (real := self._fresh.get(digest)):
            text = item_of(real).text
        return item._replace(text=text)

    def events_of(self, run_id: str) -> list[Event]:
        return self._histories[run_id][1] if run_id in self._histories else []

    @cached_property
    def _histories(self) -> dict[str, tuple[StoredRun, list[Event]]]:
        found = runs.by_id(self._db, self._run_ids)
        return {key: (each, [*history.events_of(self._db, each)]) for key, each in found.items()}

    @cached_property
    def _stored(self) -> dict[str, tuple[StoredRun, Item]]:
        return {
            digest_in(event.record): (stored, event)
            for stored, events in self._histories.values()
            for event in events
            if type(event) is Item and not event.unsized
        }

    @cached_property
    def _all_fresh(self) -> dict[str, Part]:
        return {key: part for each in self._sightings for key, part in each.all_texts().items()}

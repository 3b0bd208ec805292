"""Which items of a self-filled session are in its window, and the events that change that.

A compression is a Removal, followed by the notes that stand in for what it hid. Undoing it removes
the notes and adds the originals again, as copies. So the events alone say all, and no text is lost.
"""

from collections.abc import Iterable

from ctxwatch.compat.context_manager.compress import Plan
from ctxwatch.core import events as ev
from ctxwatch.core.events import Event, Item, Removal, handle_of

MASKED = "masked"  # as an item's action
_COMPRESSION, _UNDO = "compression", "undo"  # as the first of a Removal's records


class SessionWindow:
    def __init__(self, run_id: str, events: Iterable[Event]) -> None:
        self._run_id = run_id
        self._live: dict[str, Item] = {}
        self._places: dict[str, int] = {}
        self._removals = 0
        # For each compression in force: how its notes' records start, and what it removed.
        self._compressions: list[tuple[str, list[Item]]] = []
        self.history: list[Item] = []  # every message, as it was added
        for event in events:
            if type(event) is Item:
                self._add(event)
            elif type(event) is Removal and event.records:
                self._remove(event.records)

    @property
    def items(self) -> list[Item]:
        """A summary first, as it stands for the oldest; a note in the place of what it hides."""
        return sorted(self._live.values(), key=lambda item: self._places.get(item.handle, -1))

    @property
    def can_undo(self) -> bool:
        return bool(self._compressions)

    def compression(self, plan: Plan, at: int) -> list[Event]:
        by_handle = {item.handle: item for item in self._live.values()}
        leaving = [by_handle[message.id] for message in plan.masked + plan.dropped]
        prefix = self._prefix(self._removals + 1)
        events: list[Event] = [_removal(_COMPRESSION, leaving, at)]
        for note in plan.masked:
            stand_in = _copy(by_handle[note.id], at)._replace(action=MASKED, label=note.text)
            events.append(stand_in._replace(record=prefix + note.id, media_tokens=note.tokens))
        if plan.summary_tokens:
            record = prefix + ev.SUMMARY
            summary = Item(
                handle_of(self._run_id, record, at), record, at, ev.SUMMARY, 0, plan.summary
            )
            events.append(summary._replace(media_tokens=plan.summary_tokens))
        return events

    def undoing(self, at: int) -> list[Event]:
        prefix, removed = self._compressions[-1]
        notes = [item for record, item in self._live.items() if record.startswith(prefix)]
        return [_removal(_UNDO, notes, at), *(_copy(item, at) for item in removed)]

    def _add(self, item: Item) -> None:
        self._live[item.record] = item
        if item.handle not in self._places and item.kind != ev.SUMMARY:
            self._places[item.handle] = len(self.history)
            self.history.append(item)

    def _remove(self, records: tuple[str, ...]) -> None:
        self._removals += 1
        removed = [self._live.pop(record) for record in records if record in self._live]
        if records[0] == _COMPRESSION:
            self._compressions.append((self._prefix(self._removals), removed))
        elif records[0] == _UNDO:
            del self._compressions[-1:]

    @staticmethod
    def _prefix(removal: int) -> str:
        return f"{_COMPRESSION} {removal}: "


def _removal(reason: str, items: list[Item], at: int) -> Removal:
    tokens = sum(item.media_tokens for item in items)
    return Removal(at, (reason, *(item.record for item in items)), tokens=tokens)


def _copy(item: Item, at: int) -> Item:
    return item._replace(at=at, text=None, inherited=True)

"""Any run as a session of messages: one that an agent filled itself, or a watched one."""

from collections.abc import Iterable
from functools import cached_property

from ctxwatch.actions.agent.own_run import run_by_id
from ctxwatch.clients.self_reported import MEMORY
from ctxwatch.compat.context_manager.compress import Compression
from ctxwatch.core import events as ev
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Event, Item, Removal, handle_of
from ctxwatch.core.filter import Filter
from ctxwatch.core.wording import Redact
from ctxwatch.ingest.catch_up import heads
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import stored_history
from ctxwatch.search.messages import ChatMessage
from ctxwatch.store import history, runs, texts
from ctxwatch.store.runs import StoredRun

MASKED = "masked"  # as an item's action
_COMPRESSION, _UNDO = "compression", "undo"  # as the first of a Removal's records


class SessionWindow:
    """Which items of a self-filled session are in its window, and the events that change that.

    A compression is a Removal, followed by the notes that stand in for what it hid. Undoing it
    removes the notes and adds the originals again, as copies. So the events alone say all, and no
    text is lost.
    """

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

    def compression(self, plan: Compression, at: int) -> list[Event]:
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


class Session:
    def __init__(self, workspace: Workspace, stored: StoredRun) -> None:
        self.workspace = workspace
        self.stored = stored
        self.id = stored.run.id
        self.is_self_filled = stored.run.client == MEMORY
        # Messages that an agent stored itself are returned unredacted.
        self.redact: Redact = str if self.is_self_filled else workspace.redact

    @cached_property
    def window(self) -> SessionWindow:
        return SessionWindow(self.id, history.events_of(self.workspace.db, self.stored))

    @cached_property
    def live_items(self) -> list[tuple[Item, int]]:
        """What is in the window now, with its tokens."""
        if self.is_self_filled:
            return [(item, item.media_tokens) for item in self.window.items]
        ledger = stored_history(self.workspace, self.id).replay.ledger
        entries = ledger.contents() + ledger.unsent()
        return [(e.item, n) for e, n in entries if e.item and e.kind not in ev.PREAMBLE]

    def messages(self) -> list[ChatMessage]:
        """Those in the window now. Their text is not yet redacted."""
        return [self._message(item, tokens) for item, tokens in self.live_items]

    def all_messages(self) -> list[ChatMessage]:
        """Those that were compressed or compacted away too."""
        items = (item for item in self.window.history if item.kind not in ev.PREAMBLE)
        return [self._message(item, item.media_tokens) for item in items]

    def message(self, message_id: str) -> ChatMessage:
        items = [*self.window.history, *self.window.items]
        if item := next((each for each in items if each.handle == message_id), None):
            text = texts.text_of(self.workspace.db, self.stored, message_id) or ""
            return self._message(item, item.media_tokens, text)
        raise NotFoundError(f"unknown message {message_id[:80]!r} in session {self.id!r}")

    def fullness(self) -> tuple[int, int | None]:
        """Its tokens, and its limit unless that is a self-filled session's and was never given."""
        monitor = self.workspace.monitor_of(self.stored)
        is_unknown = self.is_self_filled and monitor.limits.is_guess
        return monitor.tracker.expected, None if is_unknown else monitor.limits.limit

    @cached_property
    def pins(self) -> list[str]:
        return [pin.text for pin in self.workspace.state.pins(self.id)]

    def pinned(self) -> list[ChatMessage]:
        """A pin is the id of a message, or else a note."""
        db, messages = self.workspace.db, []
        for pin in self.pins:
            if found := texts.stored_item(db, self.stored, pin):
                messages.append(ChatMessage(pin, found.kind, found.text or ""))
            elif all(item.handle != pin for item in self.window.history):  # else it was pruned
                messages.append(ChatMessage("", ev.INSTRUCTIONS, pin))
        return messages

    @cached_property
    def _texts(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for text in texts.after(self.workspace.db, self.stored.key):
            found[text.handle] = found.get(text.handle, "") + text.body
        return found

    def _message(self, item: Item, tokens: int, text: str | None = None) -> ChatMessage:
        if is_masked := item.action == MASKED:
            text = item.label
        elif text is None:
            text = self._texts.get(item.handle, "")
        is_pinned = item.handle in self.pins or text in self.pins
        about = (item.call_id, item.failed, is_pinned, is_masked)
        return ChatMessage(item.handle, item.kind, text, tokens, *about)


def open_session(workspace: Workspace, session_id: str) -> Session:
    return Session(workspace, run_by_id(workspace, session_id))


def session_ids(workspace: Workspace, with_watched: bool, project: str | None) -> list[str]:
    """The self-filled sessions, oldest first; then those that are watched in a project."""
    own = sorted(runs.newest(workspace.db, Filter(client=MEMORY), None), key=lambda each: each.key)
    ids = [stored.run.id for stored in own]
    if with_watched:
        files = (head for head in heads(workspace) if project in (None, head.project))
        ids += (h.run.id for h in files if not workspace.state.is_forgotten(h.run.session_id))
    return list(dict.fromkeys(ids))

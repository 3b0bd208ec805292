"""Any run as a session of messages: one that an agent filled itself, or a watched one."""

from functools import cached_property

from ctxwatch.actions.agent.own_run import run_by_id
from ctxwatch.clients.self_reported import MEMORY
from ctxwatch.compat.context_manager.window import MASKED, SessionWindow
from ctxwatch.core import events as ev
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Item
from ctxwatch.core.filter import Filter
from ctxwatch.core.wording import Redact
from ctxwatch.ingest.catch_up import heads
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import stored_history
from ctxwatch.search.messages import Message
from ctxwatch.store import history, runs, texts
from ctxwatch.store.runs import StoredRun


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

    def messages(self) -> list[Message]:
        """Those in the window now. Their text is not yet redacted."""
        return [self._message(item, tokens) for item, tokens in self.live_items]

    def all_messages(self) -> list[Message]:
        """Those that were compressed or compacted away too."""
        items = (item for item in self.window.history if item.kind not in ev.PREAMBLE)
        return [self._message(item, item.media_tokens) for item in items]

    def message(self, message_id: str) -> Message:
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

    def pinned(self) -> list[Message]:
        """A pin is the id of a message, or else a note."""
        db, messages = self.workspace.db, []
        for pin in self.pins:
            if found := texts.stored_item(db, self.stored, pin):
                messages.append(Message(pin, found.kind, found.text or ""))
            elif all(item.handle != pin for item in self.window.history):  # else it was pruned
                messages.append(Message("", ev.INSTRUCTIONS, pin))
        return messages

    @cached_property
    def _texts(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for text in texts.after(self.workspace.db, self.stored.key):
            found[text.handle] = found.get(text.handle, "") + text.body
        return found

    def _message(self, item: Item, tokens: int, text: str | None = None) -> Message:
        if is_masked := item.action == MASKED:
            text = item.label
        elif text is None:
            text = self._texts.get(item.handle, "")
        is_pinned = item.handle in self.pins or text in self.pins
        about = (item.call_id, item.failed, is_pinned, is_masked)
        return Message(item.handle, item.kind, text, tokens, *about)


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

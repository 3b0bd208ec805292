"""Snapshots of any watched run: once, or whenever something happens in it."""

import os
from collections.abc import Callable, Iterator
from itertools import islice

from ctxwatch.analysis.ledger import Ledger, totals_of
from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.compat.praisonai.snapshots.assemble import snapshot_of
from ctxwatch.compat.praisonai.snapshots.formats import document_of
from ctxwatch.compat.praisonai.snapshots.models import (
    ContextLedger,
    ContextSegment,
    Frequency,
    budget_for,
)
from ctxwatch.core import events as ev
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Compaction, Event, Item, Json, Removal, Request, Rewind, Run
from ctxwatch.core.wording import iso_time
from ctxwatch.formats.model_api.parts import decoded_arguments
from ctxwatch.ingest.importer import Importer
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import find_run, history_in_file, is_path
from ctxwatch.sources.opening import open_source
from ctxwatch.store import history, runs, texts

_SEGMENTS = {
    ev.SYSTEM_PROMPT: ContextSegment.SYSTEM_PROMPT,
    ev.STARTUP: ContextSegment.SYSTEM_PROMPT,
    ev.TOOL_DEFINITIONS: ContextSegment.TOOLS_SCHEMA,
    ev.INSTRUCTIONS: ContextSegment.RULES,
    ev.TOOL_RESULTS: ContextSegment.TOOL_OUTPUTS,
    ev.UNATTRIBUTED: ContextSegment.BUFFER,
}
_ROLES = {
    ev.SYSTEM_PROMPT: "system",
    ev.INSTRUCTIONS: "system",
    ev.USER: "user",
    ev.SUMMARY: "user",
}
# A summary arrives after what its compaction kept, but lies before it.
_PLACES = {ev.SYSTEM_PROMPT: 0, ev.SUMMARY: 1}
_NO_TEXT = "[no text stored]"


class _InFile:
    def __init__(self, workspace: Workspace, path: str) -> None:
        self.run = history_in_file(workspace, path).replay.monitor.run
        self.evidence = workspace.evidence
        self._path = os.path.abspath(os.path.expanduser(path))
        self._cursor: Json | None = None
        self._stamp = self._fingerprint = ""

    def news(self) -> Iterator[Event]:
        with open_source(self._path, self._cursor) as source:
            before, self._stamp = self._stamp, source.stamp()
            if before == self._stamp:
                return
            if not source.continues(before, self._fingerprint):
                source.restart()
            yield from (event for run_id, event in source.events() if run_id == self.run.id)
            self._cursor, self._fingerprint = source.cursor, source.fingerprint()

    def with_text(self, item: Item) -> Item:
        return item


class _InStore:
    def __init__(self, workspace: Workspace, name: str | None) -> None:
        self._workspace = workspace
        self._stored = find_run(workspace, name)
        self.run = self._stored.run
        self._seen = 0

    def evidence(self) -> Evidence:
        return self._workspace.evidence_for(self._stored)

    def news(self) -> Iterator[Event]:
        workspace, db = self._workspace, self._workspace.db
        if source := self._stored.source:
            importer = Importer(db, workspace.settings, workspace.state)
            while importer.read_batch(source, with_text=True):
                pass
            workspace.catch_up_text(source)
        with db.reading():
            stored = runs.get(db, self.run.id)
            if stored is None:
                raise NotFoundError(f"the run {self.run.id!r} is no longer in the store")
            if stored.events == self._seen:
                return
            start = self._seen if stored.events > self._seen else 0
            events = list(islice(history.events_of(db, stored), start, None))
        self._stored, self._seen = stored, stored.events
        yield from events if start else [self.run, *events]

    def with_text(self, item: Item) -> Item:
        return item._replace(text=texts.text_of(self._workspace.db, self._stored, item.handle))


class RunSnapshots:
    """A run's snapshot depends on its events alone, its time included, so it can be diffed."""

    def __init__(
        self, workspace: Workspace, name: str | None, catch_up: Callable[[], object], redact: bool
    ) -> None:
        self._redact = redact
        self._source: _InFile | _InStore
        if name and is_path(name):
            self._source = _InFile(workspace, name)
        else:
            catch_up()
            self._source = _InStore(workspace, name)
        self._begin()
        for event in self._source.news():
            self._feed(event)

    def current(self) -> Json:
        run, tracker, gauge = self._source.run, self._monitor.tracker, self._monitor.gauge()
        items = list(map(self._source.with_text, self._held.items))
        messages = as_messages(items)
        ledger = ContextLedger(
            turn_count=sum(item.kind == ev.USER for item in items),
            message_count=len(messages),
            tool_call_count=sum(item.kind == ev.TOOL_INPUTS for item in items),
        )
        for component, tokens in totals_of(self._ledger.contents()).items():
            ledger.add_segment(_SEGMENTS.get(component, ContextSegment.HISTORY), tokens)
        # A client that compacts keeps the rest of the window to itself.
        reserve = gauge["window"] - gauge["compacts_at"] if gauge["compacts_at"] else None
        tools = [item for item in items if item.kind == ev.TOOL_DEFINITIONS]
        snapshot = snapshot_of(
            ledger,
            budget_for(gauge["window"], reserve),
            messages,
            [decoded_arguments(item.text or item.tool) for item in tools],
            timestamp=iso_time(tracker.updated_at),
            session_id=run.id,
            agent_name=run.label or run.client,
            model_name=tracker.facts.model or tracker.facts.requested_model or "",
            measured=gauge["measured"],
        )
        return document_of(snapshot, self._redact, run.cwd)

    def news(self, frequency: Frequency) -> Iterator[Json]:
        """A snapshot for each trigger among the events since the last look."""
        for event in self._source.news():
            if type(event) is Run:  # read anew from its start
                self._begin()
            if self._is_loss(event) and frequency != "manual":
                yield self.current()
            was_full, request_id = self._is_full(), self._monitor.tracker.request_id
            self._feed(event)
            if frequency == "overflow":
                is_due = self._is_full() and not was_full
            elif frequency == "tool_call":
                is_due = type(event) is Item and bool(event.call_id) and not event.inherited
            else:
                is_request = type(event) is Request and event.id != request_id
                is_due = frequency == "turn" and (is_request or _is_reply(event))
            if is_due:
                yield self.current()

    def _begin(self) -> None:
        self._monitor = Monitor(self._source.run, self._source.evidence())
        self._ledger, self._held = (
            Ledger(self._monitor.tracker, self._monitor.run.client),
            HeldItems(),
        )

    def _feed(self, event: Event) -> None:
        if type(event) is Item:
            self._ledger.add(event)
        self._ledger.feed(event)
        self._monitor.feed(event)
        self._held.feed(event)

    def _is_loss(self, event: Event) -> bool:
        if type(event) is Removal:
            return any(i.kind == ev.USER and i.record in event.records for i in self._held.items)
        return type(event) is Compaction and not event.inherited

    def _is_full(self) -> bool:
        limits = self._monitor.limits
        usable = limits.trigger.tokens or budget_for(limits.window.tokens).usable
        return self._monitor.tracker.used >= usable


def _is_reply(event: Event) -> bool:
    return type(event) is Item and event.kind == ev.ASSISTANT and not event.inherited


class HeldItems:
    """The items in a run's window."""

    def __init__(self) -> None:
        self.items: list[Item] = []

    def feed(self, event: Event) -> None:
        if type(event) is Item:
            self.items.append(event)
        elif type(event) is Compaction:
            kept = set(event.kept_records)
            self._keep(lambda item: item.kind in ev.PREAMBLE or item.record in kept)
        elif type(event) is Removal:
            records, calls = set(event.records), set(event.results_of)
            self._keep(lambda item: item.record not in records)
            self._keep(lambda item: item.kind != ev.TOOL_RESULTS or item.call_id not in calls)
        elif type(event) is Rewind:
            places = (i for i, item in enumerate(self.items) if item.record == event.record)
            start = next(places, len(self.items))
            self.items[start:] = [item for item in self.items[start:] if item.kind in ev.PREAMBLE]

    def _keep(self, stays: Callable[[Item], bool]) -> None:
        self.items = list(filter(stays, self.items))


def as_messages(items: list[Item]) -> list[Json]:
    """In the dialect of Chat Completions, whatever the client's own is. Without definitions."""
    messages: list[Json] = []
    for item in sorted(items, key=lambda item: _PLACES.get(item.kind, 2)):
        text = item.text or (_NO_TEXT if item.size else "[image]" if item.media_tokens else "")
        if item.kind == ev.TOOL_RESULTS:
            messages.append({"role": "tool", "tool_call_id": item.call_id, "content": text})
        elif item.kind in _ROLES:
            messages.append({"role": _ROLES[item.kind], "content": text})
        elif item.kind in ev.MODEL_OUTPUT:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            _add_output(messages[-1], item, text)
    return messages


def _add_output(message: Json, item: Item, text: str) -> None:
    if item.kind == ev.TOOL_INPUTS:
        function = {"name": item.tool, "arguments": text}
        call = {"id": item.call_id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    elif text:
        key = "reasoning_content" if item.kind == ev.THINKING else "content"
        message[key] = f"{message[key]}\n{text}" if message.get(key) else text

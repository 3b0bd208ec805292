"""What one run shows of MCP tools: their definitions, how they were loaded, and their calls."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from ctxwatch.analysis.scale import Scale
from ctxwatch.clients import client_named
from ctxwatch.clients.base import McpIdentity
from ctxwatch.clients.proxy import PROXY, split_name
from ctxwatch.core import events as ev
from ctxwatch.core.events import Event, Item
from ctxwatch.ingest.proxied import definitions_in
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.sources.opening import open_source
from ctxwatch.store import history, sources, texts
from ctxwatch.store.runs import StoredRun

AT_ONCE, ON_DEMAND = "at_once", "on_demand"
_NO_LONGER = "no longer available"

ToolKey = tuple[str, str]  # server and tool


@dataclass
class ToolFacts:
    definition_tokens: int | None = None
    loading: str | None = None  # where the run shows it
    name_tokens: int = 0  # what stands in the window for a tool that is not loaded
    is_offered: bool = False
    calls: Counter[str] = field(default_factory=Counter)  # by label
    failed_calls: int = 0
    result_tokens: list[int] = field(default_factory=list)
    saved_tokens: int = 0


class Survey:
    """`is_latest` says that the run stands for its client's present set-up."""

    def __init__(
        self, workspace: Workspace, stored: StoredRun, since: int, is_latest: bool
    ) -> None:
        self.tools: dict[ToolKey, ToolFacts] = {}
        self._workspace, self._stored, self._since = workspace, stored, since
        self._in_source = _items_in_source(workspace, stored.source)
        monitor = workspace.monitor_of(stored)
        self._scale: Scale = monitor.tracker.scale
        events = list(history.events_of(workspace.db, stored))
        self._read_calls(events)
        if stored.run.client == PROXY:
            self._read_listed(events, is_latest)
        else:
            self._read_sent(events, is_latest)

    def _facts(self, tool: str) -> ToolFacts | None:
        key = split_name(tool) if tool.startswith("mcp_") else None
        return self.tools.setdefault(key, ToolFacts()) if key else None

    def _read_calls(self, events: list[Event]) -> None:
        open_calls: dict[str, ToolFacts] = {}
        withheld = 0  # by a proxy, of the result that comes next
        for event in events:
            if type(event) is not Item:
                continue
            if event.inherited:
                withheld = self._scale.of(event) if self._stored.run.client == PROXY else 0
                continue
            tokens_withheld, withheld = withheld, 0
            if event.at < self._since:
                continue
            if event.kind == ev.TOOL_INPUTS and (facts := self._facts(event.tool)):
                facts.calls[event.label] += 1
                open_calls[event.call_id] = facts
            elif event.kind == ev.TOOL_RESULTS and (facts := open_calls.pop(event.call_id, None)):
                tokens = self._scale.of(event)
                facts.result_tokens.append(tokens)
                facts.failed_calls += event.failed
                facts.saved_tokens += max(0, tokens_withheld - tokens)
            for inner in event.inner_calls:
                if facts := self._facts(inner.tool):
                    facts.calls[inner.label] += 1
                    facts.failed_calls += inner.failed
                    facts.result_tokens.append(self._scale.estimate(min(inner.size, event.size), 0))

    def _read_listed(self, events: list[Event], is_latest: bool) -> None:
        """What a server offered, as a proxy saw it."""
        for tool, item in definitions_in(events).items():
            if facts := self._facts(tool):
                facts.definition_tokens = self._scale.of(item)
                facts.name_tokens = self._scale.estimate(len(tool) + 1, 0)
                facts.is_offered = is_latest

    def _read_sent(self, events: list[Event], is_latest: bool) -> None:
        """What a client sent to its model, as its transcript has it."""
        items = [event for event in events if type(event) is Item]
        mcp = client_named(self._stored.run.client).mcp or McpIdentity("")
        searches = {item.call_id for item in items if item.tool and item.tool == mcp.tool_loader}
        has_searched = False
        for item in items:
            has_searched |= item.kind == ev.TOOL_RESULTS and item.call_id in searches
            if item.kind == ev.TOOL_DEFINITIONS and (facts := self._facts(item.tool)):
                if not item.unsized:
                    facts.definition_tokens = self._scale.of(item)
                facts.loading = facts.loading or (ON_DEMAND if has_searched else AT_ONCE)
                facts.is_offered = is_latest
            elif is_latest and item.label and item.label == mcp.deferred_list:
                self._read_deferred(self._text(item) or "")

    def _read_deferred(self, text: str) -> None:
        is_offered = True
        for line in text.splitlines():
            is_offered = is_offered and _NO_LONGER not in line
            if re.fullmatch(r"mcp__\S+", line) and (facts := self._facts(line)):
                facts.loading, facts.is_offered = ON_DEMAND, is_offered
                facts.name_tokens = self._scale.estimate(len(line) + 1, 0)

    def _text(self, item: Item) -> str | None:
        """From the store, or else from the transcript. Ask for items in their order."""
        text = texts.text_of(self._workspace.db, self._stored, item.handle)
        if text is not None:
            return text
        return next((each.text for each in self._in_source if each.handle == item.handle), None)


def _items_in_source(workspace: Workspace, key: str | None) -> Iterator[Item]:
    """Of a transcript whose text is not all imported yet. It is read only as far as is asked."""
    read = sources.progress_of(workspace.db, key) if key else None
    if key and read and read.text_bytes < read.read_bytes:
        with suppress(OSError), open_source(key) as source:
            yield from (event for _, event in source.events() if type(event) is Item)


def saved_tokens(workspace: Workspace, stored: StoredRun) -> int:
    """What a proxy saved by shortening results."""
    if stored.run.client != PROXY:
        return 0
    survey = Survey(workspace, stored, since=0, is_latest=False)
    return sum(facts.saved_tokens for facts in survey.tools.values())

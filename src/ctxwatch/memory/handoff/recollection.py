"""What a run has been told and has done, over all its stretches."""

import re
from array import array
from contextlib import suppress
from typing import Any

from ctxwatch import events as ev
from ctxwatch.analysis.losses import error_line
from ctxwatch.clients.todos import keeps_todos
from ctxwatch.events import Compaction, Event, InnerCall, Item, Rewind, Run
from ctxwatch.memory.handoff.work import Work

# Gemini CLI logs the files that a prompt names as further parts of that prompt.
_ATTACHED_FILES = "--- Content from referenced files ---"
_FROM_THE_PARENT = "message from another agent"
# A call that the user refused or broke off is no error of the work.
_REFUSED = r"(?i)user doesn't want|interrupted by user|rejected by|aborted by user|cancell?ed"

_Row = tuple[Any, ...]


class Recollection:
    """Fed a run's events. It keeps no text but prompts, to-dos and the lines of errors."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.summary = ""  # the latest one, with the prompts that the client kept beside it
        # A prompt, or a call and its result. A rewind may take back any number of them.
        self._log: list[tuple[_Row, ...]] = []
        self._calls: dict[str, Item] = {}
        # For each item, the hash of its record and the length of the log before it.
        self._records, self._starts = array("q"), array("I")
        self._record_with_files = ""

    def feed(self, event: Event) -> None:
        if type(event) is Item:
            self._add(event)
        elif type(event) is Compaction:
            self.summary = ""
        elif type(event) is Rewind:
            with suppress(ValueError):  # it is from before the transcript's start
                place = self._records.index(hash(event.record))
                del self._log[self._starts[place] :]
                del self._records[place:], self._starts[place:]

    def work(self) -> Work:
        work = Work()
        for rows in self._log:
            if len(rows) == 1:
                work.add_prompt(_item(rows[0]))
            else:
                work.add_call(*map(_item, rows))
        return work

    def _add(self, item: Item) -> None:
        kind, text = item.kind, item.text or ""
        self._records.append(hash(item.record))
        self._starts.append(len(self._log))
        if kind == ev.TOOL_INPUTS:
            self._calls[item.call_id] = item if keeps_todos(item) else item._replace(text=None)
        elif kind == ev.TOOL_RESULTS:
            if call := self._calls.pop(item.call_id, None):
                kept = text[:200] if call.text else None
                if item.failed:
                    is_refused = re.search(_REFUSED, text[:200])
                    line = error_line(text.partition("<hook_context>")[0])
                    kept = None if is_refused else line or "no output"
                self._log.append((_row(call, call.text), _row(item, kept)))
        elif kind == ev.SUMMARY:
            self.summary += text
        elif kind == ev.USER or (self.run.parent_id and item.label == _FROM_THE_PARENT):
            if item.media_tokens or item.record == self._record_with_files:
                return
            text, files, _ = text.partition(_ATTACHED_FILES)
            if files:
                self._record_with_files = item.record
            if text.strip():
                self._log.append((_row(item, text),))
                if item.inherited:
                    self.summary += "\n" + text


def _row(item: Item, text: str | None) -> _Row:
    """What `Work` needs of an item, in plain tuples."""
    inner = tuple(map(tuple, item.inner_calls))
    return item.handle, text, item.label, item.tool, item.action, item.failed, item.inherited, inner


def _item(row: _Row) -> Item:
    handle, text, label, tool, action, failed, inherited, inner = row
    inner_calls = tuple(map(InnerCall._make, inner))
    about = {"tool": tool, "action": action, "failed": failed, "inherited": inherited}
    return Item(handle, "", 0, "", 0, text, label, inner_calls=inner_calls, **about)

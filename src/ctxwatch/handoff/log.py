"""What was said and done in a run, in order, across all its compactions."""

import re
from typing import NamedTuple

from ctxwatch.clients import agent_named
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Event, InnerCall, Item, Naming, Rewind, Run
from ctxwatch.formats.reader import Reader

SUBAGENT = "subagent"
# Calls further back than this keep no output, which bounds memory on a long run.
RECENT_STEPS = 1_000

_MESSAGE_END_CHARS = 20_000  # kept of each end; a note quotes far less
_OUTPUT_END_CHARS = 5_000
_COMPARED_CHARS = 200
_BLANK = Item("", "", 0, "", 0)


class Message(NamedTuple):
    speaker: str  # USER, ASSISTANT, SUBAGENT, or SUMMARY for what came before the transcript
    text: str
    handle: str
    action: str = ""  # how the user's words came, as in `events`
    subject: str = ""  # the question that they answer, or the call that they refuse


class ToolStep(NamedTuple):
    """A tool call with its result. The call has text only if it keeps the to-do list."""

    call: Item
    result: Item

    @property
    def calls(self) -> tuple[InnerCall, ...]:
        """The real calls: several, where the model ran a script."""
        call, result = self
        whole = InnerCall("", call.tool, call.label, call.action, failed=result.failed)
        return result.inner_calls or (whole,)


class RunLog:
    """Fed a run's events."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.cwd = run.cwd  # where it was last resumed
        self.entries: list[Message | ToolStep] = []
        self.summary = ""  # the latest one, with the messages that the client kept beside it
        agent = agent_named(run.client)
        self._report_in = (agent.reader_type() if agent else Reader).report_in
        self.todo_tool = agent.todos if agent else None
        self._open_calls: dict[str, Item] = {}
        self._starts: dict[str, int] = {}  # by record: how many entries came before it
        self._latest_call: tuple[Item | None, int] = (None, 0)
        self._seen: dict[int, int] = {}  # by content: how many entries came before it
        self._proposal: Message | None = None

    def feed(self, event: Event) -> None:
        if type(event) is Item:
            self._starts.setdefault(event.record, len(self.entries))
            self._add(event)
        elif type(event) is Naming:
            self.cwd = event.cwd or self.cwd
        elif type(event) is Compaction:
            self.summary = ""
        elif type(event) is Rewind and event.record in self._starts:
            del self.entries[self._starts[event.record] :]
            while self._starts.popitem()[0] != event.record:
                pass
            # What was taken back is new again, should the user return to its branch.
            while self._seen and next(reversed(self._seen.values())) >= len(self.entries):
                self._seen.popitem()

    @property
    def unanswered_call(self) -> Item | None:
        """The latest call, if nothing has followed it."""
        call, position = self._latest_call
        is_open = call and call.call_id in self._open_calls and position == len(self.entries)
        return call if is_open else None

    def relative(self, text: str) -> str:
        """The text, with paths inside the run's folder made relative."""
        folder = (self.run.cwd or "").rstrip("/\\")
        is_telling = len(folder) > 5  # "/app" is also found within other paths
        return text.replace(f"{folder}/", "").replace(f"{folder}\\", "") if is_telling else text

    def _add(self, item: Item) -> None:
        kind, text = item.kind, item.text or ""
        if kind == ev.TOOL_INPUTS:
            keeps_todos = self.todo_tool and self.todo_tool.is_used_by(item)
            self._open_calls[item.call_id] = item if keeps_todos else item._replace(text=None)
            self._latest_call = (self._open_calls[item.call_id], len(self.entries))
            if item.action == ev.PLAN:
                self._proposal = Message(ev.USER, item.label, item.handle, ev.PLAN)
        elif kind == ev.TOOL_RESULTS:
            call = self._open_calls.pop(item.call_id, None)
            if call and not self._is_copy(item, item.call_id):
                self._add_step(call, item, text)
        elif kind == ev.SUMMARY:
            self.summary += text
            if not self.entries:
                self._add_message(ev.SUMMARY, item, text)
        elif kind == ev.INSTRUCTIONS and item.action == ev.DELEGATE:
            # To a subagent, such a message is from its parent, which stands in for the user.
            speaker = ev.USER if self.run.parent_id else SUBAGENT
            self._add_message(speaker, item._replace(action=""), self._report_in(text))
        elif kind in (ev.USER, ev.ASSISTANT) and not item.media_tokens:
            self._add_message(kind, item, text)

    def _add_step(self, call: Item, result: Item, output: str) -> None:
        actions = {each.action for each in result.inner_calls or (call,)}
        is_command = ev.COMMAND in actions or ev.POLL in actions
        is_needed = is_command or result.failed or call.text
        kept = clip(output, _OUTPUT_END_CHARS) if is_needed else None
        self.entries.append(ToolStep(call, result._replace(text=kept)))
        if len(self.entries) > RECENT_STEPS:
            old = self.entries[-RECENT_STEPS - 1]
            if type(old) is ToolStep and not old.call.text:
                self.entries[-RECENT_STEPS - 1] = _in_brief(old)
        if call.action == ev.DELEGATE and not result.failed:
            self._add_message(SUBAGENT, result._replace(action=""), self._report_in(output))

    def _add_message(self, speaker: str, item: Item, text: str) -> None:
        text = clip(text, _MESSAGE_END_CHARS).strip()
        if self.summary and item.inherited:
            self.summary += "\n" + text
        if self._is_copy(item, text[:_COMPARED_CHARS]):
            return
        message = Message(speaker, text, item.handle, item.action, item.label)
        last = self.entries[-1] if self.entries else None
        if item.action == ev.APPROVAL:
            message = self._proposal or message
        elif item.action == ev.PLAN and speaker == ev.ASSISTANT:
            self._proposal = message._replace(speaker=ev.USER)
        elif item.action in (ev.ANSWER, ev.REFUSAL) and not item.label and type(last) is ToolStep:
            tool = f"{last.call.tool} " if item.action == ev.REFUSAL else ""
            message = message._replace(subject=tool + last.call.label)
        if message.text:
            self.entries.append(message)

    def _is_copy(self, item: Item, content: str) -> bool:
        """Whether it is a known item that a compaction kept, and so logged a second time."""
        key = hash((item.kind, content))
        is_known = key in self._seen
        self._seen.setdefault(key, len(self.entries))
        return is_known and item.inherited


def _in_brief(step: ToolStep) -> ToolStep:
    """Only what was done, and how it ended. A long run has tens of thousands of old steps."""
    call, result = step
    made = _BLANK._replace(tool=call.tool, label=call.label, action=call.action)
    if result.failed or result.action or result.inner_calls:
        return ToolStep(made, result._replace(text=None))
    return ToolStep(made, _BLANK)


def clip(text: str, end_chars: int) -> str:
    """The text's two ends, cut between words, since half a secret would escape redaction."""
    if len(text) <= 2 * end_chars:
        return text
    head = re.sub(r"^[!-~]*", "", text[end_chars::-1])[::-1]
    return f"{head}\n…\n{re.sub(r'^[!-~]*', '', text[-end_chars:])}"

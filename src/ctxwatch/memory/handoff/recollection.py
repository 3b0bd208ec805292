"""What a run has been told and has done, over all its stretches."""

import re
from typing import NamedTuple

from ctxwatch import events as ev
from ctxwatch.analysis.losses import error_line
from ctxwatch.clients.todos import TodoList, keeps_todos
from ctxwatch.events import Compaction, Event, InnerCall, Item, Rewind, Run

# Gemini CLI logs the files that a prompt names as further parts of that prompt.
_ATTACHED_FILES = "--- Content from referenced files ---"
_FROM_THE_PARENT = "message from another agent"
# A call that the user refused or broke off is no error of the work.
_REFUSED = r"(?i)user doesn't want|interrupted by user|rejected by|aborted by user|cancell?ed"
_LOOKS = r"(?:ls|cat|sed -n|nl|head|tail|rg|grep|find|echo|pwd|wc|which|sleep)(?: |$)"


class Deed(NamedTuple):
    """A command, a changed file or an error, as of the latest time that it came up."""

    text: str
    handle: str
    times: int = 1
    detail: str = ""


class Work(NamedTuple):
    """Each list has the latest last."""

    prompts: list[Item]
    todos: list[tuple[str, str, str]]
    commands: list[Deed]
    errors: list[Deed]
    files: list[Deed]


class Recollection:
    """Fed a run's events. It keeps no text but prompts, to-dos and the lines of errors."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.summary = ""  # the latest one, with the prompts that the client kept beside it
        self._log: list[tuple[Item, Item | None]] = []  # prompts, and results with their calls
        self._calls: dict[str, Item] = {}
        self._starts: dict[str, int] = {}  # by record, the length of the log before it
        self._record_with_files = ""

    def feed(self, event: Event) -> None:
        if type(event) is Item:
            self._add(event)
        elif type(event) is Compaction:
            self.summary = ""
        elif type(event) is Rewind and event.record in self._starts:
            del self._log[self._starts[event.record] :]

    def work(self) -> Work:
        prompts: dict[str, Item] = {}
        todos = TodoList()
        commands: dict[str, Deed] = {}
        errors: dict[str, Deed] = {}
        files: dict[str, Deed] = {}
        failures_of: dict[str, list[str]] = {}  # errors, by the step at which they aimed
        for item, call in self._log:
            if call is None:
                # What a compaction keeps is logged again, and is no newer for that.
                if not (item.inherited and item.text in prompts):
                    prompts.pop(item.text or "", None)
                    prompts[item.text or ""] = item
                continue
            if call.text and not item.failed:
                todos.apply(call, item.text or "")
            whole = InnerCall("", call.tool, call.label, call.action, failed=item.failed)
            for made in item.inner_calls or (whole,):
                key = f"{made.tool} {made.label}"
                if made.failed:
                    is_a_look = made.action in (ev.READ, ev.SEARCH, ev.POLL)
                    if item.text and not is_a_look and not only_looks(made.label):
                        title = made.label if made.action == ev.COMMAND else key.strip()
                        _renew(errors, key, title, item.handle, item.text)
                        for step in _steps_of(title)[-1:]:
                            failures_of.setdefault(step, []).append(key)
                    continue
                errors.pop(key, None)
                if made.action == ev.COMMAND and made.label:
                    _renew(commands, made.label, made.label, call.handle)
                    for step in _steps_of(made.label) if errors else ():
                        for mended in failures_of.pop(step, ()):
                            errors.pop(mended, None)
                elif made.action == ev.EDIT:
                    for path in filter(None, made.label.split(", ")):
                        _renew(files, path, path, call.handle)
        deeds = (list(each.values()) for each in (commands, errors, files))
        return Work(list(prompts.values()), todos.open(), *deeds)

    def _add(self, item: Item) -> None:
        kind, text = item.kind, item.text or ""
        self._starts.setdefault(item.record, len(self._log))
        if kind == ev.TOOL_INPUTS:
            self._calls[item.call_id] = item if keeps_todos(item) else item._replace(text=None)
        elif kind == ev.TOOL_RESULTS:
            if call := self._calls.pop(item.call_id, None):
                kept = text[:200] if call.text else None
                if item.failed:
                    is_refused = re.search(_REFUSED, text[:200])
                    line = error_line(text.partition("<hook_context>")[0])
                    kept = None if is_refused else line or "no output"
                self._log.append((item._replace(text=kept), call))
        elif kind == ev.SUMMARY:
            self.summary += text
        elif kind == ev.USER or (self.run.parent_id and item.label == _FROM_THE_PARENT):
            if item.media_tokens or item.record == self._record_with_files:
                return
            text, files, _ = text.partition(_ATTACHED_FILES)
            if files:
                self._record_with_files = item.record
            if text.strip():
                self._log.append((item._replace(text=text), None))
                if item.inherited:
                    self.summary += "\n" + text


def only_looks(command: str) -> bool:
    return bool(re.match(_LOOKS, command))


def _steps_of(command: str) -> list[str]:
    """Those that surely worked if the whole did, each with the folder that it ran in."""
    command = command.replace(" 2>&1", "")
    if re.search(r"[;\n]|\|\|", command):
        return []
    folder, steps = "", []
    for step in map(str.strip, command.split("&&")):
        if step.startswith("cd "):
            folder += f"{step} && "
        else:
            steps.append(folder + step)
    return steps


def _renew(deeds: dict[str, Deed], key: str, text: str, handle: str, detail: str = "") -> None:
    before = deeds.pop(key, None)
    deeds[key] = Deed(text, handle, before.times + 1 if before else 1, detail)

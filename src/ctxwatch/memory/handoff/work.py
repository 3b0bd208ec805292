"""What stands of a run's work: its prompts, open to-dos, commands, errors and changed files."""

import re
from typing import NamedTuple

from ctxwatch import events as ev
from ctxwatch.clients.todos import TodoList
from ctxwatch.events import InnerCall, Item

MOST_DEEDS = 2_000  # of a kind, to choose from; a note has room for under a hundred
_LOOKS = r"(?:ls|cat|sed -n|nl|head|tail|rg|grep|find|echo|pwd|wc|which|sleep)(?: |$)"


class Deed(NamedTuple):
    """A command, a changed file or an error, as of the latest time that it came up."""

    text: str
    handle: str
    times: int = 1
    detail: str = ""


class Deeds:
    """Of one kind. Of too many, the oldest are merely counted, and repeated ones last of all."""

    def __init__(self) -> None:
        self._by_key: dict[str, Deed] = {}
        self.dropped = 0

    def __bool__(self) -> bool:
        return bool(self._by_key)

    def latest_last(self) -> list[Deed]:
        return list(self._by_key.values())

    def renew(self, key: str, text: str, handle: str, detail: str = "") -> None:
        by_key = self._by_key
        before = by_key.pop(key, None)
        by_key[key] = Deed(text, handle, before.times + 1 if before else 1, detail)
        if len(by_key) > MOST_DEEDS:
            older = sorted(list(by_key)[: MOST_DEEDS // 2], key=lambda key: by_key[key].times)
            for each in older[: MOST_DEEDS // 4]:
                del by_key[each]
                self.dropped += 1

    def discard(self, key: str) -> None:
        self._by_key.pop(key, None)


class Work:
    def __init__(self) -> None:
        self.prompts: dict[str, Item] = {}  # by their text, the latest last
        self.todos = TodoList()
        self.commands, self.errors, self.files = Deeds(), Deeds(), Deeds()
        self._failures_of: dict[str, set[str]] = {}  # errors, by the step at which they aimed

    def add_prompt(self, item: Item) -> None:
        # What a compaction keeps is logged again, and is no newer for that.
        if not (item.inherited and item.text in self.prompts):
            self.prompts.pop(item.text or "", None)
            self.prompts[item.text or ""] = item

    def add_call(self, call: Item, result: Item) -> None:
        """The text of a failed result is the line of its error."""
        if call.text and not result.failed:
            self.todos.apply(call, result.text or "")
        whole = InnerCall("", call.tool, call.label, call.action, failed=result.failed)
        for made in result.inner_calls or (whole,):
            key = f"{made.tool} {made.label}"
            if made.failed:
                self._add_failure(key, made, result)
                continue
            self.errors.discard(key)
            if made.action == ev.COMMAND and made.label:
                self.commands.renew(made.label, made.label, call.handle)
                for step in _steps_of(made.label) if self.errors else ():
                    for mended in self._failures_of.pop(step, ()):
                        self.errors.discard(mended)
            elif made.action == ev.EDIT:
                for path in filter(None, made.label.split(", ")):
                    self.files.renew(path, path, call.handle)

    def _add_failure(self, key: str, made: InnerCall, result: Item) -> None:
        is_a_look = made.action in (ev.READ, ev.SEARCH, ev.POLL)
        if result.text and not is_a_look and not only_looks(made.label):
            title = made.label if made.action == ev.COMMAND else key.strip()
            self.errors.renew(key, title, result.handle, result.text)
            for step in _steps_of(title)[-1:]:
                self._failures_of.setdefault(step, set()).add(key)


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

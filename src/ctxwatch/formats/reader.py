"""What all readers share: their resumable state, and turning content into items."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from ctxwatch.core import events as ev
from ctxwatch.core.events import Event, Facts, InnerCall, Item, Json, Removal, handle_of
from ctxwatch.core.names import naming_in
from ctxwatch.core.tokens import measure
from ctxwatch.formats import likeness
from ctxwatch.formats.values import compact_json, mappings, name, string, timestamp

_new_tuple = tuple.__new__  # takes half the time of a NamedTuple's own constructor
_MAX_LABEL_CHARS = 2_000
_MAX_FAILURE_CHARS = 200_000
_EXTRA_BLOCKS = 1_000_000  # added to a block's number for each further item that is made of it
# The argument that a person knows a call by, most telling first.
_LABEL_ARGUMENTS = (
    "command",
    "cmd",
    "file_path",
    "absolute_path",
    "notebook_path",
    "pattern",
    "query",
    "url",
    "path",
    "dir_path",
    "skill",
    "description",
    "task_name",
    "name",
    "plan",
)
# Arguments that do not change what a call does.
_INCIDENTAL_ARGUMENTS = frozenset(
    ("description", "justification", "max_output_tokens", "timeout", "timeout_ms", "yield_time_ms")
)


class Speech(NamedTuple):
    """A piece of a message that has one author."""

    kind: str
    text: str
    label: str = ""
    action: str = ""


class Reader(ABC):
    """Turns the records of one transcript into events.

    All that it remembers is in `state`, which is plain JSON and stays small, so that another
    process can carry on at the next line.
    """

    KEYS: tuple[str, ...]  # the top-level keys that it looks at; bulk decoding skips all others

    def __init__(self, path: str, state: Json) -> None:
        self.path = path
        self.state = state
        self.events: list[tuple[str, Event]] = []  # each with its run id
        self.problems: list[str] = []  # for the caller to take away
        self.keeps_text = True
        self.run_id: str = state.get("run", "")

    @abstractmethod
    def read(self, record: Json, line: int) -> None:
        """Take one record. ValueError says that it is damaged."""

    def mask_state(self, redact: Callable[[str], str]) -> None:  # noqa: B027
        """For a reader whose state holds the user's words, and not only ids and numbers."""

    def skip_ahead(self) -> None:  # noqa: B027
        """The next record does not follow the last one: those between were passed over."""

    @staticmethod
    def report_in(text: str) -> str:
        """A subagent's conclusion in a delegating call's result or a message; "" if it has none."""
        return text

    def take_events(self) -> list[tuple[str, Event]]:
        events, self.events = self.events, []
        return events

    def advance_clock(self, value: Any) -> int:
        """A record's time; one without a time happened when the one before it did."""
        at: int = timestamp(value) or self.state.get("at") or _modified_at(self.path)
        self.state["at"] = at
        return at

    def emit(self, event: Event) -> None:
        self.events.append((self.run_id, event))

    def emit_facts(self, memory: Json, **facts: Any) -> None:
        """Pass on the facts that are new."""
        changed = {key: value for key, value in facts.items() if value and memory.get(key) != value}
        if changed:
            memory.update(changed)
            self.emit(Facts(**changed))

    def emit_title(self, title: Any, *, by_user: bool = False) -> None:
        """The client's own title for the run. Without one, the user's first words name it."""
        if text := name(title):
            rank = ev.USER_TITLED if by_user else ev.TITLED
            self.emit(ev.Naming(self.state.get("at", 0), text, rank))

    def emit_place(self, memory: Json, *, branch: Any = None, cwd: Any = None) -> None:
        """Pass on the git branch ("" if detached) and the working folder, where given and new."""
        branch, cwd, new = name(branch), name(cwd), {}
        # A branch's name is the user's words, and the state outlives them: keep only a checksum.
        if branch and memory.get("branch") != (checksum := measure(branch)[1]):
            memory["branch"], new["branch"] = checksum, ("" if branch == "HEAD" else branch)
        if cwd and memory.get("cwd") != cwd:
            memory["cwd"] = new["cwd"] = cwd
        if new:
            at = self.state.get("at", 0)
            self.emit(ev.Naming(at, branch=new.get("branch"), cwd=new.get("cwd")))

    def item(
        self,
        record: str,
        block: int,
        at: int,
        kind: str,
        text: str,
        *,
        label: str = "",
        media_tokens: int = 0,
        tool: str = "",
        call_id: str = "",
        action: str = "",
        digest: int | None = None,
        failed: bool = False,
        inner_calls: tuple[InnerCall, ...] = (),
        inherited: bool = False,
        unsized: bool = False,
        is_sent: bool = True,
        sketch: likeness.Sketch = likeness.NO_SKETCH,
    ) -> None:
        if kind == ev.TOOL_RESULTS:
            sketch = likeness.of_result(text, failed)
        elif kind == ev.ASSISTANT:
            sketch = likeness.of_reply(text)
        size, checksum = measure(text)
        if digest is None:
            digest = result_digest(text, True) if failed else checksum
        fields = (
            handle_of(self.run_id, record, block),
            record,
            at,
            kind,
            size if is_sent else 0,
            text if self.keeps_text else None,
            label,
            media_tokens,
            tool,
            call_id,
            action,
            digest,
            failed,
            inner_calls,
            inherited,
            unsized,
            *sketch,
        )
        item = _new_tuple(Item, fields)
        self.events.append((self.run_id, item))
        # A run needs its title before its text is stored.
        if kind == ev.USER and not self.keeps_text and (naming := naming_in(item, text)):
            self.emit(naming)

    def speeches(
        self, record: str, block: int, at: int, speeches: list[Speech], **fields: Any
    ) -> None:
        """An item for each author of a block. The user's keeps the block's own handle."""
        main = next((i for i, each in enumerate(speeches) if each.kind == ev.USER), 0)
        for index, (kind, text, label, action) in enumerate(speeches):
            place = block if index == main else block + (index + 1) * _EXTRA_BLOCKS
            self.item(record, place, at, kind, text, label=label, action=action, **fields)

    def quotes(
        self, record: str, block: int, at: int, speeches: list[Speech], inherited: bool
    ) -> None:
        """The user's words within a tool's result. They have no size: the result counts them."""
        for index, (kind, text, label, action) in enumerate(speeches, 1):
            fields: Json = {"label": cut_label(label), "action": action, "inherited": inherited}
            self.item(
                record, block - index * _EXTRA_BLOCKS, at, kind, text, is_sent=False, **fields
            )

    def call(
        self,
        record: str,
        block: int,
        at: int,
        tool: str,
        arguments: Any,
        call_id: str,
        action: str,
        inherited: bool,
        label: str | None = None,
    ) -> None:
        digest = None
        if type(arguments) is dict and not _INCIDENTAL_ARGUMENTS.isdisjoint(arguments):
            essential = [pair for pair in arguments.items() if pair[0] not in _INCIDENTAL_ARGUMENTS]
            # A call with nothing but a description is told apart by that.
            digest = measure(ascii(essential))[1] if essential else None
        label = label_of(arguments) if label is None else label
        self.item(
            record,
            block,
            at,
            ev.TOOL_INPUTS,
            arguments if type(arguments) is str else compact_json(arguments),
            label=label,
            tool=tool,
            call_id=call_id,
            action=action,
            digest=digest,
            inherited=inherited,
            sketch=likeness.of_call(tool, action, arguments, label),
        )

    def define(self, memory: Json, at: int, kind: str, title: str, text: str) -> None:
        """Set the system prompt or one tool's definition. Clients log these again and again."""
        defined: dict[str, str] = memory.setdefault("defined", {})
        slot = f"{kind}:{title}"
        record = f"{slot}:{measure(text)[1]:08x}"
        if defined.get(slot) == record or not text:
            return
        if slot in defined:
            self.emit(Removal(at, records=(defined[slot],)))
        # A definition can return to an earlier text, and is then a new item all the same.
        memory["definitions"] = block = memory.get("definitions", 0) + 1
        defined[slot] = record
        tool = title if kind == ev.TOOL_DEFINITIONS else ""
        self.item(record, block, at, kind, text, label=title, tool=tool)

    def define_only(self, memory: Json, at: int, tools: Mapping[str, str]) -> None:
        """Set the whole list of tool definitions, by name."""
        defined: dict[str, str] = memory.setdefault("defined", {})
        prefix = f"{ev.TOOL_DEFINITIONS}:"
        gone = [s for s in defined if s.startswith(prefix) and s[len(prefix) :] not in tools]
        if gone:
            self.emit(Removal(at, records=tuple(defined.pop(slot) for slot in gone)))
        for title, text in tools.items():
            self.define(memory, at, ev.TOOL_DEFINITIONS, title, text)


def _modified_at(path: str) -> int:
    try:
        return max(1, round(os.path.getmtime(path) * 1000))
    except OSError:
        return 1


def stem_of(path: str) -> str:
    """A file's name as an id, for records that carry none."""
    return os.path.splitext(os.path.basename(path))[0].encode(errors="replace").decode()


def result_digest(text: str, failed: bool) -> int:
    """The same failure seldom prints the same text twice: it took longer, or came later."""
    if failed and len(text) <= _MAX_FAILURE_CHARS:
        text = re.sub(likeness.TIMES_AND_ADDRESSES, "", text)
    return measure(text)[1]


def label_of(arguments: Any) -> str:
    if type(arguments) is not dict:
        return ""
    for key in _LABEL_ARGUMENTS:
        value = arguments.get(key)
        if value and type(value) is str:
            return cut_label(value)
        if value and type(value) is list and key != "plan":  # that is a list of to-dos
            return cut_label(command_line(value))
    questions = mappings(arguments.get("questions"))
    return cut_label(" | ".join(string(each.get("question")) for each in questions))


def command_line(words: list[Any]) -> str:
    """A command as it was typed, without the shell that a client wraps around it."""
    if len(words) == 3 and words[1] in ("-c", "-lc", "-Command"):
        return string(words[2])
    return " ".join(map(string, words))


def cut_label(text: str) -> str:
    return name(cut_between_words(text, _MAX_LABEL_CHARS))


def cut_between_words(text: str, most_chars: int) -> str:
    """Never within a word: half a secret would pass the redaction that comes later."""
    if len(text) <= most_chars:
        return text
    head = text[:most_chars]
    return head[: max(head.rfind(" "), head.rfind("\n"), 0)] + " …"


def tag_of(text: str) -> str:
    """The name in the `<tag>` with which a client opens text of its own, or ""."""
    head = text[:256].lstrip()
    end = head.find(">")
    return head[1:end].partition(" ")[0] if head[:1] == "<" and end > 0 else ""


def split_tagged(prompt: str, tags: Iterable[str]) -> list[Speech]:
    """The elements that a client put into a prompt, each under its tag, and the user's words."""
    added, opening = [], tag_of(prompt)
    for tag in tags if "<" in prompt else ():
        start = re.search(f"<{tag}[ >]", prompt) if f"<{tag}" in prompt else None
        typed, elements, position = [], [], 0
        while start and (end := prompt.find(f"</{tag}>", start.end())) > 0:
            typed.append(prompt[position : start.start()])
            position = end + len(tag) + 3
            elements.append(prompt[start.start() : position])
            start = start.re.search(prompt, position)
        if elements:
            added.append(Speech(ev.INSTRUCTIONS, "\n".join(elements), tag))
            prompt = "".join([*typed, prompt[position:]]).strip()
        elif tag == opening:  # the element was cut short
            return [*added, Speech(ev.INSTRUCTIONS, prompt, tag)]
    return [*added, Speech(ev.USER, prompt)] if prompt or not added else added

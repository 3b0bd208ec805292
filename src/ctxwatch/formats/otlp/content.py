"""A span's messages, kept apart from its observation so that a resent history costs nothing.

A history is a chain of nodes, one for each message, named by a digest of that message and the
node before it. A call holds only its last node, and only unknown nodes are parsed and stored.
In observations and nodes, a part is a stand-in: its `text` is a digest of the real part.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from msgspec import Raw

from ctxwatch.core import events as ev
from ctxwatch.formats.model_api.parts import Part, decoded_arguments
from ctxwatch.formats.model_api.requests import decode
from ctxwatch.formats.otlp.observation import Observation, digest_of
from ctxwatch.formats.values import mapping

# A shorter argument of a tool call may equal another conversation's first prompt by chance.
_LEAST_TASK_CHARS = 16
_MOST_TASKS = 8
_USUALLY_NEW_MESSAGES = 8  # since the call before, with some to spare
_SIZE_MARK = "#"

Read = Callable[[Any], list[Part]]


class Node(NamedTuple):
    previous: str
    parts: tuple[Part, ...]


def stand_in(part: Part) -> Part:
    about = (part.kind, part.tool, part.call_id, str(part.failed), str(part.media_tokens))
    return Part(part.kind, digest_of(*about, part.text), *part[2:])


def textless(part: Part, size: int | None) -> Part:
    """A stand-in for what was reported without its text, and perhaps without its size."""
    return part._replace(text=f"{_SIZE_MARK}{'' if size is None else size}")


def has_text(part: Part) -> bool:
    return not part.text.startswith(_SIZE_MARK)


def stated_size(part: Part) -> int | None:
    return None if has_text(part) or part.text == _SIZE_MARK else int(part.text[1:])


class Chain:
    """Messages as JSON, each parsed on first use. Mostly, only the last few are looked at."""

    def __init__(self, messages: Sequence[bytes | Raw], read: Read) -> None:
        self._messages, self._read = messages, read
        self._parsed: dict[int, list[Part]] = {}
        self._nodes = self._nodes_from(max(0, len(messages) - _USUALLY_NEW_MESSAGES))

    def __len__(self) -> int:
        return len(self._messages)

    @property
    def head(self) -> str:
        return self.node_at(len(self) - 1)

    def node_at(self, index: int) -> str:
        """Empty before the first message."""
        if index >= 0 and index not in self._nodes:
            self._nodes = self._nodes_from(0)
        return self._nodes.get(index, "")

    def parts_at(self, index: int) -> list[Part]:
        if index not in self._parsed:
            self._parsed[index] = self._read(decode(self._messages[index]))
        return self._parsed[index]

    def backwards(self) -> Iterator[tuple[int, Part]]:
        for index in reversed(range(len(self))):
            for part in reversed(self.parts_at(index)):
                yield index, part

    def _nodes_from(self, start: int) -> dict[int, str]:
        nodes, whole = {}, sha256(b"".join(self._messages[:start]))
        for index in range(start, len(self)):
            whole.update(self._messages[index])
            nodes[index] = whole.hexdigest()[:16]
        return nodes


NO_CHAIN = Chain((), list)


class Sighting:
    """An observation, and the text that came with it."""

    def __init__(self, observation: Observation) -> None:
        self.observation = observation
        self.texts: dict[str, Part] = {}  # real parts, by their digests
        self._chains: tuple[Chain, ...] = ()

    def add_parts(self, *parts: Part) -> "Sighting":
        self.observation.parts += tuple(map(self._keep, parts))
        return self

    def add_part(self, part: Part, size: int | None = None) -> "Sighting":
        """One whose text may have been withheld."""
        self.observation.parts += (self._keep(part) if part.text else textless(part, size),)
        return self

    def set_added(self, parts: list[Part]) -> None:
        self.observation.added = tuple(map(self._keep, parts))

    def set_call(self, preamble: Chain, history: Chain, reply: list[Part]) -> None:
        call = self.observation
        self._chains = (preamble, history)
        call.preamble, call.history = preamble.head, history.head
        self.add_parts(*reply)
        call.said = _mark([*reversed(reply)], history.backwards()) or history.head
        call.tasks = tuple(map(digest_of, _tasks_in(reply)))[:_MOST_TASKS]
        earlier, opening = history.backwards(), ""
        for index, part in earlier:
            if part.kind in (ev.ASSISTANT, ev.TOOL_INPUTS):
                while index and _is_output(history.parts_at(index - 1)):
                    index -= 1
                before = (history.node_at(index - 1),) if index else ()
                call.heard = (_mark([part], earlier), *before)
                return
            opening = opening or (part.text.strip() if part.kind == ev.USER else "")
        call.task = digest_of(opening) if len(opening) >= _LEAST_TASK_CHARS else ""

    def new_nodes(self, known: Container[str]) -> dict[str, Node]:
        nodes = {}
        for chain in self._chains:
            for index in reversed(range(len(chain))):
                if (node := chain.node_at(index)) in known:
                    break
                parts = tuple(map(self._keep, chain.parts_at(index)))
                nodes[node] = Node(chain.node_at(index - 1), parts)
        return nodes

    def all_texts(self) -> dict[str, Part]:
        """With those of the nodes that were known."""
        self.new_nodes(())
        return self.texts

    def _keep(self, part: Part) -> Part:
        kept = stand_in(part)
        self.texts[kept.text] = part
        return kept


def _is_output(parts: list[Part]) -> bool:
    return all(part.kind in ev.MODEL_OUTPUT for part in parts)


def _mark(reply_backwards: list[Part], earlier: Iterator[tuple[int, Part]]) -> str:
    """A checksum that is the same for a reply and for its copy in a later history.

    A reply in words may be as common as "Done", so the prompt or result before it counts too.
    """
    last = next((part for part in reply_backwards if part.kind != ev.THINKING), None)
    if last is None:
        return ""
    if last.call_id != last.tool:  # a call with an id of its own
        return digest_of(last.call_id, last.tool)
    causes = (part.text for _, part in earlier if part.kind in (ev.USER, ev.TOOL_RESULTS))
    return digest_of(last.text.strip(), next(causes, ""))


def _tasks_in(reply: list[Part]) -> Iterator[str]:
    for part in reply:
        if part.kind == ev.TOOL_INPUTS:
            for value in mapping(decoded_arguments(part.text)).values():
                if type(value) is str and len(value.strip()) >= _LEAST_TASK_CHARS:
                    yield value.strip()

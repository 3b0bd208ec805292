"""How messages hang together, and a walk along those edges."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxwatch.core import events as ev
from ctxwatch.search.messages import ChatMessage, calls_of_results
from ctxwatch.search.terms import STOP_WORDS, plain

REPLY, CALL_AND_RESULT = "reply", "call_and_result"
SAME_FILE, SHARED_TERMS = "same_file", "shared_terms"
MAY_CHANGE = "may_change"  # not walked: it leads to a prompt that is added to the visits
_READ_CHARS = 4_000
_EDGES_OF_A_KIND = 5
_RARE_SHARE = 0.02
_RARE_COUNTS = (3, 12)  # a rare term is in at most so many messages: of a short and a long session
_NAME = re.compile(r"[\w.\-/\\]+")
_FILE = re.compile(
    r"(?:.*[/\\])?([\w.\-]*\w\.(?:c|cc|cfg|cpp|cs|css|csv|go|h|hpp|html|ini|ipynb|java|js|json|jsx"
    r"|kt|lock|log|md|php|py|rb|rs|sh|sql|swift|tf|toml|ts|tsx|txt|vue|xml|yaml|yml))"
)
_TERM = re.compile(
    r"[\u3400-\u9fff]{2}|[\u30a1-\u30fc]{3,}|[^\W\d\u3040-\u9fff][^\W\u3040-\u9fff]{3,}"
)


class Visit(NamedTuple):
    message: ChatMessage
    depth: int
    origin: str | None = None  # the id of the message that the edge comes from
    edge: str = "start"
    via: str | None = None  # the file, or the terms


def walk(messages: Sequence[ChatMessage], start: int, max_depth: int, limit: int) -> list[Visit]:
    """Breadth first, the strongest kind of edge first."""
    graph = _Graph(messages)
    visits = {start: Visit(messages[start], 0)}
    waiting = deque([start])
    while waiting and len(visits) < limit and visits[waiting[0]].depth < max_depth:
        origin = waiting.popleft()
        depth = visits[origin].depth + 1
        for place, edge, via in graph.edges(origin):
            if place not in visits:
                visits[place] = Visit(messages[place], depth, messages[origin].id, edge, via)
                waiting.append(place)
    return list(visits.values())[:limit]


class _Graph:
    def __init__(self, messages: Sequence[ChatMessage]) -> None:
        self._pairs: dict[int, list[tuple[int, str]]] = {}
        for result, call in calls_of_results(messages).items():
            self._link(call, result, CALL_AND_RESULT)
        asked = None
        for place, message in enumerate(messages):
            if message.kind in (ev.USER, ev.ASSISTANT, ev.TOOL_INPUTS):
                if asked is not None and messages[asked].role != message.role:
                    self._link(asked, place, REPLY)
                asked = place
        texts = [plain(message.text[:_READ_CHARS]) for message in messages]
        self._files = [_files_in(text) for text in texts]
        self._terms = [set(_TERM.findall(text.lower())) - STOP_WORDS for text in texts]
        self._with_file, self._with_term = _holders(self._files), _holders(self._terms)
        low, high = _RARE_COUNTS
        self._rare = min(high, max(low, _RARE_SHARE * len(messages)))

    def edges(self, origin: int) -> Iterator[tuple[int, str, str | None]]:
        for place, edge in self._pairs.get(origin, ()):
            yield place, edge, None
        files = {
            place: path
            for name, path in sorted(self._files[origin].items())
            for place in self._with_file[name]
            if place != origin and _is_same_file(path, self._files[place][name])
        }
        for place in sorted(files, key=lambda place: abs(place - origin))[:_EDGES_OF_A_KIND]:
            yield place, SAME_FILE, files[place]
        shared: dict[int, list[str]] = {}
        for term in sorted(self._terms[origin], key=lambda term: (-len(term), term)):
            if len(self._with_term[term]) <= self._rare:
                for place in self._with_term[term]:
                    shared.setdefault(place, []).append(term)
        shared.pop(origin, None)
        for place in sorted(shared, key=lambda place: -len(shared[place]))[:_EDGES_OF_A_KIND]:
            yield place, SHARED_TERMS, ", ".join(shared[place][:3])

    def _link(self, one: int, other: int, edge: str) -> None:
        self._pairs.setdefault(one, []).append((other, edge))
        self._pairs.setdefault(other, []).append((one, edge))


def _files_in(text: str) -> dict[str, str]:
    """Each file's name, with its path as it was written."""
    names = (name.rstrip(".") for name in _NAME.findall(text) if "." in name and len(name) < 300)
    return {found[1]: found[0] for found in map(_FILE.fullmatch, names) if found}


def _is_same_file(one: str, other: str) -> bool:
    """A relative path is the end of the absolute one."""
    one, other = (
        "/" + path.replace("\\", "/").removeprefix("./").lstrip("/") for path in (one, other)
    )
    return one.endswith(other) or other.endswith(one)


def _holders(names: Sequence[set[str] | dict[str, str]]) -> dict[str, list[int]]:
    holders: dict[str, list[int]] = {}
    for place, own in enumerate(names):
        for name in own:
            holders.setdefault(name, []).append(place)
    return holders

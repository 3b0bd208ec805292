"""Finds a session's branches in its file. It is read again only for a far jump between them."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxwatch.core.events import Json
from ctxwatch.formats.compressed import open_unpacked
from ctxwatch.formats.jsonl import read_lines
from ctxwatch.formats.values import keyword, name


class Node(NamedTuple):
    id: str
    parent: str
    offset: int  # of its line
    first_kept: str | None  # None unless it is a compaction


class Tree:
    def __init__(self, path: str) -> None:
        self._path = path
        self._nodes: dict[str, Node] = {}
        self._indexed = 0  # bytes

    def branch(self, leaf: str) -> list[Node]:
        """From the root to an entry. Empty if the file lacks that entry."""
        if leaf and leaf not in self._nodes:
            self._index()
        found: dict[str, Node] = {}
        while leaf in self._nodes and leaf not in found:
            found[leaf] = node = self._nodes[leaf]
            leaf = node.parent
        return list(reversed(found.values()))

    def entries(self, nodes: list[Node]) -> Iterator[Json]:
        with open_unpacked(self._path) as file:
            for node in nodes:
                file.seek(node.offset)
                _, records, _, _ = next(read_lines(file, lambda: None), (0, [], None, False))
                yield from (each for each in records if name(each.get("id")) == node.id)

    def _index(self) -> None:
        with open_unpacked(self._path) as file:
            file.seek(self._indexed)
            for end, records, _, _ in read_lines(file, lambda: None):
                for entry in records:
                    is_compaction = keyword(entry.get("type")) == "compaction"
                    first_kept = name(entry.get("firstKeptEntryId")) if is_compaction else None
                    own, parent = name(entry.get("id")), name(entry.get("parentId"))
                    if own and "parentId" in entry:
                        self._nodes[own] = Node(own, parent, self._indexed, first_kept)
                self._indexed = end


def start_of_window(branch: list[Node]) -> int:
    """The place of the first entry that the branch's latest compaction left in the window."""
    places = {node.id: place for place, node in enumerate(branch)}
    last = next((node for node in reversed(branch) if node.first_kept is not None), None)
    return places.get(last.first_kept or "", places[last.id]) if last else 0

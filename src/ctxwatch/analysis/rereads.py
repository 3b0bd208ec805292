"""Finds lines of a file that were read again while they were still in the window."""

import re
from collections.abc import Iterator
from itertools import compress, takewhile
from typing import NamedTuple

from ctxwatch.analysis.ledger import Entry, Ledger
from ctxwatch.core import events as ev
from ctxwatch.core.events import Item

_MIN_LINE_CHARS = 8  # shorter ones, such as a closing brace, recur in any file
_MAX_TEXT_CHARS = 1_000_000
_MAX_UNSPLIT_CHARS = 4_000_000
_LINE_NUMBER = r"\n {0,8}\d{1,7}[\t→:]"
_PLAIN_READ = re.compile(
    r"(?:cat|nl(?: -ba)?|sed -n \S+|(?:head|tail)(?: -n)?(?: [-+]?\d+)?)"
    r" ['\"]?([^\s'\"|;&<>]+)['\"]?"
    r"(?: \| sed -n \S+)?"
)


class Reread(NamedTuple):
    path: str
    times: int = 0
    tokens: float = 0  # of the lines that were repeated
    handle: str | None = None  # of the latest result


class Rereads:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.lacks_text = False  # it was pruned, or never stored
        self._seen: dict[str, set[int]] = {}
        # Most files are read once, so a first reading is split into lines only when need be.
        self._unsplit: dict[str, str] = {}
        self._unsplit_chars = 0
        self._earlier: dict[str, Reread] = {}
        # Each result that repeated some of a file, with the share of its text that did.
        self._repeats: list[tuple[str, Entry, float]] = []

    def __iter__(self) -> Iterator[Reread]:
        """One for each file."""
        return iter(self._with(self._repeats).values())

    def forget(self) -> None:
        """Text left the window, so reading it again is no waste."""
        self._seen, self._unsplit, self._unsplit_chars = {}, {}, 0
        # Repeats that a request has measured are final, so keep only their totals.
        if sent := list(takewhile(lambda each: each[1].entered is not None, self._repeats)):
            self._earlier = self._with(sent)
            del self._repeats[: len(sent)]

    def add(self, entry: Entry, result: Item, call: Item) -> None:
        path = file_read_by(call)
        if not path or result.failed:
            return
        if not result.text:
            self.lacks_text |= result.size > 0 and not result.inherited
            return
        text = result.text[:_MAX_TEXT_CHARS]
        is_first = path not in self._seen and path not in self._unsplit
        if is_first and self._unsplit_chars < _MAX_UNSPLIT_CHARS:
            self._unsplit[path] = text
            self._unsplit_chars += len(text)
            return
        if path not in self._seen:
            self._seen[path] = set(map(hash, _lines_of(self._unsplit.pop(path, ""))))
        lines, seen = _lines_of(text), self._seen[path]
        hashes = list(map(hash, lines))
        repeated = sum(map(len, compress(lines, map(seen.__contains__, hashes))))
        if repeated and not result.inherited:
            self._repeats.append((path, entry, repeated / sum(map(len, lines))))
        seen.update(hashes)

    def _with(self, repeats: list[tuple[str, Entry, float]]) -> dict[str, Reread]:
        by_file = dict(self._earlier)
        for path, entry, part in repeats:
            before = by_file.get(path) or Reread(path)
            tokens = before.tokens + self._ledger.tokens_of(entry) * part
            handle = entry.item.handle if entry.item else None
            by_file[path] = Reread(path, before.times + 1, tokens, handle)
        return by_file


def _lines_of(text: str) -> list[str]:
    lines = re.sub(_LINE_NUMBER, "\n", "\n" + text).split("\n")
    return [line for line in lines if len(line.strip()) >= _MIN_LINE_CHARS]


def file_read_by(call: Item) -> str | None:
    if call.action == ev.READ:
        return call.label
    found = _PLAIN_READ.fullmatch(call.label) if call.action == ev.COMMAND else None
    return found[1] if found else None

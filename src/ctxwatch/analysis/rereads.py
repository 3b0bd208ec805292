"""Lines of a file that reach the model while it still has them."""

import re
from itertools import compress

from ctxwatch import events as ev
from ctxwatch.analysis.ledger import Entry
from ctxwatch.events import Item

_MIN_LINE_CHARS = 8  # shorter ones, such as a closing brace, recur in any file
_MAX_TEXT_CHARS = 1_000_000
_MAX_UNSPLIT_CHARS = 4_000_000
_LINE_NUMBER = r"\n {0,8}\d{1,7}[\t→:]"
_PLAIN_READ = (
    r"(?:cat|nl(?: -ba)?|sed -n \S+|(?:head|tail)(?: -n)?(?: [-+]?\d+)?)"
    r" ['\"]?([^\s'\"|;&<>]+)['\"]?"
    r"(?: \| sed -n \S+)?"
)


class Rereads:
    def __init__(self) -> None:
        self._seen: dict[str, set[int]] = {}
        # Most files are read once, so a first reading is split into lines only when need be.
        self._unsplit: dict[str, str] = {}
        self._unsplit_chars = 0
        # File -> each result that repeated some of it, with the share of its text that did.
        self.by_file: dict[str, list[tuple[Entry, float]]] = {}

    def forget(self) -> None:
        """Text left the window, so reading it again is no waste."""
        self._seen, self._unsplit, self._unsplit_chars = {}, {}, 0

    def add(self, entry: Entry, result: Item, call: Item) -> None:
        path = file_read_by(call)
        if not path or not result.text or result.failed:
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
            self.by_file.setdefault(path, []).append((entry, repeated / sum(map(len, lines))))
        seen.update(hashes)


def _lines_of(text: str) -> list[str]:
    lines = re.sub(_LINE_NUMBER, "\n", "\n" + text).split("\n")
    return [line for line in lines if len(line.strip()) >= _MIN_LINE_CHARS]


def file_read_by(call: Item) -> str | None:
    if call.action == ev.READ:
        return call.label
    found = re.fullmatch(_PLAIN_READ, call.label) if call.action == ev.COMMAND else None
    return found[1] if found else None

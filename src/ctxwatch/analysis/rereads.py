"""Lines of a file that reach the model while it still has them."""

import re

from ctxwatch import events as ev
from ctxwatch.analysis.ledger import Entry
from ctxwatch.events import Item

_MIN_LINE_CHARS = 8  # shorter ones, such as a closing brace, recur in any file
_MAX_TEXT_CHARS = 1_000_000
_LINE_NUMBER = r"(?m)^ {0,8}\d{1,7}[\t→:]"
_PLAIN_READ = (
    r"(?:cat|nl(?: -ba)?|sed -n \S+|(?:head|tail)(?: -n)?(?: [-+]?\d+)?)"
    r" ['\"]?([^\s'\"|;&<>]+)['\"]?"
    r"(?: \| sed -n \S+)?"
)


class Rereads:
    def __init__(self) -> None:
        self._seen: dict[str, set[int]] = {}
        # File -> each result that repeated some of it, with the share of its text that did.
        self.by_file: dict[str, list[tuple[Entry, float]]] = {}

    def forget(self) -> None:
        """Text left the window, so reading it again is no waste."""
        self._seen.clear()

    def add(self, entry: Entry, result: Item, call: Item) -> None:
        path = file_read_by(call)
        if not path or not result.text or result.failed:
            return
        text = re.sub(_LINE_NUMBER, "", result.text[:_MAX_TEXT_CHARS])
        lines = [line for line in text.split("\n") if len(line.strip()) >= _MIN_LINE_CHARS]
        seen = self._seen.setdefault(path, set())
        repeated = sum(len(line) for line in lines if hash(line) in seen)
        if repeated and not result.inherited:
            self.by_file.setdefault(path, []).append((entry, repeated / sum(map(len, lines))))
        seen.update(map(hash, lines))


def file_read_by(call: Item) -> str | None:
    if call.action == ev.READ:
        return call.label
    found = re.fullmatch(_PLAIN_READ, call.label) if call.action == ev.COMMAND else None
    return found[1] if found else None

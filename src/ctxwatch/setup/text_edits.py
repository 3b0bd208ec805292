"""Edits to a settings file's text that keep its comments and layout, in JSON and TOML alike."""

import re
from difflib import SequenceMatcher

_COMMENT_OR_STRING = (
    r"(?s)(?://|#)[^\n]*|/\*.*?\*/"
    r"""|("{3}(?:[^\\]|\\.)*?"{3,5}|'{3}.*?'{3,5}|"(?:[^"\\]|\\.)*"|'[^']*')"""
)


def with_head(strings: str, count: int, head: list[str]) -> str:
    """The text of a list of strings, with `head` in place of the first `count`."""
    items = [found for found in re.finditer(_COMMENT_OR_STRING, strings) if found[1]]
    start = items[0].start() if items else 1
    line_start = re.search(r"\r?\n[ \t]*\Z", strings[:start])
    gap = f",{line_start[0]}" if line_start else ", "
    if count < len(items):
        return strings[:start] + "".join(i + gap for i in head) + strings[items[count].start() :]
    rest = strings[items[-1].end() :] if items else strings[1:]
    return strings[:start] + gap.join(head) + (rest if head else rest.removeprefix(","))


def without_changes(before: str, after: str, now: str) -> str | None:
    """Undo in `now` what led from `before` to `after`. None if those lines have changed since."""
    old, new, lines = (text.splitlines(keepends=True) for text in (before, after, now))
    unchanged = SequenceMatcher(None, new, lines).get_matching_blocks()
    changes = SequenceMatcher(None, new, old).get_opcodes()
    for kind, start, end, old_start, old_end in reversed(changes):
        if kind == "equal":
            continue
        block = next((b for b in unchanged if b.a <= start and end <= b.a + b.size), None)
        if block is None:
            return None
        shift = block.b - block.a
        lines[start + shift : end + shift] = old[old_start:old_end]
    return "".join(lines)

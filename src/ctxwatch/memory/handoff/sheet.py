"""A page of fixed size, filled with the most needed lines first and read in their own order."""

from collections.abc import Iterable

_MISSES = 8  # lines in a row that did not fit, after which a section is taken to be full
_OMISSION = "(and {:,} more, such as [{}])"
_OMISSION_CHARS = len(_OMISSION.format(99_999, "0" * 12)) + 1


def cost(text: str) -> int:
    """Characters. Codex caps a hook's answer in bytes, so other scripts count for more."""
    return max(len(text), len(text.encode(errors="replace")) * 2 // 3) + 1


class Section:
    def __init__(self, title: str, handles: list[str], dropped: int = 0) -> None:
        """`handles` has one for each entry that may get a line. The `dropped` are only counted."""
        self.title = title
        self.handles = handles
        self._dropped = dropped
        self.lines: dict[int, str] = {}
        self.size = 0

    def text(self) -> str:
        missing = [handle for i, handle in enumerate(self.handles) if i not in self.lines]
        lines = [self.title, *(self.lines[index] for index in sorted(self.lines))]
        if missing:
            count = len(missing) + self._dropped
            more = f"(and {count:,} more in `context_status`)"  # pins have no handles
            lines.append(_OMISSION.format(count, missing[-1]) if missing[-1] else more)
        return "\n".join(lines)


class Sheet:
    def __init__(self, room: int, sections: Iterable[Section]) -> None:
        self._sections = [section for section in sections if section.handles]
        self._room = room - sum(cost(s.title) + 1 + _OMISSION_CHARS for s in self._sections)

    def fill(self, section: Section, lines: Iterable[tuple[int, str]], share: int = 0) -> None:
        """Add lines, or lengthen those that are there, while the section is within its share."""
        misses = 0
        for index, line in lines:
            known = section.lines.get(index)
            growth = cost(line) - (cost(known) if known else 0)
            if growth <= 0:
                continue
            if growth > self._room or (share and section.size + growth > share):
                misses += 1
                if misses == _MISSES:
                    return
                continue
            misses = 0
            section.lines[index] = line
            section.size += growth
            self._room -= growth

    def text(self) -> str:
        return "\n\n".join(section.text() for section in self._sections)

"""JSON, with or without comments, edited in place as text."""

import json
import re
from typing import Any, NamedTuple

from ctxwatch.clients.install import Keys
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.formats.config_files import without_comments
from ctxwatch.setup.documents import Document
from ctxwatch.setup.text_edits import with_head

_SPACE = re.compile(r"\s*")
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    key: str | int
    start: int  # of its key, if it has one
    value_start: int
    end: int


class JsonDocument(Document):
    def _parse(self, text: str) -> dict[str, Any]:
        self._bare = without_comments(text)
        try:
            data = json.loads(self._bare) if self._bare.strip() else {}
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise CtxwatchError(
                f"{self.path} is not valid JSON at {place}: {error.msg}; left as it is"
            ) from None
        except ValueError as error:
            raise CtxwatchError(f"{self.path} is not valid JSON: {error}; left as it is") from None
        if not isinstance(data, dict):
            raise CtxwatchError(f"{self.path} should hold a JSON object; left as it is")
        return data

    def _with(self, keys: Keys, value: Any) -> str:
        text, bare = self.text, self._bare
        if not bare.strip():
            before = text.rstrip() + self._newline if text.strip() else ""
            return before + self._written({keys[0]: value}, "") + self._newline
        opening, members, closing = self._container(keys[:-1])
        is_one_line = "\n" not in text[opening:closing] and bool(members or self._is_minified)
        if known := [member for member in members if member.key == keys[-1]]:
            _, start, value_start, end = known[-1]
            written = self._written(value, None if is_one_line else self._indent_at(start))
            return text[:value_start] + written + text[end:]
        name = "" if isinstance(keys[-1], int) else f"{self._written(keys[-1], None)}: "
        end, comma = (members[-1].end, ",") if members else (opening + 1, "")
        if is_one_line:
            return (
                f"{text[:end]}{comma}{comma and ' '}{name}{self._written(value, None)}{text[end:]}"
            )
        outer = self._indent_at(opening)
        indent = self._indent_at(members[-1].start) if members else outer + self._indent_unit
        # After the comments that follow the last member.
        place = end + len(text[end:closing].rstrip())
        added = self._newline + indent + name + self._written(value, indent)
        if not members and "\n" not in text[place:closing]:
            added += self._newline + outer
        return text[:end] + comma + text[end:place] + added + text[place:]

    def _with_head(self, keys: Keys, count: int, head: list[str]) -> str:
        opening, _, closing = self._container(keys)
        written = [self._written(each, None) for each in head]
        strings = with_head(self.text[opening:closing], count, written)
        return self.text[:opening] + strings + self.text[closing:]

    def _without(self, keys: Keys) -> str:
        text = self.text
        opening, members, _ = self._container(keys[:-1])
        index = max(i for i, member in enumerate(members) if member.key == keys[-1])
        _, start, _, end = members[index]
        lead = len(text[:start].rstrip())
        # A line comment before the member keeps its line break, unless another one follows.
        follows_comment = self._bare[lead - 1] == " " and "\n" in text[lead:start]
        if follows_comment and not re.match(r"[ \t]*\r?\n", text[end:]):
            lead = start
        cuts = [(lead, end)]
        if len(members) > 1:
            comma = self._bare.index(",", members[index - 1].end if index else end)
            cuts.append((comma, comma + 1))
        for cut_from, cut_to in sorted(cuts, reverse=True):
            text = text[:cut_from] + text[cut_to:]
        if len(members) == 1:
            text = text[: opening + 1] + re.sub(r"\A\s+(?=[}\]])", "", text[opening + 1 :])
        return text

    def _has_comment(self, keys: Keys) -> bool:
        opening, _, closing = self._container(keys)
        return self.text[opening:closing] != self._bare[opening:closing]

    def _container(self, keys: Keys) -> tuple[int, list[_Member], int]:
        """Where it opens, its members, and where it closes."""
        opening = self._skip_space(0)
        for key in keys:  # of two equal keys the last one counts
            opening = [m for m in self._members(opening)[0] if m.key == key][-1].value_start
        return opening, *self._members(opening)

    def _members(self, opening: int) -> tuple[list[_Member], int]:
        bare, members = self._bare, list[_Member]()
        position = self._skip_space(opening + 1)
        while bare[position] not in "}]":
            key: str | int = len(members)
            start = position
            if bare[opening] == "{":
                key, position = _decode(bare, position)
                position = self._skip_space(self._skip_space(position) + 1)
            end = _decode(bare, position)[1]
            members.append(_Member(key, start, position, end))
            position = self._skip_space(end)
            if bare[position] == ",":
                position = self._skip_space(position + 1)
        return members, position

    def _skip_space(self, position: int) -> int:
        found = _SPACE.match(self._bare, position)
        return found.end() if found else position

    def _written(self, value: Any, indent: str | None) -> str:
        """On one line if there is no indent."""
        unit = None if indent is None else self._indent_unit
        text = json.dumps(value, ensure_ascii=False, indent=unit)
        text = text.encode(errors="backslashreplace").decode()  # half a surrogate pair
        return text.replace("\n", self._newline + (indent or ""))

    def _indent_at(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    @property
    def _indent_unit(self) -> str:
        found = re.search(r'\n([ \t]+)"', self.text)
        return found[1] if found else "  "

    @property
    def _newline(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    @property
    def _is_minified(self) -> bool:
        return bool(self.data) and "\n" not in self._bare.strip()

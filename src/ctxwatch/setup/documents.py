"""Another program's settings, edited so that all we do not touch stays as it was written."""

import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from operator import eq
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ctxwatch.clients.install import Keys
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.setup.text_edits import with_head


class Document(ABC):
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        # The file before `install`. What it had, even if empty, is the user's and stays.
        self.original: Document | None = None
        self._use(text)

    @abstractmethod
    def _parse(self, text: str) -> dict[str, Any]:
        """CtxwatchError gives the position of a fault."""

    @abstractmethod
    def _with(self, keys: Keys, value: Any) -> str:
        """The text with a value set. Its parent exists; one past a list's end appends."""

    @abstractmethod
    def _without(self, keys: Keys) -> str: ...

    def _with_head(self, keys: Keys, count: int, head: list[str]) -> str:
        """The text with the first `count` strings of a list replaced, and the rest as written."""
        return self._with(keys, [*head, *self.get(keys)[count:]])

    def get(self, keys: Keys) -> Any:
        """None where there is nothing."""
        value: Any = self.data
        for key in keys:
            if isinstance(value, dict):
                value = value.get(key)
            elif isinstance(value, list) and isinstance(key, int) and key < len(value):
                value = value[key]
            else:
                return None
        return value

    def set(self, keys: Keys, value: Any) -> None:
        parent, kind = self.get(keys[:-1]), list if isinstance(keys[-1], int) else dict
        if parent is None:
            self.set(keys[:-1], [value] if kind is list else {keys[-1]: value})
        elif not isinstance(parent, kind):
            name = ".".join(map(str, keys[:-1]))
            expected = "a list" if kind is list else "an object"
            raise CtxwatchError(f"{self.path}: {name} should be {expected}; left as it is")
        elif (old := self.get(keys)) != value:
            if _is_strings(old) and _is_strings(value):
                same = len(list(takewhile(bool, map(eq, old[::-1], value[::-1]))))
                text = self._with_head(keys, len(old) - same, value[: len(value) - same])
            else:
                text = self._with(keys, value)
            if isinstance(parent, list):
                parent[int(keys[-1]) : int(keys[-1]) + 1] = [value]
            else:
                parent[keys[-1]] = value
            self._confirm(text)

    def remove(self, keys: Keys) -> None:
        """Also removes the parents that this would leave empty."""
        while len(keys) > 1 and len(self.get(keys[:-1])) == 1 and not self.is_users(keys[:-1]):
            keys = keys[:-1]
        text = self._without(keys)
        del self.get(keys[:-1])[keys[-1]]
        self._confirm(text)

    def is_users(self, keys: Keys) -> bool:
        """Whether a list or an object is to stay when it is empty."""
        was_empty = self.original is not None and self.original.get(keys) in ([], {})
        return was_empty or self._has_comment(keys)

    def _has_comment(self, keys: Keys) -> bool:
        return False

    def _confirm(self, text: str) -> None:
        """The edit to the text must mean just what the same edit to the data does."""
        expected = self.data
        self._use(text)
        if self.data != expected:
            raise CtxwatchError(f"cannot edit {self.path} without changing more; left as it is")

    def _use(self, text: str) -> None:
        try:
            self.data, self.text = self._parse(text), text
        except RecursionError:
            raise CtxwatchError(f"{self.path} is nested too deeply; left as it is") from None


class TomlDocument(Document):
    def _parse(self, text: str) -> dict[str, Any]:
        try:
            return tomllib.loads(text)
        except ValueError as error:
            raise CtxwatchError(f"{self.path} is not valid TOML: {error}; left as it is") from None

    def set(self, keys: Keys, value: Any) -> None:
        with self._explaining():
            super().set(keys, value)

    def remove(self, keys: Keys) -> None:
        with self._explaining():
            super().remove(keys)

    def is_users(self, keys: Keys) -> bool:
        with self._explaining():
            return super().is_users(keys)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """tomlkit, which keeps the layout, refuses some files that are valid TOML."""
        try:
            yield
        except (TOMLKitError, RecursionError) as error:
            raise CtxwatchError(f"cannot edit {self.path}: {error}; left as it is") from None

    def _with(self, keys: Keys, value: Any) -> str:
        document, parent = self._open(keys)
        parent[keys[-1]] = _inline(value) if self._has_no_headers(keys[0]) else value
        return self._written(document)

    def _without(self, keys: Keys) -> str:
        document, parent = self._open(keys)
        # tomlkit takes the comments below a table for part of it. They are about what follows.
        lines = tomlkit.dumps({"table": parent[keys[-1]]}).splitlines(keepends=True)
        below: list[str] = []
        while lines and lines[-1].strip()[:1] in ("", "#"):
            below.insert(0, lines.pop())
        del parent[keys[-1]]
        text = self._written(document)
        if self.original and self.original.text.strip() and self.text.startswith(text):
            # It was last in the file, and the blank line before it came with it.
            text = text.rstrip() + self.original.text.removeprefix(self.original.text.rstrip())
        comments = "".join(below).lstrip("\r\n")
        if not comments or text.count(comments) >= self.text.count(comments):
            return text
        rest = self.text.rpartition(comments)[2]
        at = len(text) - len(rest) if text.endswith(rest) else len(text)
        return text[:at] + comments + text[at:]

    def _with_head(self, keys: Keys, count: int, head: list[str]) -> str:
        document, parent = self._open(keys)
        written = [tomlkit.string(each).as_string() for each in head]
        parent[keys[-1]] = tomlkit.value(with_head(parent[keys[-1]].as_string(), count, written))
        return self._written(document)

    def _has_comment(self, keys: Keys) -> bool:
        return self.get(keys) == [] and "#" in self._open(keys)[1][keys[-1]].as_string()

    def _open(self, keys: Keys) -> tuple[tomlkit.TOMLDocument, Any]:
        document = tomlkit.parse(self.text)
        parent: Any = document
        for key in keys[:-1]:
            parent = parent[key]
        return document, parent

    def _has_no_headers(self, key: str | int) -> bool:
        """Among inline tables and dotted keys, a header would take in the lines below it."""
        return bool(re.search(rf"""(?m)^[ \t]*["']?{key}["']?[ \t]*[.=]""", self.text))

    def _written(self, document: tomlkit.TOMLDocument) -> str:
        text = tomlkit.dumps(document)
        is_crlf = 0 < self.text.count("\r\n") == self.text.count("\n")
        return text.replace("\r\n", "\n").replace("\n", "\r\n") if is_crlf else text


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(each) for key, each in value.items()})
    return table

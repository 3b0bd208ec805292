"""`ctxwatch proxy`, before each of the client's local MCP servers."""

import os
from typing import Any

from ctxwatch.formats.values import mapping, sequence, string
from ctxwatch.setup import wrapping
from ctxwatch.setup.documents import Document
from ctxwatch.setup.parts.base import Choices, Part

_HOME = "CTXWATCH_HOME"


class Proxies(Part):
    title = "proxied servers"
    _was_asked_for = False

    @property
    def path(self) -> str:
        return self.places.servers

    def add(self, document: Document, choices: Choices) -> None:
        self._was_asked_for = choices.proxy
        for name, words in self._commands(document).items():
            wrapped = wrapping.unwrap(words)
            if wrapped and (choices.proxy or self._is_stale(wrapped, choices)):
                options, command = wrapped.options, wrapped.command
            elif choices.proxy and not wrapping.runs_ctxwatch(words):
                options, command = [f"--name={name}"], words
            else:
                continue
            self._set(document, name, wrapping.wrap(choices.launcher, options, command))
            if not wrapping.has_fallback() and (home := choices.launcher.variables.get(_HOME)):
                document.set((*self.places.servers_at, name, "env", _HOME), home)

    def remove(self, document: Document) -> None:
        for name, wrapped in self._wrapped(document).items():
            self._set(document, name, wrapped.command)
            home = (*self.places.servers_at, name, "env", _HOME)
            if not wrapping.has_fallback() and document.get(home):
                document.remove(home)

    def program(self, document: Document) -> str | None:
        return next((wrapped.program for wrapped in self._wrapped(document).values()), None)

    def remarks(self, document: Document) -> list[str]:
        if not self._was_asked_for:
            return []
        wrapped, commands = self._wrapped(document), self._commands(document)
        remarks = [f"Through the proxy: {', '.join(wrapped) or 'no server'}."]
        if wrapped and not wrapping.has_fallback():
            remarks.append(
                "On Windows these servers do not start without ctxwatch:"
                " run `ctxwatch uninstall` before you delete it."
            )
        if left := [name for name in self._entries(document) if name not in commands]:
            remarks.append(f"Not a plain local command, and so left as it is: {', '.join(left)}.")
        return remarks

    def _is_stale(self, wrapped: wrapping.Wrapped, choices: Choices) -> bool:
        """An upgrade may move the files that our own wrapper looks for."""
        return wrapped.program == choices.launcher.words[0] or not os.path.exists(wrapped.program)

    def _entries(self, document: Document) -> dict[str, Any]:
        return mapping(document.get(self.places.servers_at))

    def _commands(self, document: Document) -> dict[str, list[str]]:
        """A remote server stays with its client, which may sign in to it."""
        commands = {}
        for name, entry in self._entries(document).items():
            program, arguments = mapping(entry).get("command"), mapping(entry).get("args", [])
            words: list[Any] = [program, *arguments] if isinstance(arguments, list) else [None]
            if program and all(isinstance(word, str) for word in words):
                is_local, variables = entry.get("type", "stdio") == "stdio", entry.get("env")
                is_safe = not wrapping.would_change(program, mapping(variables))
                if is_local and (is_safe or wrapping.unwrap(words)):
                    commands[name] = words
        return commands

    def _wrapped(self, document: Document) -> dict[str, wrapping.Wrapped]:
        found = {name: wrapping.unwrap(words) for name, words in self._all_words(document)}
        return {name: wrapped for name, wrapped in found.items() if wrapped}

    def _all_words(self, document: Document) -> list[tuple[str, list[str]]]:
        return [
            (name, [string(word) for word in (entry.get("command"), *sequence(entry.get("args")))])
            for name, entry in self._entries(document).items()
            if isinstance(entry, dict)
        ]

    def _set(self, document: Document, name: str, words: list[str]) -> None:
        keys = (*self.places.servers_at, name)
        document.set((*keys, "command"), words[0])
        if words[1:]:
            document.set((*keys, "args"), words[1:])
        else:
            document.remove((*keys, "args"))

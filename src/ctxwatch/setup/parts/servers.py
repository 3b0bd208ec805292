"""ctxwatch's MCP server, and its proxies in front of the user's."""

import os
from typing import Any

from ctxwatch.clients.install import Keys
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings.tool_sets import TOOL_SETS
from ctxwatch.formats.values import mapping, string
from ctxwatch.setup import wrapping
from ctxwatch.setup.documents import Document
from ctxwatch.setup.parts.base import InstallChoices, InstallPart

SERVER_NAME = "ctxwatch"
_HOME = "CTXWATCH_HOME"


class Server(InstallPart):
    """ctxwatch's own MCP server, among the client's."""

    title = "MCP tools"

    @property
    def path(self) -> str | None:
        return self.places.servers

    @property
    def _keys(self) -> Keys:
        return (*self.places.servers_at, SERVER_NAME)

    def add(self, document: Document, choices: InstallChoices) -> None:
        present = document.get(self._keys)
        if present is None and self.host.has_plugin() and not choices.tools:
            return
        if present is not None and not self.program(document):
            raise CtxwatchError(
                f"{self.path} has another server named {SERVER_NAME}; left as it is"
            )
        tools = choices.tools or self._tools(document) or self.host.tools
        entry = self.host.server_command([*choices.launcher.words, "mcp", "--tools", tools])
        if variables := choices.launcher.server_variables:
            key = self.host.server_variables_key
            entry[key] = mapping(mapping(present).get(key)) | variables
        if present is None:
            document.set(self._keys, self.host.server_fields | entry)
        for key, value in entry.items():
            document.set((*self._keys, key), value)

    def remove(self, document: Document) -> None:
        if self.program(document):
            document.remove(self._keys)

    def program(self, document: Document) -> str | None:
        words = self._words(document)
        is_ours = "mcp" in words and any("ctxwatch" in word for word in words)
        return words[0] if is_ours else None

    def remarks(self, document: Document) -> list[str]:
        if not self.program(document):
            return ["The ctxwatch plugin brings the MCP tools, so they are not added again."]
        tools = self._tools(document) or self.host.tools
        left_out = [name for name in TOOL_SETS if not {name, "all"} & set(tools.split(","))]
        hint = (
            f" Left out: {', '.join(left_out)}; `--tools {tools},{left_out[0]}` adds one."
            if left_out
            else ""
        )
        return [f"MCP tools: {tools}.{hint}"]

    def _tools(self, document: Document) -> str | None:
        words = self._words(document)
        return words[words.index("--tools") + 1] if "--tools" in words[:-1] else None

    def _words(self, document: Document) -> list[str]:
        return list(map(string, self.host.server_words(mapping(document.get(self._keys)))))


class Proxies(InstallPart):
    """`ctxwatch proxy`, before each of the client's local MCP servers."""

    title = "proxied servers"
    _was_asked_for = False

    @property
    def path(self) -> str | None:
        return self.places.servers

    def add(self, document: Document, choices: InstallChoices) -> None:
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
                document.set(self._home_of(name), home)

    def remove(self, document: Document) -> None:
        for name, wrapped in self._wrapped(document).items():
            self._set(document, name, wrapped.command)
            home = self._home_of(name)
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

    def _is_stale(self, wrapped: wrapping.Wrapped, choices: InstallChoices) -> bool:
        """An upgrade may move the files that our own wrapper looks for."""
        return wrapped.program == choices.launcher.words[0] or not os.path.exists(wrapped.program)

    def _home_of(self, server: str) -> Keys:
        return (*self.places.servers_at, server, self.host.server_variables_key, _HOME)

    def _entries(self, document: Document) -> dict[str, Any]:
        return mapping(document.get(self.places.servers_at))

    def _commands(self, document: Document) -> dict[str, list[str]]:
        """A remote server stays with its client, which may sign in to it."""
        commands = {}
        for name, entry in self._entries(document).items():
            words = self.host.server_words(mapping(entry))
            if words and words[0] and all(isinstance(word, str) for word in words):
                is_local = entry.get("type", "stdio") in ("stdio", "local")
                variables = mapping(entry.get(self.host.server_variables_key))
                is_safe = not wrapping.would_change(words[0], variables)
                if is_local and (is_safe or wrapping.unwrap(words)):
                    commands[name] = words
        return commands

    def _wrapped(self, document: Document) -> dict[str, wrapping.Wrapped]:
        found = {name: wrapping.unwrap(words) for name, words in self._all_words(document)}
        return {name: wrapped for name, wrapped in found.items() if wrapped}

    def _all_words(self, document: Document) -> list[tuple[str, list[str]]]:
        return [
            (name, list(map(string, self.host.server_words(entry))))
            for name, entry in self._entries(document).items()
            if isinstance(entry, dict)
        ]

    def _set(self, document: Document, name: str, words: list[str]) -> None:
        keys = (*self.places.servers_at, name)
        for key, value in self.host.server_command(words).items():
            document.set((*keys, key), value)
            if not (value or document.is_users((*keys, key))):
                document.remove((*keys, key))

"""ctxwatch's own MCP server, among the client's."""

from typing import Any

from ctxwatch.clients.install import Keys
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings.tool_sets import TOOL_SETS
from ctxwatch.formats.values import mapping, sequence, string
from ctxwatch.setup.documents import Document
from ctxwatch.setup.parts.base import Choices, Part

SERVER_NAME = "ctxwatch"


class Server(Part):
    title = "MCP tools"

    @property
    def path(self) -> str:
        return self.places.servers

    @property
    def _keys(self) -> Keys:
        return (*self.places.servers_at, SERVER_NAME)

    def add(self, document: Document, choices: Choices) -> None:
        present = document.get(self._keys)
        if present is None and self.host.has_plugin() and not choices.tools:
            return
        if present is not None and not self.program(document):
            raise CtxwatchError(
                f"{self.path} has another server named {SERVER_NAME}; left as it is"
            )
        program, *words = choices.launcher.words
        tools = choices.tools or self._tools(document) or self.host.tools
        entry: dict[str, Any] = {"command": program, "args": [*words, "mcp", "--tools", tools]}
        if variables := choices.launcher.server_variables:
            entry["env"] = mapping(mapping(present).get("env")) | variables
        if present is None:
            document.set(self._keys, self.host.server_fields | entry)
        for key, value in entry.items():
            document.set((*self._keys, key), value)

    def remove(self, document: Document) -> None:
        if self.program(document):
            document.remove(self._keys)

    def program(self, document: Document) -> str | None:
        entry = mapping(document.get(self._keys))
        words = [string(word) for word in (entry.get("command"), *sequence(entry.get("args")))]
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
        words = sequence(document.get((*self._keys, "args")))
        return string(words[words.index("--tools") + 1]) if "--tools" in words[:-1] else None

"""The contract for installing into a client: where it keeps its settings."""

import os
import shutil
import sys
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from ctxwatch.clients import all_clients
from ctxwatch.core.events import Json

Keys = tuple[str | int, ...]


class Places(NamedTuple):
    servers: str | None  # the file that lists MCP servers
    servers_at: Keys = ("mcpServers",)
    hooks: str | None = None
    status_line: str | None = None
    # The files whose status line this one's would hide, the strongest first.
    hidden_status_lines: tuple[str, ...] = ()
    # Where the `plugin.js` of its folder goes. That calls `ask`, from the `plugin.js` beside this.
    plugin: str | None = None


class HookCommand(NamedTuple):
    """`ctxwatch hook CLIENT`, written so that it ends well even when ctxwatch is gone."""

    native: str  # for the shell that `uses_powershell` names
    posix: str
    powershell: str
    timeout: int  # in the dialect's units


class Host(ABC):
    name: str
    title: str
    program: str | None = None
    tools = "core"  # unless the user chooses
    to_do: str  # what is left for the user after an install
    has_projects = True
    tested_version: str | None = None  # the latest that the tests run
    server_fields: ClassVar[Json] = {}  # what it wants in an MCP server's entry
    server_variables_key = "env"
    has_hook_groups = True  # whether an event lists groups of hooks, or the hooks themselves
    hook_file_fields: ClassVar[Json] = {}  # what its file of hooks needs beside them
    allows_trailing_commas = False  # in its JSON
    has_shell_for_status_line = True  # else its command is only split into words
    refreshes_status_line = True  # whether that takes a `refreshInterval`

    @abstractmethod
    def folder(self) -> str:
        """The folder of the user's own settings."""

    @abstractmethod
    def places(self, project: str | None) -> Places:
        """For one project, or with None for all."""

    def hook_entry(self, event: str, command: HookCommand) -> Json:
        """One hook, as its settings list it. The command must be among the top-level values."""
        return {"type": "command", "command": command.native, "timeout": command.timeout}

    def server_command(self, words: list[str]) -> Json:
        """The fields of a local MCP server's entry that start it. An empty one is left out."""
        return {"command": words[0], "args": words[1:]}

    def server_words(self, entry: Json) -> list[Any]:
        """The reverse of `server_command`, for an entry as the user wrote it."""
        arguments = entry.get("args", [])
        return [entry.get("command"), *arguments] if isinstance(arguments, list) else [None]

    def is_found(self) -> bool:
        return os.path.isdir(self.folder()) or bool(self.program and shutil.which(self.program))

    def uses_powershell(self) -> bool:
        """To run hooks; else it is a POSIX shell."""
        return sys.platform == "win32"

    def installed_version(self) -> str | None:
        """For a client whose transcripts do not name it."""
        return None

    def hook_blockers(self, cwd: str) -> list[tuple[str, str]]:
        """The settings and policies that keep our hooks from running in a folder: key and file."""
        return []

    def has_plugin(self) -> bool:
        """Whether ctxwatch's plugin is switched on, which brings an MCP server of its own."""
        return False


def hosts() -> dict[str, Host]:
    return {client.name: client.host for client in all_clients() if client.host}

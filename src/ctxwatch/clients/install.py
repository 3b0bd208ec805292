"""The contract for installing into a client: where it keeps its settings."""

import os
import shutil
import sys
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from ctxwatch.clients import all_clients

Keys = tuple[str | int, ...]


class Places(NamedTuple):
    servers: str  # the file that lists MCP servers
    servers_at: Keys = ("mcpServers",)
    hooks: str | None = None
    status_line: str | None = None
    # The files whose status line this one's would hide, the strongest first.
    hidden_status_lines: tuple[str, ...] = ()


class Host(ABC):
    name: str
    title: str
    program: str | None = None
    tools = "core"  # unless the user chooses
    to_do: str  # what is left for the user after an install
    has_projects = True
    tested_version: str | None = None  # the latest that the tests run
    server_fields: ClassVar[dict[str, str]] = {}  # what it wants in an MCP server's entry

    @abstractmethod
    def folder(self) -> str:
        """The folder of the user's own settings."""

    @abstractmethod
    def places(self, project: str | None) -> Places:
        """For one project, or with None for all."""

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

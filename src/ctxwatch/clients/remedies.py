"""What a client's user can type or set to spend less. Each agent's folder fills this in."""

import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from ctxwatch.core.events import Json


class Paste(NamedTuple):
    where: str  # completes "Paste this …": "into CLAUDE.md"
    text: str

    @classmethod
    def setting(cls, file: str, settings: Json) -> "Paste":
        return cls(f"into {file}, merged with what is there", json.dumps(settings))


class Remedies:
    """The base knows no commands, so the advice for its client is in words alone."""

    compact = "compact"
    start_afresh = "start a new session"
    # Where standing instructions go: for one project, and for all.
    project_rules = own_rules = "the agent's instructions"
    # The labels of what it loads at the start and the user can shorten: what it is, and how.
    trimmable: tuple[tuple[str, str, str], ...] = ()
    see_startup = ""  # how to see what the start-up load holds
    longer_cache: Paste | None = None  # from five minutes to an hour

    def switch_off_server(self, server: str) -> Paste | None:
        return None

    def switch_off_tools(self, server: str | None, tools: Sequence[str]) -> Paste | None:
        """Some of a server's tools, or with no server, some of the client's own."""
        return None

    def instruction_files(self, project: str) -> list[str]:
        """The paths that it loads at the start, if they exist."""
        return []

    def servers(self, project: str) -> list[str]:
        """The names of the MCP servers in its settings."""
        return []


def named_in(folders: Sequence[str], *names: str) -> list[str]:
    return [os.path.join(folder, *name.split("/")) for folder in folders for name in names]

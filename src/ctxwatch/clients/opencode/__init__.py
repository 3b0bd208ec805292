"""OpenCode: all sessions are rows of one SQLite database."""

import os
from collections.abc import Iterable

from ctxwatch.clients.base import Agent, part
from ctxwatch.clients.opencode import folders, limits
from ctxwatch.clients.todos import TodoTool
from ctxwatch.core.events import Facts, Json, Run, Trigger, Window
from ctxwatch.formats.source import Found, Source, file_of


class OpenCode(Agent):
    name = "opencode"
    title = "OpenCode"
    bytes_per_token = 3.4
    tokens_per_item = 20
    edit_keys = ("oldString", "newString", "content")
    reader = "reader:OpenCodeReader"
    unlogged_calls = "OpenCode's unlogged calls for titles"
    folder_variable = "OPENCODE_CONFIG_DIR"
    hooks = part("hooks:OpenCodeDialect")
    host = part("install:OpenCodeHost")
    mcp = part("mcp:OpenCodeIdentity")
    remedies = part("remedies:OpenCodeRemedies")
    todos = TodoTool("todowrite", "todos", "content")

    def folders(self) -> list[str]:
        """The databases alone: beside them lie whole checkouts, and the user's keys."""
        return folders.databases()

    def is_transcript(self, path: str) -> bool:
        return self.is_database(path)

    def is_database(self, path: str) -> bool:
        return folders.is_database(path)

    def sessions_in(self, file: Found) -> Iterable[Found]:
        from ctxwatch.clients.opencode.database import sessions_in

        return sessions_in(file)

    def open_session(self, key: str, cursor: Json | None, *, keeps_text: bool) -> Source | None:
        if os.path.exists(key) or not self.is_database(key.rpartition("#")[0]):
            return None
        from ctxwatch.clients.opencode.source import Session

        return Session(key, cursor, keeps_text=keeps_text)

    def subagent_files(self, path: str, run: Run) -> Iterable[str]:
        from ctxwatch.clients.opencode.database import descendants

        return descendants(path.rpartition("#")[0], run.id)

    def supersedes(self, path: str, other: str) -> bool:
        """A database that was moved carries on its sessions."""
        return os.path.isfile(file_of(path)) and not os.path.isfile(file_of(other))

    def windows(self, facts: Facts, cwd: str | None) -> list[Window]:
        return limits.windows(facts, cwd)

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        return limits.triggers(facts, cwd, window)

"""pi: one file per session, whose entries form a tree."""

import os

from ctxwatch.clients.base import Agent, McpIdentity, part
from ctxwatch.clients.pi import limits, settings
from ctxwatch.core.events import Facts, Json, Trigger, Window
from ctxwatch.formats.config_files import folders_from


class Pi(Agent):
    name = title = "pi"
    edit_keys = ("oldText", "newText", "content")
    bytes_per_token = 3.7
    tokens_per_item = 10
    reader = "reader:PiReader"
    folder_variable = settings.FOLDER_VARIABLE
    script_tool = "codemode"
    hooks = part("hooks:PiDialect")
    host = part("install:PiHost")
    remedies = part("remedies:PiRemedies")
    mcp = McpIdentity("pi", loads_on_demand=True)
    todos = part("todos:PiTodos")

    def folders(self) -> list[str]:
        usual = (os.path.join(folder, "sessions") for folder in settings.homes())
        return [*folders_from("PI_CODING_AGENT_SESSION_DIR"), *settings.session_folders(), *usual]

    def is_transcript(self, path: str) -> bool:
        return path.endswith(".jsonl")

    def recognises(self, record: Json) -> bool:
        if record.get("type") == "session":
            return "id" in record and "cwd" in record
        return record.get("type") == "message" and "parentId" in record and "message" in record

    def windows(self, facts: Facts, cwd: str | None) -> list[Window]:
        return super().windows(facts, cwd) + limits.windows(facts)

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        return limits.triggers(facts, cwd, window)

"""GitHub Copilot CLI: a folder per session, with one log of events for it and its subagents."""

import os

from ctxwatch.clients.base import Agent, part
from ctxwatch.clients.copilot.folders import FOLDER_VARIABLE, SESSIONS, TRANSCRIPT, homes
from ctxwatch.core.events import CONFIGURED, DEFAULT, Facts, Json, Trigger, Window
from ctxwatch.formats.config_files import positive_number

COMPACTION_SHARE = 0.8
_EVENT_FAMILIES = ("session.", "user.", "assistant.", "tool.")


class Copilot(Agent):
    name = "copilot"
    title = "Copilot CLI"
    edit_keys = ("old_str", "new_str", "file_text")
    bytes_per_token = 3.7
    tokens_per_item = 10
    reader = "reader:CopilotReader"
    folder_variable = FOLDER_VARIABLE
    side_files = ("rewind-file-snapshots", "rewind-snapshots")
    hooks = part("hooks:CopilotDialect")
    host = part("install:CopilotHost")
    remedies = part("remedies:CopilotRemedies")
    mcp = part("mcp:CopilotIdentity")
    telemetry = part("telemetry:CopilotTelemetry")
    todos = part("todos:CopilotTodos")

    def folders(self) -> list[str]:
        return [os.path.join(folder, SESSIONS) for folder in homes()]

    def is_transcript(self, path: str) -> bool:
        return os.path.basename(path) == TRANSCRIPT

    def recognises(self, record: Json) -> bool:
        is_event = str(record.get("type")).startswith(_EVENT_FAMILIES)
        return is_event and "data" in record and "parentId" in record

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        share = positive_number(os.environ.get("COPILOT_BACKGROUND_COMPACTION_THRESHOLD"))
        found = [Trigger(round(window.tokens * share), CONFIGURED)] if share and share <= 1 else []
        return [*found, Trigger(round(window.tokens * COMPACTION_SHARE), DEFAULT)]

    def running_sessions(self) -> dict[str, str]:
        from ctxwatch.clients.copilot.open_sessions import open_sessions

        return open_sessions()

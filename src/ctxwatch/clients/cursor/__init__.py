"""Cursor's agent. Its transcripts hold no token counts and no tool results."""

import os
from collections.abc import Iterable

from ctxwatch.clients.base import Agent, McpIdentity, part
from ctxwatch.core.events import ASSUMED, Facts, Json, Run, Trigger, Window
from ctxwatch.formats.config_files import home
from ctxwatch.formats.reader import stem_of
from ctxwatch.formats.values import keyword

TRANSCRIPTS, SUBAGENTS = "agent-transcripts", "subagents"


class Cursor(Agent):
    name = "cursor"
    title = "Cursor"
    edit_keys = ("old_string", "new_string", "contents")
    bytes_per_token = 3.5
    tokens_per_item = 10
    gauge_note = (
        "Cursor logs no token counts and no tool results, so its gauge is a low estimate."
        " Its CLI tells the counts to the status line: run `ctxwatch install cursor`."
    )
    reader = "reader:CursorReader"
    logs_tool_results = False
    tells_usage = True
    hooks = part("hooks:CursorDialect")
    host = part("install:CursorHost")
    mcp = McpIdentity("cursor", loads_on_demand=True)

    def folders(self) -> list[str]:
        return [home(".cursor", "projects")]

    def is_transcript(self, path: str) -> bool:
        return path.endswith(".jsonl") and TRANSCRIPTS in path.split(os.sep)[-4:-1]

    def recognises(self, record: Json) -> bool:
        if "type" in record:
            return bool(record["type"] == "turn_ended")
        role = keyword(record.get("role"))
        return role in ("user", "assistant") and type(record.get("message")) is dict

    def told_run_of(self, path: str) -> str | None:
        is_main = self.is_transcript(path) and os.path.basename(os.path.dirname(path)) != SUBAGENTS
        return stem_of(path) if is_main else None

    def subagent_files(self, path: str, run: Run) -> Iterable[str]:
        here = os.path.dirname(path)
        for folder in (os.path.join(here, SUBAGENTS), os.path.join(here, run.id, SUBAGENTS)):
            _, _, files = next(os.walk(folder), (folder, [], []))
            yield from (os.path.join(folder, file) for file in files if file.endswith(".jsonl"))

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        return [Trigger(None, ASSUMED)]

"""Claude Code: one JSON Lines file per session, and one per subagent beside it."""

import os
from collections.abc import Iterable

from ctxwatch.clients.base import Agent, part
from ctxwatch.clients.claude_code import limits
from ctxwatch.clients.claude_code.folders import config_folders
from ctxwatch.core.events import THINKING, TOOL_RESULTS, Facts, Json, Run, Trigger, Window
from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.values import name

# Records that can open a file, or fill one, with no message among them.
_BOOKKEEPING = ("summary", "file-history-snapshot", "api-request-route")
# How far a process's start may lie after the start that its session file states.
_CLOCK_SLACK_S = 60


class ClaudeCode(Agent):
    name = "claude-code"
    title = "Claude Code"
    unlogged_calls = "Claude Code's unlogged calls for summaries, titles and its web tools"
    bytes_per_token = 3.0
    tokens_per_item = 30
    reader = "reader:ClaudeReader"
    silently_clears = (THINKING, TOOL_RESULTS)
    folder_variable = "CLAUDE_CONFIG_DIR"
    side_files = (".meta.json", "journal.jsonl", "sessions-index.json", "tool-results")
    hooks = part("hooks:ClaudeCodeDialect")
    host = part("install:ClaudeCodeHost")
    remedies = part("remedies:ClaudeCodeRemedies")
    mcp = part("mcp:ClaudeIdentity")
    telemetry = part("telemetry:ClaudeTelemetry")
    todos = part("todos:ClaudeTodos")

    def folders(self) -> list[str]:
        return [os.path.join(folder, "projects") for folder in config_folders()]

    def is_transcript(self, path: str) -> bool:
        folder, file = os.path.split(path)
        is_other = file == "journal.jsonl" or os.path.basename(folder) in ("memory", "tool-results")
        return file.endswith(".jsonl") and not is_other

    def recognises(self, record: Json) -> bool:
        kind = record.get("type")
        if kind in ("user", "assistant"):
            return type(record.get("message")) is dict
        return kind in _BOOKKEEPING or (kind is not None and "sessionId" in record)

    def subagent_files(self, path: str, run: Run) -> Iterable[str]:
        if run.parent_id:
            return
        folder = os.path.dirname(path)
        for session_folder in {os.path.splitext(path)[0], os.path.join(folder, run.session_id)}:
            for parent, _, files in os.walk(os.path.join(session_folder, "subagents")):
                yield from filter(self.is_transcript, (os.path.join(parent, f) for f in files))
        # Versions before 2.1 put them beside the session's own file.
        beside = (file for file in os.listdir(folder) if file.startswith("agent-"))
        yield from filter(self.is_transcript, (os.path.join(folder, file) for file in beside))

    def parent_file(self, path: str) -> str | None:
        session, found, _ = path.partition(f"{os.sep}subagents{os.sep}")
        return f"{session}.jsonl" if found else None

    def windows(self, facts: Facts, cwd: str | None) -> list[Window]:
        return limits.windows(facts, cwd)

    def triggers(self, facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
        return limits.triggers(facts, cwd, window)

    def running_sessions(self) -> dict[str, str]:
        running = {}
        for config in config_folders():
            folder = os.path.join(config, "sessions")
            for file in os.listdir(folder) if os.access(folder, os.R_OK) else ():
                session = load_json(os.path.join(folder, file)) if file.endswith(".json") else {}
                if name(session.get("sessionId")) and _is_running(session):
                    running[name(session["sessionId"])] = name(session.get("status"))
        return running


def _is_running(session: Json) -> bool:
    """A killed client leaves its file behind, and its process id may have been used again."""
    import psutil

    try:
        started = psutil.Process(session["pid"]).create_time()
        return bool(started <= session.get("startedAt", float("inf")) / 1000 + _CLOCK_SLACK_S)
    except (psutil.Error, KeyError, TypeError, ValueError, OverflowError):
        return False

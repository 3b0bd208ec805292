"""What each client's hooks say, and how they are answered. Hooks import this: it stays light."""

import json
import os
from typing import ClassVar

from ctxwatch.core.events import Json
from ctxwatch.formats.values import MAX_COUNT, mapping, name, string

# The moments at which a hook runs.
STARTED = "started"  # a session begins or resumes
STEP = "step"  # a request follows, and the agent can be told something
STOP = "stop"  # the turn is over: text for the agent would start it again
COMPACTING = "compacting"
SUMMARISED = "summarised"
COMPACTED = "compacted"

CLIENT_TIMEOUT_S = 15  # what `install` asks a client to allow; hooks give up sooner by themselves


class Call:
    """What a client hands to a hook or to the status line."""

    def __init__(self, client: str, payload: Json) -> None:
        self.client = client
        self.event = name(payload.get("hook_event_name"))
        self.moment: str | None = None  # None where ctxwatch has nothing to do
        self.session_id = self.run_id = name(payload.get("session_id"))
        self.transcript = os.path.expanduser(name(payload.get("transcript_path")))
        self.cwd = name(payload.get("cwd")) or None
        model = payload.get("model")
        self.model = name(mapping(model).get("id", model))
        size = mapping(payload.get("context_window")).get("context_window_size")
        self.window = size if type(size) is int and 0 < size < MAX_COUNT else None
        self.summary = ""
        self.follows_tool = "Tool" in self.event  # in every client's names for its events


class Dialect:
    client: str
    events: ClassVar[dict[str, str]]  # those that `install` asks for, with their moments
    other_events: ClassVar[dict[str, str]] = {}  # understood too, for hooks written by hand
    units_per_second = 1  # of a hook's `timeout`
    # Whether a hook announces each compaction before the transcript shows it.
    announces_compaction = False
    most_bytes: int | None = None  # of a hook's text for the agent, where the client caps them

    def read(self, payload: Json) -> Call:
        call = Call(self.client, payload)
        call.moment = self.events.get(call.event) or self.other_events.get(call.event)
        return call

    def answer(self, call: Call, to_user: str, to_agent: str) -> str:
        reply: Json = {"systemMessage": to_user} if to_user else {}
        if to_agent:
            reply["hookSpecificOutput"] = {
                "hookEventName": call.event,
                "additionalContext": to_agent,
            }
        return json.dumps(reply) if reply else ""


class ClaudeCodeDialect(Dialect):
    client = "claude-code"
    events: ClassVar = {
        "SessionStart": COMPACTED,
        "UserPromptSubmit": STEP,
        "PostToolBatch": STEP,  # once a round, and also after calls that failed to start
        "Stop": STOP,
        "PreCompact": COMPACTING,
        "SubagentStop": SUMMARISED,
    }
    other_events: ClassVar = dict.fromkeys(("PostToolUse", "PostToolUseFailure"), STEP)
    announces_compaction = True

    def read(self, payload: Json) -> Call:
        call = super().read(payload)
        if call.moment == SUMMARISED:
            call.summary = string(payload.get("last_assistant_message"))
            if payload.get("agent_type") != "":  # a real subagent, not the summariser
                call.moment = None
        elif call.moment == COMPACTED and payload.get("source") != "compact":
            call.moment = STARTED
        elif agent := name(payload.get("agent_id")):
            call.run_id = f"{call.session_id}:{agent}"
            call.transcript = _claude_subagent_file(call.transcript, agent)
        return call

    def answer(self, call: Call, to_user: str, to_agent: str) -> str:
        # Whatever this hook prints goes to the summariser as it is.
        return to_agent if call.moment == COMPACTING else super().answer(call, to_user, to_agent)


class CodexDialect(Dialect):
    client = "codex"
    events: ClassVar = {
        "SessionStart": STEP,
        "UserPromptSubmit": STEP,
        "PostToolUse": STEP,
        "Stop": STOP,
    }
    most_bytes = 9_800  # it cuts the middle out of 2,500 tokens, at four bytes each

    def read(self, payload: Json) -> Call:
        call = super().read(payload)
        call.run_id = name(payload.get("agent_id")) or call.session_id
        return call


class GeminiDialect(Dialect):
    client = "gemini"
    events: ClassVar = {"BeforeAgent": STEP, "AfterTool": STEP, "AfterAgent": STOP}
    units_per_second = 1000

    def read(self, payload: Json) -> Call:
        """A subagent's calls come in its parent's name. Only its newer file gives it away."""
        call = super().read(payload)
        if call.event == "AfterTool" and payload.get("tool_name") != "invoke_agent":
            working = _newer_files(call.transcript, os.path.basename(call.session_id))
            if len(working) > 1:
                call.moment = None  # there is no telling whose call it is
            elif working:
                call.transcript = working[0]
                call.run_id = os.path.splitext(os.path.basename(working[0]))[0]
        return call


DIALECTS = {each.client: each for each in (ClaudeCodeDialect(), CodexDialect(), GeminiDialect())}


def _claude_subagent_file(parent: str, agent: str) -> str:
    """Hooks name the parent's transcript even inside a subagent."""
    file = f"agent-{os.path.basename(agent)}.jsonl"
    for folder, _, files in os.walk(os.path.join(os.path.splitext(parent)[0], "subagents")):
        if file in files:
            return os.path.join(folder, file)
    return os.path.join(os.path.dirname(parent), file)  # as before version 2.1


def _newer_files(path: str, folder_beside: str) -> list[str]:
    try:
        written = os.path.getmtime(path)
        with os.scandir(os.path.join(os.path.dirname(path), folder_beside or "-")) as files:
            return [f.path for f in files if f.is_file() and f.stat().st_mtime > written]
    except OSError:
        return []

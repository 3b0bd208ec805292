"""The sessions that a terminal has open, and whether each is waiting for the user."""

import os

from ctxwatch.clients.copilot.folders import SESSIONS, TRANSCRIPT, ending_of, homes
from ctxwatch.clients.copilot.speakers import ASKING_TOOLS
from ctxwatch.formats.config_files import files_in, load_json
from ctxwatch.formats.jsonl import parse
from ctxwatch.formats.values import mapping, name

_CLOCK_SLACK_S = 2
# Each of these ends a question about the call that it names, or with no call, all questions.
_ANSWERS = ("permission.completed", "tool.execution_complete", "abort", "session.resume")


def open_sessions() -> dict[str, str]:
    found = {}
    for home in homes():
        for session, state in load_json(os.path.join(home, "open-sessions-state.json")).items():
            folder = os.path.join(home, SESSIONS, os.path.basename(name(session)))
            if any(map(_is_held, files_in(folder, ".lock"))):
                is_working = mapping(state).get("working") is True
                is_asking = is_working and _has_open_question(os.path.join(folder, TRANSCRIPT))
                found[name(session)] = "waiting" if is_asking else "busy" if is_working else "idle"
    return found


def _is_held(lock: str) -> bool:
    """A killed client leaves its `inuse.PID.lock` behind, and the id may have been used again."""
    import psutil

    try:
        process = psutil.Process(int(os.path.basename(lock).split(".")[1]))
        return bool(process.create_time() <= os.path.getmtime(lock) + _CLOCK_SLACK_S)
    except (psutil.Error, OSError, ValueError, OverflowError):
        return False


def _has_open_question(transcript: str) -> bool:
    lines = ending_of(transcript).split(b"\n")
    asked: set[str] = set()
    for record in (record for line in lines for record in parse(line)[0]):
        kind, data = record.get("type"), mapping(record.get("data"))
        call = name((mapping(data.get("permissionRequest")) or data).get("toolCallId"))
        needs_permission = kind == "permission.requested" and not data.get("resolvedByHook")
        is_question = kind == "tool.execution_start" and data.get("toolName") in ASKING_TOOLS
        if needs_permission or is_question:
            asked.add(call)
        elif kind in _ANSWERS:
            asked = asked - {call} if call else set()
    return bool(asked)

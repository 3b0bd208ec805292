"""Runs `hook` and `statusline` as a client does: in a process of their own, with JSON on stdin."""

import json
import os
import subprocess
from typing import NamedTuple

from tests.support.command import COMMAND, report

WINDOW = {"context_window": {"context_window_size": 200_000}}


class Said(NamedTuple):
    to_user: str = ""
    to_agent: str = ""


def run(arguments, payload, **variables):
    """What it printed. It must always exit 0, and leave stderr empty."""
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    command, environment = [*COMMAND, *arguments], os.environ | variables
    done = subprocess.run(command, input=data, env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def payload_of(log, event, **fields):
    session = getattr(log, "session", None) or log.path.stem.rpartition("-")[2]
    return {"session_id": session, "transcript_path": str(log), "hook_event_name": event, **fields}


def hook(log, event="PostToolBatch", client="claude-code", **fields):
    printed = run(["hook", client], payload_of(log, event, **fields))
    answer = json.loads(printed or "{}")
    assert answer.keys() <= {"systemMessage", "hookSpecificOutput"}  # nothing that could block
    specific = answer.get("hookSpecificOutput", {"hookEventName": event})
    assert specific["hookEventName"] == event
    return Said(answer.get("systemMessage", ""), specific.get("additionalContext", ""))


def after_compaction(log, **fields):
    return hook(log, "SessionStart", source="compact", **fields).to_agent


def logged_errors():
    checks = report("doctor")["checks"]
    return [c["finding"] for c in checks if c["subject"] == "Hook errors" and c["fix"]]

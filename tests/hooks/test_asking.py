"""A request for permission shows as "waiting" until there is a sign of the answer.

This process stands in for the client: it runs the hook, and starts the command that was allowed.
"""

import json
import subprocess
import sys
import time

import pytest

from tests.support.command import COMMAND, report
from tests.support.transcripts import Claude, Codex, Gemini


def hook(client, event, log, session, **fields):
    payload = {"hook_event_name": event, "session_id": session, "transcript_path": str(log)}
    sent = json.dumps(payload | fields).encode()
    return subprocess.run([*COMMAND, "hook", client], input=sent, capture_output=True).stdout


def activity():
    return report("status")[0]["run"]["activity"]


@pytest.fixture
def codex():
    log = Codex().message("user", "Go.").call("exec_command", {"cmd": "make"}).tokens(900, 900)
    assert activity() is None
    assert hook("codex", "PermissionRequest", log, "t1") == b""  # which decides nothing
    assert activity() == "waiting"
    return log


def test_an_allowed_command_ends_the_wait(codex):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as command:
        assert activity() is None
        command.communicate(b"\n")
    hook("codex", "PostToolUse", codex, "t1")
    assert activity() is None


def test_a_refusal_ends_it(codex):
    codex.clock = time.time()
    codex.result("aborted by user")
    assert activity() is None


def test_gemini_waits_only_for_permission():
    log = Gemini().message("m1", "gemini", "Hm.", 900)
    for kind, expected in [("Other", None), ("ToolPermission", "waiting")]:
        hook("gemini", "Notification", log, "g1", notification_type=kind)
        assert activity() == expected


def test_an_open_question_needs_no_hook():
    log = Codex().message("user", "Go.").call("request_user_input", {}).tokens(900, 900)
    assert activity() == "waiting"
    log.result("Blue.")
    assert activity() is None


def test_a_question_of_long_ago_waits_no_more():
    use = {"type": "tool_use", "id": "c", "name": "AskUserQuestion", "input": {}}
    Claude(start=time.time() - 86_400).reply(900, content=[use])
    assert report("runs")[0]["run"]["activity"] is None

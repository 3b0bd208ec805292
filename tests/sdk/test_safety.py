"""Secrets, ignored files and paths. Paths in system folders are only ever checked, not written."""

import json
import os
import re
import sys
import tempfile
from hashlib import sha1
from pathlib import Path
from uuid import uuid4

import pytest

from ctxwatch import (
    ContextError,
    ContextMonitor,
    ManagerConfig,
    MultiAgentMonitor,
    load_ignore_patterns,
    redact_sensitive,
    should_include_content,
    validate_monitor_path,
)
from ctxwatch.compat.praisonai.snapshots import paths
from tests.sdk.programs import user

KEY = "sk-ant-api03-" + "Zx9Qw7Er" * 11
FORMATS = pytest.mark.parametrize("format", ["human", "json"])
POSIX_ONLY = pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege on Windows")


def snapshot(messages, format, **options):
    path = ContextMonitor(True, format=format, **options).snapshot(messages, agent_name=KEY)
    return Path(path).read_text(encoding="utf-8")


def chat_call(arguments, result):
    call = {"id": "c", "function": {"name": "tool", "arguments": json.dumps(arguments)}}
    answer = {"role": "tool", "tool_call_id": "c", "content": result}
    return [{"role": "assistant", "tool_calls": [call]}, answer]


def anthropic_call(arguments, result):
    call = {"type": "tool_use", "id": "c", "name": "tool", "input": arguments}
    content = [{"type": "text", "text": result}]
    answer = {"type": "tool_result", "tool_use_id": "c", "content": content}
    return [{"role": "assistant", "content": [call]}, user([answer])]


def responses_call(arguments, result):
    call = {
        "type": "function_call",
        "call_id": "c",
        "name": "tool",
        "arguments": json.dumps(arguments),
    }
    return [call, {"type": "function_call_output", "call_id": "c", "output": result}]


DIALECTS = pytest.mark.parametrize("call", [chat_call, anthropic_call, responses_call])


@FORMATS
@DIALECTS
def test_secrets_are_redacted_at_any_depth(call, format):
    harmless = "The token count of 550e8400-e29b-41d4-a716-446655440000 is 12."
    arguments = {
        "db": [{"password": "correct horse"}],
        "headers": {"Authorization": "Basic dXNlcjpodW50ZXIy"},
    }
    messages = [
        user([{"type": "text", "text": f"{KEY[:30]}\x1b[0m{KEY[30:]}"}]),
        user(harmless),
        *call(arguments, "postgres://app:s3cr3tpw@db/shop"),
    ]
    before = json.dumps(messages)
    secrets = (KEY[-20:], "horse", "dXNlcjpodW50ZXIy", "s3cr3tpw")
    redacted, bare = snapshot(messages, format), snapshot(messages, format, redact_sensitive=False)
    assert [(each in redacted, each in bare) for each in secrets] == [(False, True)] * 4
    assert harmless in redacted and "password" in redacted
    assert json.dumps(messages) == before


TAIL = "Zx9Qw7Er" * 5


@pytest.mark.parametrize(
    "text",
    [
        *(f"<{start}{TAIL}>" for start in ("sk-", "sk-proj-", "sk-ant-", "ya29.", "goog-")),
        f"<AIza{TAIL[:35]}>",
        *(f"<{start}{TAIL[:16].upper()}>" for start in ("AKIA", "ASIA")),
        *(f"{label}: <{TAIL}>" for label in ("Password", "SECRET", "token", "api_key", "api key")),
        *(f"{label} <{TAIL}>" for label in ("Authorization:", "bearer", "aws_secret_access_key =")),
        'password="<correct horse>"',
    ],
)
def test_what_praisonai_redacts(text):
    before, secret, after = re.split("[<>]", text)
    assert redact_sensitive(before + secret + after) == f"{before}[REDACTED]{after}"


def test_what_only_praisonai_destroys():
    text = f'commit {sha1(b"").hexdigest()}, run {uuid4()}: {{"token": null, "token count": 12}}'
    text += " x-goog-user-project-billing-account"
    assert redact_sensitive(text) == text


def test_redact_sensitive_follows_the_users_patterns(monkeypatch):
    monkeypatch.setenv("CTXWATCH_REDACT_PATTERNS", r"ACME-\d+")
    assert redact_sensitive(f"{KEY} and ACME-42") == "[REDACTED] and [REDACTED]"


@FORMATS
@DIALECTS
@pytest.mark.parametrize("ignore_file", [".praisonignore", ".ctxwatchignore"])
def test_ignored_files_are_left_out(home, call, format, ignore_file):
    Path(ignore_file).write_text(
        "# private\r\n*.pem\r\nhr/\r\nmy notes.txt\r\n", encoding="utf-8-sig"
    )
    messages = [
        *call({"path": str(home / "hr/pay.csv")}, "HIDDEN"),
        *call({"file_path": "src\\..\\hr\\pay.csv"}, "HIDDEN"),
        *call({"path": "site.pem", "content": "HIDDEN"}, "Written."),
        *call({"command": "cat 'my notes.txt'|head"}, "HIDDEN"),
        *call({"command": "grep -r x ."}, "./hr/pay.csv:3:HIDDEN\nsrc/a.py:1:first shown"),
        *call({"path": "src/hr.py"}, "second shown"),
        user([{"type": "file", "file": {"filename": "site.pem", "file_data": "HIDDEN"}}]),
    ]
    text = snapshot(messages, format, redact_sensitive=False)
    assert "HIDDEN" not in text and "site.pem is an ignored file" in text
    assert "first shown" in text and "second shown" in text


def test_include_lists_and_exceptions():
    Path(".ctxwatchignore").write_text("*.md\n!README.md\n", encoding="utf-8")
    Path(".praisoninclude").write_text("*.md\n\n*.py\n", encoding="utf-8")
    names = ("README.md", "a/b.py", "notes.md", "data.csv")
    text = snapshot([m for name in names for m in chat_call({"path": name}, f"in {name}")], "human")
    assert [f"in {name}" in text for name in names] == [True, True, False, False]
    assert load_ignore_patterns() == (["*.md"], ["*.md", "*.py"])
    verdicts = [should_include_content(name, *load_ignore_patterns()) for name in names[1:]]
    assert verdicts == [True, False, False]


def test_an_unreadable_ignore_file_stops_the_snapshot(complaints):
    Path(".praisonignore").write_bytes(b"caf\xe9.txt")
    assert ContextMonitor(True).snapshot([user("Hi.")]) is None
    assert ".praisonignore" in complaints.pop() and not Path("context.txt").exists()


@pytest.mark.parametrize(
    "path",
    [
        *("/etc/x", "//etc/./x", "/USR/lib/x", "/var/log/x", "/private/etc/x", "\\etc\\x"),
        *(
            "C:\\Windows\\System32\\x",
            "c:/windows./x",
            "\\\\?\\D:\\Program Files\\x",
            "\\Windows\\x",
        ),
        *("../x", "a\\..\\..\\x", "a\0b"),
    ],
)
def test_paths_that_are_refused(path):
    assert not validate_monitor_path(path, allow_absolute=True)[0]
    for make in (ContextMonitor().set_path, MultiAgentMonitor, lambda p: ContextMonitor(path=p)):
        with pytest.raises(ContextError, match="cannot write snapshots"):
            make(path)


def test_paths_that_are_fine(home, monkeypatch):
    assert ContextMonitor(True, "~/etc/windows/x.txt").snapshot([]) == str(
        home / "etc/windows/x.txt"
    )
    assert validate_monitor_path(os.path.join(tempfile.gettempdir(), "x"), True) == (True, "")
    assert not any(validate_monitor_path(each)[0] for each in (home / "x", "D:\\x", "\\x", "~/x"))
    assert ManagerConfig(monitor_path="/elsewhere/x", allow_absolute_paths=True)
    assert validate_monitor_path(home / "base/x", True, home / "base")[0]
    assert not validate_monitor_path(home / "base2/x", True, home / "base")[0]
    with pytest.raises(ContextError, match="allow_absolute_paths"):
        ManagerConfig(monitor_path="/elsewhere/x")
    monkeypatch.setenv("HOME", "/var/lib/app")
    verdicts = [validate_monitor_path(f"/var/lib/{each}/x", True)[0] for each in ("app", "app2")]
    assert sys.platform == "win32" or verdicts == [True, False]


@POSIX_ONLY
def test_a_link_made_later_does_not_lead_into_a_system_folder(home, monkeypatch, complaints):
    system = (home / "system").resolve()
    system.mkdir()
    monkeypatch.setattr(paths, "_POSIX_SYSTEM", [str(system).lower()])
    monitor = ContextMonitor(True, "logs/context.txt")
    Path("logs").symlink_to(system)
    assert (monitor.snapshot([user("Hi.")]), os.listdir(system)) == (None, [])
    assert "system folder" in complaints.pop()
    assert not validate_monitor_path("logs/context.txt")[0]

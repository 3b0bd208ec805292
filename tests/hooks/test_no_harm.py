"""`run` itself checks for exit 0 and an empty stderr."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import platformdirs
import pytest

from ctxwatch.core.files import config_folder, data_folder
from tests.hooks.calls import WINDOW, hook, logged_errors, payload_of, run
from tests.support.command import COMMAND, ctxwatch
from tests.support.transcripts import Claude

HOOK = ["hook", "claude-code"]
both = pytest.mark.parametrize("command", [HOOK, ["statusline"]], ids=["hook", "statusline"])


@pytest.fixture
def full():
    """A call that would be answered with a warning."""
    return payload_of(Claude().prompt().reply(155_000), "PostToolBatch", **WINDOW)


@both
@pytest.mark.parametrize("data", [b"", b"{", b"[1]", b"\xff\xfe\0", b'{"a":' * 100_000], ids=len)
def test_bad_input(command, data):
    assert run(command, data) == ""
    assert "the input is" in logged_errors()[0]


@pytest.mark.parametrize(
    "arguments", [["hook"], ["hook", "x"], [*HOOK, "-z"], ["statusline", "-z"]]
)
def test_unknown_arguments(arguments, full):
    assert run(arguments, full) == ""
    assert " takes " in logged_errors()[0]


@pytest.mark.parametrize("kind", ["missing", "folder", "not a transcript", "pipe"])
def test_a_transcript_that_cannot_be_read(kind, full, home):
    path = home / "other.jsonl"
    if kind == "folder":
        path.mkdir()
    elif kind == "not a transcript":
        path.write_bytes(b"\0\1\2\n")
    elif kind == "pipe" and hasattr(os, "mkfifo"):
        os.mkfifo(path)
    assert run(HOOK, full | {"transcript_path": str(path)}) == ""
    assert "other.jsonl" in logged_errors()[0]


def test_a_new_session_has_no_transcript_and_that_is_no_error(full, home):
    first = {"hook_event_name": "UserPromptSubmit", "transcript_path": str(home / "none.jsonl")}
    assert run(HOOK, full | first) == ""
    assert logged_errors() == []


@both
def test_broken_settings(command, full):
    settings = Path(os.environ["CTXWATCH_HOME"], "config.toml")
    settings.parent.mkdir()
    settings.write_text("window = ", encoding="utf-8")
    assert run(command, full) != ""
    settings.unlink()
    assert "config.toml" in logged_errors()[0]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on file size")
def test_a_full_disk_keeps_the_figure_and_repeats_nothing(full):
    def on_full_disk(arguments):
        command = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", *COMMAND, *arguments]
        data = json.dumps(full).encode()
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout

    assert b"155k/200k" in on_full_disk(["statusline"])
    assert b"nearly full" in on_full_disk(HOOK)
    assert on_full_disk(HOOK) == b""


def test_with_nowhere_to_remember_a_warning_it_gives_none(full):
    Path(os.environ["CTXWATCH_HOME"]).touch()
    assert run(HOOK, full) == ""
    assert "155k/200k" in run(["statusline"], full)


def test_a_locked_or_damaged_store_is_of_no_concern():
    assert ctxwatch("sync").code == 0
    store = Path(os.environ["CTXWATCH_HOME"], "store.db")
    with closing(sqlite3.connect(store, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert hook(Claude("s1").prompt().reply(155_000), **WINDOW).to_agent
    store.write_bytes(b"not a database" * 100)
    assert hook(Claude("s2").prompt().reply(155_000), **WINDOW).to_agent


def test_it_gives_up_when_the_input_never_ends():
    with subprocess.Popen([*COMMAND, *HOOK], stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0
    assert "gave up" in logged_errors()[0]


def test_a_client_that_has_gone_is_no_failure(full):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *HOOK], **pipes) as process:
        process.stdout.close()
        process.stdin.write(json.dumps(full).encode())
    assert process.returncode == 0


def test_a_giant_prompt_in_the_input_and_the_transcript_silences_no_warning():
    prompt = "word " * 3_000_000 + '"🎉\ud83c'
    log = Claude().prompt().reply(160_000).prompt(prompt)

    assert "nearly full" in hook(log, "UserPromptSubmit", prompt=prompt).to_user
    assert not logged_errors()


AUDITED = """
import os, sys
record = os.open("seen", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
sys.addaudithook(lambda event, values: os.write(record, f"{event} {values[:1]}\\n".encode()))
"""
WATCHED = AUDITED + "from ctxwatch.__main__ import main; main()"
# All that a hook may import, with whatever these import. Measure its start-up before adding one.
ALLOWED_IMPORTS = (
    "_blake2, binascii, bisect, contextlib, datetime, errno, fnmatch, gc, json, math, struct,"
    " typing, webencodings, zlib"
)


def imports_in(home):
    return set(re.findall(r"(?m)^import \('(\w+)", (home / "seen").read_text(encoding="utf-8")))


@both
def test_it_starts_no_process_opens_no_socket_and_imports_nothing_heavy(command, full, home):
    other = Claude("another").prompt().reply(9_000)
    environment = {k: v for k, v in os.environ.items() if k != "CTXWATCH_HOME"}
    data = json.dumps(full).encode()
    arguments = [sys.executable, "-c", WATCHED, *command]
    assert subprocess.run(arguments, input=data, env=environment, capture_output=True).stdout
    seen = (home / "seen").read_text(encoding="utf-8")
    assert "import ('ctxwatch.core.state',)" in seen
    assert other.path.name not in seen
    for event in ("socket.", "subprocess.", "os.fork", "os.posix_spawn", "os.system", "sqlite3."):
        assert f"\n{event}" not in seen
    imported = imports_in(home)
    subprocess.run([sys.executable, "-c", f"{AUDITED}import {ALLOWED_IMPORTS}"], check=True)
    assert imported - imports_in(home) == {"ctxwatch"}


@pytest.mark.skipif(sys.platform == "win32", reason="there platformdirs ignores the variables")
@pytest.mark.parametrize("base", [None, "/somewhere/else", "relative"])
def test_the_folders_are_the_platforms_own(monkeypatch, base):
    monkeypatch.delenv("CTXWATCH_HOME")
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME") if base else ():
        monkeypatch.setenv(name, f"{base}/{name}")
    assert config_folder() == platformdirs.user_config_dir("ctxwatch")
    assert data_folder() == platformdirs.user_data_dir("ctxwatch")

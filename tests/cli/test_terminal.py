"""What a person reads at 80 columns, and is asked before anything is deleted."""

import os
import select
import subprocess
import sys

import pytest

from ctxwatch.cli.app import COMMANDS
from tests.support.command import COMMAND, ctxwatch, failure, report
from tests.support.transcripts import LONG_AGO, Claude

pytestmark = pytest.mark.sqlite_only("about the terminal")


def test_status_names_every_run_within_80_columns():
    tasks = ["Fix the login page", "修复登录页面的错误" * 9, "Write " + "very " * 30 + "long notes"]
    for number, task in enumerate(tasks):
        log = Claude(f"s{number}", cwd=f"/code/shop/.worktrees/{number}", gitBranch="fix/" * 20)
        log.prompt(task).reply(120_000).reply(130_000).reply(140_000).reply(150_000)
    for _ in range(3):
        log.bash(151_000, "pytest " + "-k something " * 9, "1 failed", failed=True)
    log.subagent("a").prompt("Look " * 40).reply(160_000)

    out = ctxwatch("status").out
    cells = [len(line) + sum(char >= "⺀" for char in line) for line in out.splitlines()]
    assert max(cells) <= 80
    for number, task in enumerate(tasks):
        assert f"shop (worktree {number})  {task[:10]}" in out
    assert out.count("requests)") == 2 and "looping: " in out and "└ Look Look" in out


def test_runs_shows_titles_and_filters_by_words():
    Claude("s1", gitBranch="vat").prompt("Fix the CAFÉ menu").reply(900)
    Claude("s2", cwd="/code/blog").prompt("Fix the login page").reply(900)

    listed = ctxwatch("runs", "menu").out
    assert "Fix the CAFÉ menu" in listed and "s1 · shop · Claude Code · vat" in listed
    for words, ids in {
        "fix": "s1 s2",
        "café fix": "s1",
        "blog": "s2",
        "vat": "s1",
        "%": "",
    }.items():
        assert sorted(each["run"]["id"] for each in report("runs", words)) == ids.split()


def test_a_bare_countdown_has_its_unit():
    Claude().prompt().reply(167_000 - 61 - 10, output=10)

    assert "compacts in 61 tokens" in ctxwatch("status").out


def test_help_groups_every_command():
    sections = ctxwatch("--help").out.split("╭─ ")[1:]

    found = {
        line.split()[1]: section.partition(" ─")[0]
        for section in sections
        for line in section.splitlines()
        if line.startswith("│ ") and line[2].isalpha()
    }
    assert found == {name: section for name, (section, _) in COMMANDS.items()}
    assert found["forget"] == found["prune"] != found["status"]


def test_a_dry_run_of_forget_changes_nothing():
    Claude().prompt("Fix the login page").reply(900).subagent("a").reply(500)

    said = ctxwatch("forget", "login", "--dry-run").out
    assert said == "Would forget s1 (Fix the login page) and its 1 subagent.\n"
    assert report("forget", "s1", "--dry-run") == {"forgotten": ["s1", "s1:a"], "dry_run": True}
    assert len(report("runs")) == 2


def test_a_scripts_id_never_deletes_a_run_that_has_it_in_its_title():
    Claude().prompt("Fix the nightly build").reply(900)

    assert "only a word in the title of s1" in failure("forget", "nightly")
    assert report("forget", "nightly build")["forgotten"] == ["s1"]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
@pytest.mark.parametrize("command", [("forget", "s1"), ("prune", "--older-than", "1d")])
def test_deleting_asks_on_a_terminal(command):
    Claude(start=LONG_AGO).prompt("Fix the login page").reply(900)
    report("sync")

    def at_terminal(typed):
        ours, theirs = os.openpty()
        with open(ours, "r+b", buffering=0) as terminal, open(theirs, "r+b", buffering=0) as tty:
            terminal.write(typed)
            done = subprocess.run([*COMMAND, *command], stdin=tty, stdout=tty, stderr=tty)
            shown = b""
            while b"[y/N]" not in shown and select.select([terminal], [], [], 5)[0]:
                shown += terminal.read(4096)
        assert b"for good? [y/N]" in shown
        return done.returncode, [each["run"]["title"] for each in report("runs")]

    assert at_terminal(b"\n") == (1, ["Fix the login page"])
    assert at_terminal(b"y\n") == (0, [] if command[0] == "forget" else [None])

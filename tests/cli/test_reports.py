"""What `status`, `runs` and `show` print, and how they fail."""

import json
import os
import re
import sqlite3
import stat
from contextlib import closing

import pytest

from tests.support.command import ctxwatch, failure, in_own_process, report
from tests.support.store import is_postgres
from tests.support.transcripts import LONG_AGO, Claude, Codex, prose

KEY = "sk-ant-" + "api03-" + "Zx9Kq2Lm7Pw4" * 7


def test_with_no_transcripts_it_says_where_it_looked(home):
    for command in ("status", "runs", "sync"):
        out = ctxwatch(command).out
        assert all(str(home / folder) in out for folder in (".claude", ".codex", ".gemini"))
        assert "ctxwatch demo" in out
    assert report("status") == report("runs") == []


def test_the_most_urgent_run_is_first_and_subagents_follow_their_parent():
    Claude("calm").reply(20_000)
    Claude("fuller").reply(60_000).subagent("a").reply(10_000)
    Claude("parent", start=LONG_AGO).reply(10_000)
    Claude("parent").subagent("full").reply(160_000)
    Claude("ended", start=LONG_AGO).reply(160_000)
    looping = Claude("looping")
    for _ in range(3):
        looping.bash(10_000, "make", "no rule", failed=True)

    order = [entry["run"]["id"] for entry in report("status")]
    assert order == ["looping", "parent", "parent:full", "fuller", "fuller:a", "calm"]


def test_runs_can_be_filtered():
    Claude("old", start=LONG_AGO).reply(20_000)
    Codex("new").tokens(9_000, 9_000)

    def ids(*options):
        return [entry["run"]["id"] for entry in report("runs", *options)]

    assert ids() == ["new", "old"]
    assert ids("--client", "codex") == ids("--since", "2026-02-01") == ids("--limit", 1) == ["new"]
    assert ids("--project", "shop") == ids("--until", "2026-02-01") == ["old"]


def test_show_draws_gauge_chart_ledger_and_items():
    log = Claude().prompt().reply(20_000).reply(150_000).compact(151_000)
    log.call(21_000, "Read", {"file_path": "/code/shop/src/cart.py"}, prose(9_000)).reply(24_000)

    out = ctxwatch("show", log).out
    assert "24k / 200k?  12%  ok" in out
    assert re.search(r"▼\n 151k │", out)
    assert re.search(r"tool results +2,9\d\d +12% +█+", out)
    assert re.search(r"2,9\d\d +Read result +src/cart\.py", out)


def test_a_path_needs_no_store(home):
    assert report("show", Claude().reply(20_000))["gauge"]["used"] == 20_000
    assert not (home / "ctxwatch").exists()


def test_with_no_name_show_takes_the_projects_newest_run(home, monkeypatch):
    (home / "repo" / ".git").mkdir(parents=True)
    (home / "repo" / "src").mkdir()
    Claude("older", cwd=str(home / "repo"), start=LONG_AGO).reply(20_000)
    Claude("newer", cwd=str(home / "repo" / "src"), start=LONG_AGO + 99).reply(20_000)
    Claude("elsewhere").reply(20_000)
    assert "no run in the project" in failure("show")

    monkeypatch.chdir(home / "repo" / "src")
    assert report("show")["run"]["id"] == "newer"
    assert report("show")["run"]["project"] == str(home / "repo")


def test_an_unknown_or_ambiguous_id_lists_the_nearest():
    Claude("abc123").reply(20_000).subagent("f00d").reply(9_000)
    Claude("abd456").reply(20_000)

    assert report("show", "abc")["run"]["id"] == "abc123"
    assert report("show", "f00")["run"]["id"] == "abc123:f00d"
    assert re.search("several runs: ab[cd].*, ab[cd]", failure("show", "ab"))
    assert "the nearest are abd456" in failure("diff", "abd457", "abc")
    assert failure("show", "abc124").rstrip().endswith("the nearest are abc123")
    assert "no id or title fits. `ctxwatch runs` lists them" in failure("show", "login page")


def test_secrets_are_masked_before_anything_is_cut():
    command = f"curl -H 'x-api-key: {KEY}' " + "x" * 150 + f" {KEY}"
    log = Claude().prompt(f"API key: {KEY}").bash(20_000, command, f"error: bad {KEY}", failed=True)
    for _ in range(2):
        log.bash(20_200, command, f"error: bad {KEY}", failed=True)
    live = ctxwatch("status").out + ctxwatch("status", "--json").out
    log.compact(21_000).reply(20_000)

    shown = live + ctxwatch("show", "s1", "--full").out + ctxwatch("show", log, "--json").out
    assert "API key: [REDACTED]" in shown
    assert KEY[:17] not in shown
    assert (KEY in ctxwatch("show", "s1", "--json", "--no-redact").out) != is_postgres()


def test_users_can_add_patterns():
    log = Claude().prompt("Ticket ACME-4711 is secret.").reply(20_000)
    assert "pattern" in failure("config", "set", "redact_patterns", "ACME-(")
    assert ctxwatch("config", "set", "redact_patterns", r"ACME-\d+").code == 0

    assert "Ticket [REDACTED] is secret." in ctxwatch("show", log).out


@pytest.mark.parametrize("command", ["show x", "status", "runs", "diff x x", "usage --by project"])
def test_escape_sequences_and_markup_stay_text(command):
    evil = "\x1b]0;title\x07\x1b[2J\x9b1m\u202e[bold red]"
    log = Claude(f"x{evil}", path=Claude().path, cwd=f"/code/{evil}", model=evil, version=evil)
    log.prompt(evil).call(20_000, evil, {"command": evil}, evil, failed=True).compact(
        21_000, trigger=evil
    )
    log.subagent("a").prompt(evil).reply(9_000)
    log.prompt(evil).reply(20_000)

    for options in ([], ["--json"]):
        outcome = ctxwatch(*command.split(), *options)
        assert outcome.code == 0
        assert not re.search("[\x1b\x07\x9b\u202e]", outcome.out + outcome.err)
    assert "[bold red]" in outcome.out


def test_a_missing_file_and_a_folder(home):
    assert "No such file" in failure("show", home / "gone.jsonl")
    assert "not a regular file" in failure("show", home)
    assert "holds no conversation" in failure("show", Claude())


@pytest.mark.parametrize(
    "words", ["nonsense", "status --wrong", "runs --limit 0", "usage --since x", "diff a"]
)
def test_a_usage_error_exits_with_2(words):
    assert "--help" in failure(*words.split(), code=2)


@pytest.mark.sqlite_only("about its file")
def test_a_store_from_a_newer_version_is_refused_and_left_alone(home):
    report("sync")
    path = home / "ctxwatch" / "store.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 999")
    before = path.read_bytes()

    assert "newer ctxwatch" in failure("status")
    assert path.read_bytes() == before


@pytest.mark.sqlite_only("about its file")
def test_a_folder_that_cannot_be_written(home, monkeypatch):
    (home / "file").touch()
    monkeypatch.setenv("CTXWATCH_HOME", str(home / "file" / "store"))

    assert "cannot create the folder" in failure("sync")
    assert "cannot create the folder" in failure("config", "set", "loop_count", 4)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_files_are_for_the_owner_alone(home):
    Claude().reply(20_000).reply(100_000).compact(101_000)
    ctxwatch("config", "set", "loop_count", 4)
    report("sync")

    paths = [home / "ctxwatch", *(home / "ctxwatch").rglob("*")]
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_json_is_all_that_is_on_stdout():
    Claude().reply(20_000)
    Claude("odd").raw(b"junk\n")
    outcome = in_own_process("status", "--json")

    assert [entry["run"]["id"] for entry in json.loads(outcome.stdout)] == ["s1"]
    assert b"odd.jsonl" in outcome.stderr


def test_a_narrow_terminal_keeps_the_countdown_and_tells_twins_apart(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for session in ("first", "second"):
        Claude(session).reply(150_000).reply(152_000).reply(154_000).reply(156_000)

    out = ctxwatch("status").out
    assert out.count("requests)") == 2
    assert "· first" in out and "· second" in out
    assert max(map(len, out.splitlines())) <= 80


def test_a_colour_code_does_not_hide_a_secret():
    log = Claude().prompt("password=\x1b[01;31m\x1b[Khunter2secret").reply(20_000)

    assert "password=[REDACTED]" in ctxwatch("show", log).out

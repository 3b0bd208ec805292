"""The store follows its transcripts through whatever happens to them."""

import random
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxwatch.ingest import backlog, workspace
from ctxwatch.sources import tail
from tests.support.command import COMMAND, contexts, eventually, report
from tests.support.store import all_kept, delete_store, stored
from tests.support.transcripts import LAB, LONG_AGO, Claude, prose


def everything():
    runs = sorted(entry["run"]["id"] for entry in report("runs"))
    return (
        [report("show", run) for run in runs],
        report("usage")["totals"],
        stored("SELECT handle, body FROM texts ORDER BY handle"),
        stored(
            "SELECT id, kind, episode FROM alerts JOIN runs ON runs.key = run ORDER BY 1, 2, 3",
        ),
    )


def start_afresh(home):
    delete_store()
    shutil.rmtree(home / "ctxwatch", ignore_errors=True)


def test_half_a_line_is_held_back_and_then_read_once(home):
    whole = Claude(path=home / "whole").reply(20_000).reply(21_000, content="é").path.read_bytes()
    whole = whole.replace(b"\\u00e9", "é".encode())
    cut = whole.index("é".encode()) + 1
    log = Claude().raw(whole[:cut])
    assert (contexts("s1"), report("show", "s1")["problems"]) == ([20_000], [])

    log.raw(whole[cut:-1])
    assert contexts("s1") == [20_000, 21_000]
    log.raw(b"\n").reply(22_000)
    assert (contexts("s1"), report("show", "s1")["problems"]) == ([20_000, 21_000, 22_000], [])


@pytest.mark.parametrize(
    "pattern",
    ["claude-interactive/**/06f1*.jsonl", "codex-auto*/**/*34b5*", "gemini-auto*/**/*.jsonl"],
)
def test_reading_in_any_pieces_equals_reading_whole(pattern, home, monkeypatch):
    data = next((LAB / "transcripts").glob(pattern)).read_bytes()
    log = Claude()
    cuts = sorted(random.Random(1).sample(range(len(data)), 25))
    for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
        log.raw(data[start:end])
        report("sync", *(["--no-text"] if end % 2 and end < len(data) else []))
    in_pieces = everything()

    start_afresh(home)
    report("sync")
    assert in_pieces == everything()


@settings(max_examples=20)
@given(
    st.lists(st.sampled_from(["append", "append", "truncate", "replace", "delete", "move", "sync"]))
)
def test_any_sequence_of_changes(tmp_path_factory, monkeypatch, changes):
    scratch = tmp_path_factory.mktemp("changes")
    monkeypatch.setenv("CTXWATCH_HOME", str(scratch / "store"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(scratch))
    monkeypatch.setenv("CTXWATCH_TRANSCRIPTS", str(scratch / "projects"))
    delete_store()
    log, in_file, shown, paid = Claude(), [], [], set()
    for number, change in enumerate(["append", "sync", *changes, "sync"]):
        size = 20_000 + number
        lines = log.path.read_bytes().splitlines(True) if log.path.exists() else []
        if change == "append":
            log.reply(size, 0)
            in_file.append(size)
        elif change == "truncate":
            log.path.write_bytes(b"".join(lines[:-1]))
            del in_file[-1:]
        elif change == "replace":
            path, log.path = log.path, scratch / "new"
            log.reply(size, 0).path.replace(path)
            log.path, in_file = path, [size]
        elif change == "delete":
            log.path.unlink(missing_ok=True)
            in_file = []
        elif change == "move" and log.path.exists():
            log.path = log.path.rename(log.path.with_name(f"moved{number}.jsonl"))
        elif change == "sync":
            shown = list(in_file) or shown
            paid.update(in_file)
            assert contexts("s1") == shown
            assert report("usage")["totals"]["total_tokens"] == sum(paid)


def test_history_and_text_outlive_the_transcript():
    log = Claude().prompt("Use tabs.").reply(90_000).compact(90_100).reply(21_000)
    report("sync")
    before = report("show", "s1")
    log.path.unlink()

    assert report("show", "s1") == before
    assert before["compactions"][0]["lost"][0]["text"] == "Use tabs."


def test_of_two_files_with_one_run_the_longer_counts():
    log = Claude().reply(20_000)
    backup = shutil.copy(log.path, log.path.with_name("backup.jsonl"))
    assert contexts("s1") == [20_000]

    assert contexts(log.reply(21_000).session) == [20_000, 21_000]
    log.path = backup
    assert contexts(log.reply(22_000).reply(23_000).session) == [20_000, 22_000, 23_000]


def test_numbers_come_without_text_until_it_is_asked_for(home):
    Claude().prompt("Use tabs.").reply(20_000)
    report("sync", "--no-text")
    assert stored("SELECT body FROM texts") == []
    assert b"Use tabs" not in all_kept()

    report("sync")
    assert stored("SELECT body FROM texts ORDER BY key") == [("Use tabs.",), ("Done.",)]
    assert report("runs")[0]["run"]["title"] == "Use tabs."


def test_the_gauge_of_a_huge_live_run_comes_from_its_ends(home, monkeypatch):
    for module, name in ((workspace, "_LIVE_BYTES"), (backlog, "END_BYTES"), (tail, "END_BYTES")):
        monkeypatch.setattr(module, name, 20_000)
    log = Claude().prompt()
    for step in range(100):
        log.bash(20_000 + 1_000 * step, f"echo {step}", prose(3_000))
    log.prompt(prose(90_000))  # longer than the end that is looked at first
    Claude("small").reply(5_000)

    huge, small = report("status")
    assert (huge["gauge"]["used"], small["gauge"]["used"]) == (119_000, 5_000)
    assert huge["gauge"]["pending"] == pytest.approx(31_000, rel=0.1)
    assert stored("SELECT id FROM runs") == [("small",)]


def long_history(runs):
    for number in range(runs):
        log = Claude(f"run{number}", start=LONG_AGO).prompt()
        for step in range(25):
            log.bash(20_000 + 6_000 * step, f"echo {step}", prose(600))
        log.compact(167_000).reply(25_000)


# Batches of a few lines, so that a kill falls within a file.
SMALL_BATCHES = (
    "from ctxwatch.ingest import importer, parser\n"
    "importer.BATCH_BYTES = parser.GROUP_BYTES = 2000\n"
    "from ctxwatch.__main__ import main; main()"
)


def test_kills_at_any_moment_lose_and_double_nothing(home):
    long_history(12)
    report("sync")
    clean = everything()
    start_afresh(home)
    report("status")

    def progress():
        return stored("SELECT COALESCE(SUM(revision), 0) FROM sources")[0][0]

    kills = 0
    for batches in random.Random(2).sample(range(1, 60), 8):
        goal = progress() + batches
        with subprocess.Popen([COMMAND[0], "-c", SMALL_BATCHES, "sync"]) as process:
            eventually(lambda: progress() >= goal or process.poll() is not None)  # noqa: B023
            kills += process.poll() is None
            process.kill()
    report("sync")

    assert kills >= 2
    assert everything() == clean


def test_several_processes_share_a_new_store(home):
    long_history(6)
    command = [COMMAND[0], "-c", SMALL_BATCHES, "sync"]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(5)]
    assert [process.wait() for process in processes] == [0] * 5
    shared = everything()

    start_afresh(home)
    report("sync")
    assert shared == everything()


def test_live_runs_that_are_read_together_do_not_hold_each_other_up(home):
    """One is a shorter copy of another, and one is no transcript."""
    logs = [Claude(f"s{n}").prompt().reply(20_000 + n) for n in range(120)]
    logs[0].path.with_name("backup.jsonl").write_bytes(logs[0].path.read_bytes())
    logs[0].path.with_name("odd.jsonl").write_text("no JSON\n", "utf-8")
    for step in (30_000, 40_000):
        for number, log in enumerate(logs):
            log.bash(step + number, f"make {step}")
        used = {each["run"]["id"]: each["gauge"]["used"] for each in report("status")}
        assert used == {f"s{number}": step + number for number in range(120)}
    assert report("usage")["totals"]["requests"] == 3 * 120


def test_what_an_unfinished_try_learned_moves_no_alert(home):
    log = Claude(start=LONG_AGO).prompt()
    for tokens in range(20_000, 141_000, 10_000):
        log.prompt().reply(tokens)
    log.compact(140_500).reply(25_000)
    alerts = "SELECT kind, at FROM alerts ORDER BY at"
    report("sync")
    clean = stored(alerts)
    delete_store()  # as a kill before the commit leaves it: the lesson is in a file of its own

    report("sync")
    assert stored(alerts) == clean and [kind for kind, _ in clean] == ["warning"]

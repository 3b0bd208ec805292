"""One run, whichever files hold it: after a rewind, a copy, a backup or compression."""

import os
import shutil

import pytest
import zstandard

from ctxwatch.clients import client_named
from tests.hooks.calls import hook
from tests.support.command import ctxwatch, gauge, report
from tests.support.transcripts import LONG_AGO, Claude, Codex, prose

THREAD, FIRST, SECOND, FORK = (f"01900000-000{n}-7000-8000-000000000000" for n in range(4))


class Rollout(Codex):
    """With the ordinals of newer versions."""

    def __init__(self, name, thread=THREAD, ordinal=0, **meta):
        self.ordinal, self.thread = ordinal, thread
        super().__init__(name, **meta)

    def write(self, record):
        if record["type"] == "session_meta":
            record["payload"]["id"] = self.thread
        self.ordinal += 1
        return super().write({**record, "ordinal": self.ordinal - 1})

    def turn(self, prompt, tokens):
        self.message("user", prompt).message("assistant", f"Did it: {prose(tokens // 100)}")
        usage = {"input_tokens": tokens, "output_tokens": 0}
        return self.record("token_usage_record", response_id=f"r{tokens}", usage=usage)


def based_on(rollout, ordinal):
    base = {"thread_id": rollout, "end_ordinal_exclusive": ordinal}
    return {"ordinal": ordinal, "history_base": base}


def rewound_twice(between=lambda: None):
    log = Rollout(THREAD).turn("Leave billing alone.", 20_000)
    kept = log.ordinal
    log.turn("A wrong turn.", 60_000)
    between()
    log = Rollout(f"{THREAD}_{FIRST}", **based_on(THREAD, kept)).turn("The right one.", 30_000)
    kept = log.ordinal
    log.turn("Wrong again.", 31_000)
    between()
    return Rollout(f"{THREAD}_{SECOND}", **based_on(FIRST, kept)).turn("The last.", 35_000)


def users_words(note):
    return [line[6:] for line in note.splitlines() if line.startswith("User: ")]


@pytest.mark.parametrize("between", [lambda: None, lambda: ctxwatch("sync")], ids=["once", "live"])
def test_a_rewound_thread_is_one_run(between):
    log = rewound_twice(between)

    [listed] = report("runs")
    assert (listed["run"]["id"], listed["gauge"]["used"]) == (THREAD, 35_000)
    assert report("usage")["totals"]["input_tokens"] == 176_000
    detail = report("show", THREAD)
    assert detail["drops"] == [{"after_requests": 2, "tokens": 30_000, "cause": "rewind"}]
    assert detail["problems"] == []
    log.record("compacted", message="")
    note = hook(log, "SessionStart", "codex", session_id=THREAD).to_agent
    assert users_words(note) == ["Leave billing alone.", "The right one.", "The last."]


def test_a_rewind_to_the_first_prompt_keeps_nothing_but_the_cost():
    Rollout(THREAD).turn("A wrong start.", 60_000)
    Rollout(f"{THREAD}_{FIRST}").turn("A better one.", 20_000)

    assert users_words(report("handoff", THREAD)["text"]) == ["A better one."]
    assert report("usage")["totals"]["input_tokens"] == 80_000


def test_a_fork_of_a_rewound_thread_inherits_what_was_kept():
    base = based_on(SECOND, rewound_twice().ordinal)
    Rollout(FORK, FORK, forked_from_id=THREAD, **base).turn("Forked.", 40_000)

    kept = ["Leave billing alone.", "The right one.", "The last.", "Forked."]
    assert users_words(report("handoff", FORK)["text"]) == kept
    assert report("usage")["totals"]["input_tokens"] == 176_000 + 40_000


@pytest.mark.parametrize("copies", [True, False])
def test_a_spawned_thread_pays_only_for_its_own_requests(copies):
    parent = Codex("parent").message("user", "Go.").tokens(20_000, 20_000).tokens(30_000, 50_000)
    spawn = {"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}}
    child = Codex("child", start=parent.clock + 10, source=spawn)
    child.raw(parent.path.read_bytes().partition(b"\n")[2] if copies else b"")
    child.message("user", "Your task.").tokens(45_000, 45_000 + 50_000 * copies)

    assert report("usage")["totals"]["input_tokens"] == 95_000
    assert users_words(report("handoff", "child")["text"].replace("Parent agent", "User"))[-1:] == [
        "Your task."
    ]


def compress(log):
    packed = log.path.with_name(f"{log.path.name}.zst")
    packed.write_bytes(zstandard.compress(log.path.read_bytes()))
    log.path.unlink()
    return packed


@pytest.mark.parametrize("was_read", [False, True])
def test_a_compressed_rollout_reads_as_the_plain_one(was_read):
    log = Rollout(THREAD).turn("Count the walruses.", 20_000).turn("Again.", 25_000)
    expected = report("show", log)["requests"]
    if was_read:
        ctxwatch("sync", "--no-text")
    packed = compress(log)

    assert report("show", packed)["requests"] == report("show", THREAD)["requests"] == expected
    assert report("usage")["totals"]["input_tokens"] == 45_000
    assert len(report("search", "walruses", "--run", THREAD)) == 1


def test_a_damaged_compressed_rollout_is_named():
    packed = compress(Codex())
    packed.write_bytes(b"not that")

    assert "not valid Zstandard" in ctxwatch("show", packed).err


@pytest.mark.parametrize(("lines", "used"), [(2, 29_000), (11, 30_000)], ids=["older", "newer"])
def test_a_restored_copy_replaces_a_deleted_transcript_only_if_it_is_no_older(lines, used):
    log = Claude()
    for step in range(10):
        log.reply(20_000 + 1_000 * step)
    ctxwatch("sync")
    copy = log.reply(30_000).path.read_bytes().splitlines(True)[:lines]
    shutil.rmtree(log.path.parent)
    restored = Claude(path=log.path.parents[1] / "restored" / "s1.jsonl")
    restored.raw(b"".join(copy))

    assert gauge("s1")["used"] == used


def test_cowork_sessions_are_found_and_their_other_logs_are_not(home):
    session = client_named("claude-desktop").folders()[0] + "/org/account/local_1"
    Claude(path=f"{session}/.claude/projects/-x/s1.jsonl").reply(20_000)
    Claude("audit", path=f"{session}/audit.jsonl").reply(20_000)

    assert [each["run"]["id"] for each in report("runs")] == ["s1"]


def test_a_run_is_live_by_its_records_whatever_its_files_time():
    """As on Windows, which leaves the time alone while the file is open."""
    log = Codex()
    for tokens in (240_000, 20_000):
        os.utime(log.tokens(tokens, tokens).path, (LONG_AGO, LONG_AGO))
        assert [each["gauge"]["used"] for each in report("status")] == [tokens]


def test_a_server_side_search_gets_the_growth_that_it_caused():
    log = Codex().message("user", "Go.").message("assistant", "Yes.").tokens(10_000, 10_000)
    log.message("user", "Search.").item("web_search_call", action={"query": "zstd frames"})
    detail = report("show", log.message("assistant", "Found.").tokens(25_000, 35_000))

    assert detail["ledger"]["unattributed"] == 0
    assert detail["largest"][0]["label"] == "web_search zstd frames"
    assert detail["largest"][0]["tokens"] == pytest.approx(15_000, abs=50)
    assert detail["tool_calls"] == []


def test_the_stored_words_of_a_rewound_thread_outlive_its_older_file():
    old = Rollout(THREAD, timestamp="2020-01-01T00:00:00Z").turn("Leave billing alone.", 20_000)
    kept = old.ordinal
    old.turn("A wrong turn.", 60_000)
    Rollout(f"{THREAD}_{FIRST}", start=old.clock, **based_on(THREAD, kept)).turn("Right.", 30_000)
    ctxwatch("sync")
    old.path.unlink()

    assert users_words(report("handoff", THREAD)["text"]) == ["Leave billing alone.", "Right."]


def test_a_backup_put_back_in_place_leaves_the_fuller_run_until_the_session_goes_on(home):
    log = Claude().prompt().reply(20_000)
    os.utime(log.path, (LONG_AGO, LONG_AGO))
    backup, last = shutil.copy2(log.path, home), log.last
    log.prompt().reply(90_000)
    ctxwatch("sync")
    shutil.copy2(backup, log.path)
    ctxwatch("sync")
    assert gauge("s1")["used"] == 90_000

    log.last = last
    log.prompt().reply(25_000)
    assert gauge("s1")["used"] == 25_000

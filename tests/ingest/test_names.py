"""A run goes by its client's title, else by its label, else by the user's first real words."""

import json

import pytest

from tests.support.command import ctxwatch, failure, report
from tests.support.transcripts import LONG_AGO, Claude, Codex, Gemini, Log

KEY = "sk-ant-api03-" + "Zq8x" * 22


def names(*fields):
    listed = [each["run"] for each in report("runs")]
    return {run["id"]: tuple(run[f] for f in fields) if fields else run["title"] for run in listed}


@pytest.mark.parametrize("start", [None, LONG_AGO], ids=["live", "numbers first"])
def test_the_first_real_words_name_a_run(start):
    titles = {
        "plain": (["Fix the\n  login page.", "Now the logout page."], "Fix the login page."),
        "greeting": (["hi", "Why is CI red?"], "Why is CI red?"),
        "only": (["hi", "go on"], "hi"),
        "client": (["<command-name>/model</command-name>", "Add a cart."], "Add a cart."),
        "image": (["[Image #1] What is wrong here?"], "What is wrong here?"),
        "plan": (["Implement the following plan:\n\n# Plan: Split carts\n\n1. Go"], "Split carts"),
        "chinese": (["修复登录页面的错误", "and then some more"], "修复登录页面的错误"),
        "colour": (["\x1b[31mRed\x1b[0m alert is \x07on"], "Red alert is \ufffdon"),
        "long": (["seven b " * 50], "seven b " * 11 + "seven b…"),
        "silent": ([], None),
    }
    for session, (prompts, _) in titles.items():
        log = Claude(session, start=start)
        for prompt in prompts:
            log.prompt(prompt)
        log.reply(1_000)

    assert names() == {session: title for session, (_, title) in titles.items()}


def test_a_secret_is_masked_before_the_title_is_cut():
    Claude().prompt("word " * 14 + KEY + " is the key").reply(1_000)

    assert "REDACTED" in names()["s1"]
    assert "Zq8x" not in names()["s1"]


def test_the_users_title_beats_the_clients_which_beats_the_prompt():
    log = Claude(gitBranch="main").prompt("Please look at the cart.").reply(1_000)
    steps = [
        ({"type": "summary", "summary": "Of another", "leafUuid": "x"}, "Please look at the cart."),
        ({"type": "summary", "summary": "Cart review", "leafUuid": log.last}, "Cart review"),
        ({"type": "ai-title", "aiTitle": "Fix cart totals"}, "Fix cart totals"),
        ({"type": "custom-title", "customTitle": "cart"}, "cart"),
        ({"type": "ai-title", "aiTitle": "Fix cart totals"}, "cart"),
    ]
    for record, title in steps:
        log.write(record)
        assert names() == {"s1": title}
        assert report("show", log)["run"]["title"] == title


def test_a_title_before_the_first_message_and_a_subagents_task():
    log = Claude().write({"type": "custom-title", "customTitle": "early", "sessionId": "s1"})
    report("sync")
    log.prompt("Please look at the cart.").reply(1_000)
    log.subagent("a1").prompt("Find every use of Cart.").reply(500)
    described = log.subagent("a2").prompt("You are a careful reviewer.").reply(500)
    described.path.with_suffix(".meta.json").write_text('{"description": "Review"}', "utf-8")

    assert names() == {"s1": "early", "s1:a1": "Find every use of Cart.", "s1:a2": "Review"}


def test_the_branch_is_the_latest_one():
    log = Claude(gitBranch="main").prompt().reply(1_000)
    for logged, branch in [("main", "main"), ("fix/cart", "fix/cart"), ("HEAD", None)]:
        log.prompt(gitBranch=logged)
        assert names("branch") == {"s1": (branch,)}


def test_codex_and_gemini_give_their_own():
    codex = Codex(git={"branch": "vat"}).message("user", "Add VAT to invoices.").tokens(900, 900)
    gemini = Gemini().message("m1", "user", "Proofread the guide.")
    assert names("title", "branch") == {
        "t1": ("Add VAT to invoices.", "vat"),
        "g1": ("Proofread the guide.", None),
    }

    codex.event("thread_name_updated", thread_id="t1", thread_name="VAT")
    gemini.write({"$set": {"summary": "Guide"}})
    assert names() == {"t1": "VAT", "g1": "Guide"}


@pytest.mark.sqlite_only
def test_names_go_through_an_export(home, monkeypatch):
    log = Claude(gitBranch="vat", cwd="/code/shop/.worktrees/2").prompt("Add VAT now.").reply(900)
    assert ctxwatch("export", "--output", home / "runs.jsonl").code == 0
    log.path.unlink()
    monkeypatch.setenv("CTXWATCH_HOME", str(home / "other"))
    report("import", home / "runs.jsonl")

    assert names("title", "branch", "place") == {"s1": ("Add VAT now.", "vat", "shop (worktree 2)")}


def test_prune_drops_a_title_with_the_text_for_good():
    log = Claude(start=LONG_AGO).prompt("Find the quokka bug.").reply(900)
    log.write({"type": "ai-title", "aiTitle": "Quokka"})
    assert names() == {"s1": "Quokka"}

    report("prune", "--older-than", "1d")
    assert names() == {"s1": None}
    log.path.write_bytes(b"\n" + log.path.read_bytes())  # so that it is read anew
    assert "uokka" not in json.dumps(report("runs"))


def test_run_takes_words_of_a_title():
    Claude("s1").prompt("Fix the café's src/cart.py now").reply(900).subagent("a").prompt(
        "Fix CAFÉ"
    )
    Claude("s2").prompt("Fix the login page").reply(900)
    Claude("s3").prompt("Fix the login page again").reply(900)

    found = {"café FIX": "s1", "fix src/cart.py": "s1", "again": "s3", "fix the login page": "s2"}
    assert {words: report("show", words)["run"]["id"] for words in found} == found
    said = failure("show", "login")
    assert "s2 (Fix the login page)" in said and "s3 (Fix the login page again)" in said
    assert "no run 'zebra'" in failure("show", "zebra")


def test_codex_renames_a_thread_in_its_index_alone(home):
    Codex().message("user", "Add VAT to invoices.").tokens(900, 900)
    index = Log(home / ".codex" / "session_index.jsonl").raw(b"junk\n")
    for title in ("Add VAT", "VAT " + KEY):
        index.write(
            {"id": "t1", "thread_name": title, "updated_at": "2026-01-05T10:00:00.4116269Z"}
        )
        assert report("status")[0]["run"]["title"] == title.replace(KEY, "[REDACTED]")

    assert report("sync")["updated_runs"] == 0

"""`ctxwatch pin`, checked against what hooks read."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxwatch.core.state import State
from tests.hooks.calls import after_compaction, hook
from tests.mcp_server.support import in_process
from tests.server.served import SECRET
from tests.support.command import ctxwatch, failure, in_own_process, report
from tests.support.transcripts import Claude, Codex


@pytest.fixture
def shop(home, monkeypatch):
    """A project, entered by one of its folders."""
    for folder in (".git", "src"):
        (home / "shop" / folder).mkdir(parents=True)
    monkeypatch.chdir(home / "shop" / "src")
    return str(home / "shop")


def started(session, cwd, ago_s=300):
    log = Claude(session, cwd=cwd, start=time.time() - ago_s)
    return log.prompt(f"Work on {session}.").reply(20_000)


def for_hooks(run_id, project):
    return [pin.text for pin in State().user_pins(run_id, project)]


def listed(*arguments):
    return [(pin["scope"], pin["text"]) for pin in report("pin", "--list", *arguments)]


def test_pins_are_set_listed_and_removed(shop):
    started("s1", shop), started("other", "/code/billing")
    own = report("pin", "Use tabs.", "--run", "s1")
    shared = report("pin", "--project", "Never push.")
    report("pin", "Use spaces.", "--run", "other")
    assert (own["run_id"], shared["project"]) == ("s1", shop)
    assert for_hooks("s1", shop) == ["Never push.", "Use tabs."]
    assert listed() == listed("--run", "s1") == [("project", "Never push."), ("run", "Use tabs.")]
    assert listed("--project") == [("project", "Never push.")]
    assert listed("--run", "other") == [("run", "Use spaces.")]
    assert f"For the run s1:\n  {own['id']}  Use tabs." in ctxwatch("pin", "--list").out
    assert report("pin", "--remove", shared["id"]) == shared
    assert for_hooks("s1", shop) == ["Use tabs."]
    assert "no pin" in failure("pin", "--remove", shared["id"])


def test_with_no_run_named_it_takes_the_projects_latest_main_run_and_says_so(shop):
    started("older", shop, 900), started("elsewhere", "/code/billing", 10)
    started("newer", shop, 600).subagent("a1").prompt("Look.").reply(9_000)
    assert "the run newer (Claude Code" in ctxwatch("pin", "Use tabs.").out
    assert [for_hooks(run, None) for run in ("older", "newer")] == [[], ["Use tabs."]]


def test_with_no_run_in_the_project_it_names_the_way_out(shop):
    started("elsewhere", "/code/billing")
    assert "--project" in failure("pin", "Use tabs.")


def test_a_run_is_named_by_its_transcript_wherever_that_lies(shop, home):
    log = Claude("s9", path=home / "kept" / "s9.jsonl").prompt().reply(9_000)
    report("pin", "Use tabs.", "--run", log)
    assert for_hooks("s9", None) == ["Use tabs."]
    assert listed() == [("run", "Use tabs.")]


def test_the_same_text_again_moves_to_the_end(shop):
    for text in ("Use tabs.", "Use spaces.", " Use tabs.\n"):
        report("pin", "--project", text)
    assert for_hooks("", shop) == ["Use spaces.", "Use tabs."]


def test_all_that_one_run_gets_is_at_most_3000_characters(shop):
    started("s1", shop)
    for scope in (["--project"], ["--run", "s1"]):
        assert "limited to 1,500" in failure("pin", "é" * 1_501, *scope)
        report("pin", "a" * 1_000, *scope)
        assert "500 are left" in failure("pin", "b" * 501, *scope)
        report("pin", "b" * 500, *scope)
        report("pin", "b" * 500, *scope)
        assert "0 are left" in failure("pin", "c", *scope)
    assert sum(map(len, for_hooks("s1", shop))) == 3_000


@pytest.mark.sqlite_only
def test_the_limits_count_masks_and_pins(shop, monkeypatch):
    monkeypatch.setenv("CTXWATCH_REDACT_PATTERNS", "Z")
    assert "takes 2,199 characters" in failure("pin", "--project", "Z " * 200)
    assert "takes 1,502 characters" in failure("pin", "--project", "🙂" * 751)
    for number in range(20):
        report("pin", "--project", number)
    assert "has 20 pins" in failure("pin", "--project", "One more.")


@pytest.mark.sqlite_only
@pytest.mark.parametrize("filler", ["a" * 73, "語" * 73, "🙂" * 36], ids=["ASCII", "CJK", "emoji"])
def test_the_most_that_can_be_pinned_arrives_whole(shop, filler):
    claude, codex = started("s1", shop), Codex("t1")
    codex.path.write_text(
        codex.path.read_text("utf-8").replace('"/code/billing"', json.dumps(shop)), "utf-8"
    )
    for number in range(60):
        claude.prompt(words := f"Never rename table {number}. " * 8).reply(30_000)
        codex.message("user", words).message("assistant", "Yes.")
    texts = [f"{number}{filler}" for number in range(10, 50)]
    for for_project, for_run in zip(texts[:20], texts[20:], strict=True):
        report("pin", "--project", for_project)
        report("pin", for_run, "--run", "s1"), report("pin", for_run, "--run", "t1")
    codex.tokens(90_000, 90_000).record("compacted", replacement_history=[{"type": "compaction"}])
    of_claude = after_compaction(claude.compact(90_000), cwd=shop)
    of_codex = hook(codex, "SessionStart", "codex", cwd=shop).to_agent
    for note in (of_claude, of_codex):
        assert re.findall(rf"\d\d{filler}", note) == texts
    assert len(of_claude) <= 6_000 and len(of_codex.encode()) <= 10_000


@pytest.mark.sqlite_only
def test_an_agent_at_work_gets_a_pin_at_its_next_step(shop):
    log = started("s1", shop)
    assert "at its next step" in ctxwatch("pin", "Use tabs.").out
    assert "Use tabs." in hook(log, cwd=shop).to_agent
    assert hook(log, cwd=shop).to_agent == ""


@pytest.mark.sqlite_only
def test_processes_side_by_side_do_not_pass_the_limit(shop):
    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(lambda c: in_own_process("pin", "--project", c * 700), "abcd"))
    assert len(for_hooks("", shop)) == sum(each.returncode == 0 for each in done) <= 2


@pytest.mark.sqlite_only
def test_text_stays_text_and_secrets_are_masked(shop):
    text = f"- [red]日本語[/red] $(id) {SECRET}\r\n\x1b]0;title\x07second"
    printed = ctxwatch("pin", "--project", "--", text).out + ctxwatch("pin").out
    assert printed.count("- [red]日本語[/red] $(id) [REDACTED]\n") == 2
    assert "\x1b" not in printed and "\x07" not in printed
    assert SECRET not in listed()[0][1] and SECRET in listed("--no-redact")[0][1]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--project", " "], 1, "needs some text"),
        (["a", "--run", ""], 1, "name the run"),
        (["a", "--run", "nothing"], 1, "no run 'nothing'"),
        (["--remove", "../x"], 1, "no pin"),
        (["a", "--list"], 2, "or --list"),
        (["a", "--run", "s1", "--project"], 2, "only one"),
        (["use", "tabs"], 2, "one too many"),
    ],
)
def test_mistakes(shop, arguments, code, cause):
    started("s1", shop)
    assert cause in failure("pin", *arguments, code=code)
    assert State().all_user_pins() == []


def test_forgetting_a_run_removes_its_pins_and_not_the_projects(shop):
    log = started("s1", shop)
    log.subagent("a1").prompt("Look.").reply(9_000)
    report("pin", "--project", "Never push.")
    for run in ("s1", "s1:a1"):
        report("pin", "Use tabs.", "--run", run)
    report("forget", "s1")
    assert [pin.text for pin, _ in State().all_user_pins()] == ["Never push."]
    assert "forgotten" in failure("pin", "Use tabs.", "--run", log)


def test_a_pin_that_could_not_arrive_is_refused(shop):
    log = started("s1", shop)
    with in_process() as agent:
        agent.add("Hello.", session_id="own")
    assert "delivered by hooks" in failure("pin", "Use tabs.", "--run", "own")
    report("sync")
    log.path.unlink()
    assert "not on this machine" in failure("pin", "Use tabs.", "--run", "s1")
    assert State().all_user_pins() == []


@pytest.mark.sqlite_only
def test_it_warns_while_no_hook_would_deliver(shop, monkeypatch):
    log = started("s1", shop)
    assert "no Claude Code hook has run" in ctxwatch("pin", "Use tabs.").err
    hook(log)
    assert ctxwatch("pin", "Use tabs.").err == ""
    monkeypatch.setenv("CTXWATCH_HOOK_HANDOFF", "off")
    assert "hook_handoff is off" in ctxwatch("pin", "--project", "Never push.").err


def test_the_agent_and_the_user_each_change_only_their_own(shop):
    started("s1", shop)
    users = report("pin", "Use tabs.", "--run", "s1")
    with in_process() as agent:
        for name in (users["id"], "Use tabs."):
            assert "the user's" in agent.error("pin", remove=name, session_id="s1")
        agents_id = agent.text("pin", text="Use tabs.", session_id="s1").split()[2].rstrip(".")
        assert "no pin" in failure("pin", "--remove", agents_id)
        assert report("pin", "--list") == [users]
        agent.text("pin", remove="Use tabs.", session_id="s1")
    assert for_hooks("s1", shop) == ["Use tabs."]

"""When the note is given, to whom, and in which of its two sizes."""

import pytest

from ctxwatch.core.state import PinOwner, State
from tests.handoff.notes import RULE, crowd, in_order, note_of, section
from tests.hooks.calls import after_compaction, hook, payload_of, run
from tests.support.command import ctxwatch, failure, report
from tests.support.transcripts import Claude, Codex, Gemini, prose


def beside(log, summary):
    """The note that Claude Code's agent gets, once its summariser has written this."""
    assert "word for word" in run(["hook", "claude-code"], payload_of(log, "PreCompact"))
    hook(log, "SubagentStop", agent_id="x", agent_type="", last_assistant_message=summary)
    hook(log, "SubagentStop", agent_id="y", agent_type="Explore", last_assistant_message="Hm.")
    return after_compaction(log)


def test_the_note_is_the_same_by_path_by_id_and_from_the_store():
    log = Claude().prompt(f"Move the shop to the new API. {RULE}").bash(9_000, "make lint")
    log.compact(160_000).prompt("Now the invoices.").reply(9_000)
    note = note_of(log)
    assert in_order(note, RULE, "Now the invoices.", "`make lint`", "`recall`")
    assert note_of("s1") == note == ctxwatch("handoff", log).out.rstrip("\n")
    ctxwatch("sync")
    log.path.unlink()
    assert note_of("s1") == note


def test_the_two_sizes():
    log = crowd(Claude())
    assert 8_500 < len(ctxwatch("handoff", log).out) <= 9_000
    assert 5_500 < len(beside(log, "Work went on.")) <= 6_000


def test_beside_a_summary_the_note_is_what_that_lacks():
    finding = "The totals drift because `round()` runs before the tax is added."
    log = Claude().prompt(RULE).reply(9_000, content=finding)
    prompts = [f"Export the {what} as a spreadsheet." for what in ("orders", "refunds", "coupons")]
    for prompt in prompts:
        log.prompt(prompt).bash(9_000, "make test")
    told = "Tax is added after round() runs, because of which totals drift. `make test` passes."
    note = beside(log.reply(9_000), "\n".join([told, *prompts]))
    assert section(note, "The conversation")[:2] == [
        f"User: {RULE}",
        "(3 user messages here, which the summary quotes)",
    ]
    assert [word for word in ("drift", "make test", "Export") if word in note] == []
    assert len(note) < 700


def test_a_rule_that_the_summary_lacks_comes_with_the_change_that_the_summary_has():
    change = "You may edit vendor/ after all."
    log = Claude().prompt(RULE).reply(9_000).prompt(change).reply(9_000)
    assert in_order(beside(log, f"The user said: {change}"), RULE, change)


def test_a_reversal_does_not_count_as_quoted_by_the_rule_that_it_reverses():
    log = Claude().prompt("Never push to main.").reply(9_000).prompt("Push to main.").reply(9_000)
    assert "User: Push to main." in beside(log, "The user said: Never push to main.")


def test_secrets_are_masked_before_the_cut():
    key = "ghp_" + "a1B2" * 9
    log = crowd(Claude()).bash(9_000, f"pytest {'y' * 85} {key}", f"Error: {key}", failed=True)
    log.reply(9_000, content=f"{'z' * 390} {key}").prompt(f"{'x' * 390} {key} " + prose(900))
    State().pin("s1", key)
    assert "ghp_" not in note_of(log) + after_compaction(log)
    assert key in report("handoff", log, "--no-redact")["text"]


def test_a_hook_keeps_the_words_at_both_ends_of_a_giant_prompt():
    log = Claude().prompt(f"Read this 🎉. {prose(9_000_000)} {RULE}").reply(9_000)
    assert in_order(after_compaction(log), "Read this 🎉.", RULE)


def test_the_users_pins_come_first_and_apart_from_the_agents():
    log = crowd(Claude())
    State().pin("s1", "The staging key is in the vault.")
    State().add_user_pin(PinOwner("run", "s1"), "No new libraries.")
    State().add_user_pin(PinOwner("project", "/code/shop"), "Answer in German.")
    State().add_user_pin(PinOwner("project", "/code/other"), "Answer in Dutch.")
    assert after_compaction(log).split("\n\n")[1:3] == [
        "Standing notes that the user pinned:\n- Answer in German.\n- No new libraries.",
        "Notes that you pinned yourself (not the user's words):\n"
        "- The staging key is in the vault.",
    ]


@pytest.mark.parametrize(
    ("client", "first", "later"),
    [
        ("claude-code", "SessionStart", "UserPromptSubmit"),
        ("codex", "SessionStart", "UserPromptSubmit"),
        ("gemini", "BeforeAgent", "BeforeAgent"),
    ],
)
def test_a_projects_pins_reach_each_new_session_once(client, first, later):
    def told(event, session):
        log = Claude(session)
        log.path.unlink()  # no client has a transcript yet
        return hook(log, event, client, cwd="/code/shop", source="startup").to_agent

    State().add_user_pin(PinOwner("project", "/code/shop"), "Answer in German.")
    notice = "[ctxwatch] Standing notes that the user pinned:\n- Answer in German."
    assert [told(first, "a"), told(later, "a"), told(first, "b")] == [notice, "", notice]
    State().add_user_pin(PinOwner("run", "a"), "Be brief.")
    assert [told(later, "a").splitlines()[1:], told(later, "b")] == [["- Be brief."], ""]


def test_three_compactions_and_three_late_hooks_give_one_note():
    claude, codex = Claude().prompt(RULE), Codex().message("user", RULE)
    for turn in range(1, 4):
        claude.reply(168_000).compact(168_000)
        codex.tokens(246_000, 246_000 * turn).record("compacted", message="Summary.")
    for log, client in ((claude, "claude-code"), (codex, "codex")):
        notes = [hook(log, "SessionStart", client, source="compact").to_agent for _ in range(3)]
        assert RULE in notes[0]
        assert notes[1:] == ["", ""]


def test_each_compaction_gets_a_note_even_with_no_request_between():
    log = Claude().prompt(RULE).reply(100_000)
    assert hook(log, "SessionStart", source="resume").to_agent == ""
    for _ in range(2):
        run(["hook", "claude-code"], payload_of(log, "PreCompact"))
        assert RULE in after_compaction(log)
        assert after_compaction(log.compact(100_000, trigger="manual")) == ""


def test_gemini_gets_its_note_at_the_next_hook_that_can_carry_it():
    log = Gemini().message("m1", "user", RULE).message("m2", "gemini", "Yes.", 9_000)
    assert hook(log, "AfterTool", "gemini").to_agent == ""
    log.message("m3", "user", "<state_snapshot>Work.</state_snapshot>")
    assert hook(log, "AfterAgent", "gemini").to_agent == ""
    assert RULE in hook(log, "BeforeAgent", "gemini").to_agent
    assert hook(log, "AfterTool", "gemini").to_agent == ""


def test_a_subagent_and_its_parent_each_get_their_own():
    log = Claude().prompt(RULE).reply(9_000)
    log.subagent("a1").prompt("Never leave the docs folder.").reply(168_000)
    State().pin("s1", "parent's pin")
    child, parent = after_compaction(log, agent_id="a1"), after_compaction(log)
    assert [word in child for word in ("docs folder", "vendor", "parent's pin")] == [1, 0, 0]
    assert [word in parent for word in ("docs folder", "vendor", "parent's pin")] == [0, 1, 1]


def test_a_file_that_is_no_transcript_is_named(home):
    (home / "a.jsonl").write_text("{}\n", encoding="utf-8")
    assert "a.jsonl: unknown format" in failure("handoff", home / "a.jsonl")

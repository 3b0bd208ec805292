from tests.hooks.calls import hook
from tests.support.command import ctxwatch, report
from tests.support.transcripts import Claude, Codex

SUMMARY = "The user asked: add a   refund endpoint. Edited refunds.py, and ran `make lint`."


def worked():
    log = Claude().prompt("Add a refund endpoint.").prompt("Never touch the migrations.")
    log.call(20_000, "Read", {"file_path": "/code/shop/orders.py"})
    log.call(20_100, "Edit", {"file_path": "/code/shop/refunds.py"})
    log.bash(20_200, "cd /code/shop && make lint")
    return log.bash(
        90_000, "pytest -x", "Exit code 1\ncollected 3\nKeyError: 'amount'", failed=True
    )


def lost(compaction):
    return {(each["kind"], each["text"]) for each in compaction["lost"]}


def test_what_the_summary_no_longer_mentions():
    log = worked().compact(90_500, SUMMARY).reply(22_000)

    detail = report("show", log)
    [compaction] = detail["compactions"]
    assert (compaction["tokens_before"], compaction["tokens_after"]) == (90_500, 22_000)
    assert lost(compaction) == {
        ("prompt", "Never touch the migrations."),
        ("file", "/code/shop/orders.py"),
        ("command", "pytest -x"),
        ("error", "KeyError: 'amount'"),
    }
    handles = {each["kind"]: each["handle"] for each in compaction["lost"]}
    test_run = detail["tool_calls"][-1]
    assert (handles["command"], handles["error"]) == (test_run["handle"], test_run["result_handle"])
    assert report("show", "s1")["compactions"] == [compaction]
    assert "no longer mentions 1 instruction, 1 error:" in ctxwatch("show", log).out


def test_what_the_client_kept_is_not_lost():
    log = Claude().reply(20_000).prompt("Use tabs.")
    log.compact(20_100, "Nothing.", preservedMessages={"uuids": [log.last]})

    assert lost(report("show", log)["compactions"][0]) == set()


def test_what_one_summary_kept_the_next_can_lose():
    log = worked().compact(90_500, SUMMARY).reply(22_000).compact(23_000, "Edited refunds.py.")

    second = report("show", log)["compactions"][1]
    assert lost(second) == {
        ("prompt", "Add a refund endpoint."),
        ("command", "cd /code/shop && make lint"),
    }


def test_instructions_decisions_and_findings_come_first():
    finding = "The totals drift because `round()` runs before the tax is added."
    log = Claude().bash(20_000, "make lint").reply(20_000, content="Let me look at the file:")
    log.reply(20_100, content=f"Found it. {finding}")
    log.call(20_200, "AskUserQuestion", {}, 'Your questions have been answered: "Fix?"="Later".')
    log.prompt("Add a refund endpoint. Keep it private.").compact(90_000, SUMMARY[:40])

    assert [(e["kind"], e["text"]) for e in report("show", log)["compactions"][0]["lost"]] == [
        ("prompt", "Add a refund endpoint. Keep it private."),
        ("decision", "Fix? Later"),
        ("finding", finding),
        ("command", "make lint"),
    ]


def test_for_an_encrypted_summary_what_left_the_window_and_what_the_note_gave_back():
    log = Codex().message("user", "Use tabs everywhere.").call("shell", {"command": "ls docs"})
    log.result("a.md").message("user", "Go on with it.").tokens(90_000, 90_000)
    kept = [{"type": "message", "role": "user", "content": "Go on with it."}]
    log.record("compacted", message="", replacement_history=[*kept, {"type": "compaction"}])
    note = hook(log, "SessionStart", "codex").to_agent
    log.message("developer", note)

    [compaction] = report("show", log)["compactions"]
    assert compaction["encrypted"]
    assert [(e["text"], e["given_back"]) for e in compaction["lost"]] == [
        ("Use tabs everywhere.", True),
        ("ls docs", False),
    ]
    assert report("expand", compaction["handoff_handle"])["text"] == note
    assert "The summary is encrypted" in ctxwatch("show", log).out

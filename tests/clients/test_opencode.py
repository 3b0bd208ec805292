"""OpenCode's sessions. tests/agents/test_opencode.py has the real client."""

import json

import pytest

from tests.hooks.calls import hook
from tests.setup.test_install import done, write
from tests.support.command import contexts, gauge, report
from tests.support.opencode import Session
from tests.support.transcripts import prose

RULE = "Never touch the zebra_ledger table."
FAILED = {"output": "ls: cannot access 'nothing'", "metadata": {"exit": 2}}
REPORT = '<task id="ses_2" state="completed">\n<task_result>\nIt adds.\n</task_result>\n</task>'


def test_a_session_with_a_subagent_and_a_compaction():
    log = Session(title="Mend the totals")
    log.prompt(RULE)
    missing = {"status": "error", "error": "File not found"}
    log.reply(20_000, "Starting.", ("read", {"filePath": "/work/shop/a.py"}, missing))
    log.reply(60_000, "", ("task", {"description": "Explain"}, REPORT), cached=20_000)
    log.reply(167_950, "", ("bash", {"command": "ls nothing"}, FAILED), cached=60_000)
    log.compact("They work on the shop.")
    log.prompt("Continue if you have next steps.", synthetic=True)
    log.reply(24_000, "Finished.", ("ctxwatch_recall", {"query": "x"}, "Nothing."))
    child = Session("ses_2", parent="ses_1", title="Explain (@general subagent)")
    child.prompt("Explain a.py")
    child.reply(9_000, "It adds.")
    Session("ses_3", parent="ses_2").prompt("Go deeper.")
    for name in ("ses_1", log, log.path):
        shown = report("show", name)
        run, [compaction], child = shown["run"], shown["compactions"], shown["children"][0]["run"]
        assert (run["client"], run["title"]) == ("opencode", "Mend the totals")
        assert [r["context_tokens"] for r in shown["requests"]] == [20_000, 60_000, 167_950, 24_000]
        assert (shown["gauge"]["window"], shown["gauge"]["compacts_at"]) == (200_000, 168_000)
        assert sum(shown["ledger"].values()) == shown["gauge"]["used"] == 24_000
        assert [compaction[key] for key in ("trigger", "tokens_before")] == ["auto", 168_000]
        assert [(call["name"], call["label"], call["failed"]) for call in shown["tool_calls"]] == [
            ("read", "/work/shop/a.py", True),
            ("task", "Explain", False),
            ("bash", "ls nothing", True),
            ("mcp__ctxwatch__recall", "x", False),
        ]
        assert (child["id"], child["title"]) == ("ses_2", "Explain")
        # At $1, $1.25, $0.10 and $5 a million, with the summariser's 30,000.
        written = 20_000 + 40_000 + 107_950 + 30_000 + 24_000 - 15
        assert run["cost_usd"] == pytest.approx((15 + 1.25 * written + 8_000 + 5 * 250) / 1e6)
    assert report("show", "ses_3")["run"]["session_id"] == "ses_1"
    assert [hit["run_id"] for hit in report("search", "zebra_ledger", "--all-projects")] == [
        "ses_1"
    ]


def test_the_handoff_knows_who_spoke_and_what_is_left_to_do():
    log = Session()
    log.part(log.prompt(RULE), "text", text="<path>a.py</path> attached okapi", synthetic=True)
    log.prompt("Shown to the user alone.", ignored=True)
    asked = {"questions": [{"question": "Which queue?"}]}
    log.reply(9_000, "", ("question", asked, {"output": "…", "metadata": {"answers": [["Kafka"]]}}))
    refusal = "The user rejected permission to use this specific tool call with the following"
    refused = {"status": "error", "error": f"{refusal} feedback: That is the only copy"}
    log.reply(9_100, "", ("write", {"filePath": "/work/shop/ledger.txt"}, refused))
    todos = [
        {"content": "Migrate", "status": "pending"},
        {"content": "Lint", "status": "completed"},
    ]
    log.reply(9_200, "", ("todowrite", {"todos": todos}, "[]"), ("task", {}, REPORT))
    patch = {"patchText": "*** Begin Patch\n*** Update File: tax.py\n+a\n*** End Patch"}
    log.reply(9_300, "", ("apply_patch", patch, "Success."))
    text = report("handoff", "ses_1")["text"]
    for words in (f"User: {RULE}", '"Which queue?": Kafka', "`write ledger.txt`: That is the only"):
        assert words in text
    assert all(words in text for words in ("subagent reported: It adds.", "Migrate", "tax.py"))
    assert not any(words in text for words in ("okapi", "alone", "Lint", "task_result"))


def test_a_compaction_keeps_its_tail_and_a_repeated_prompt_counts_once():
    log = Session()
    log.prompt("First.")
    log.reply(20_000, "", ("read", {"filePath": "old.py"}, prose(40_000, "a")))
    tail = log.reply(32_000, "", ("read", {"filePath": "new.py"}, prose(40_000, "b")))
    log.prompt(RULE)
    log.compact("Summary.", keep_from=tail, overflow=True)
    log.prompt(RULE)
    assert 29_000 < gauge("ses_1")["used"] < 32_000  # the start-up load, and 10,000 that were kept
    log.reply(31_000, "Done.")
    labels = {item["label"] for item in report("show", "ses_1")["largest"]}
    assert ("new.py" in labels, "old.py" in labels) == (True, False)
    assert report("handoff", "ses_1")["text"].count(RULE) == 1


def test_an_edit_and_its_reverse_make_a_loop():
    log = Session()
    log.prompt("Go.")
    for number, (old, new) in enumerate([("a = 1", "a = 2"), ("a = 2", "a = 1")] * 4):
        edit = {"filePath": "tax.py", "oldString": old, "newString": new}
        log.reply(9_000 + 200 * number, "", ("edit", edit, "Edit applied successfully."))
    assert "revert" in gauge("ses_1")["loop"]["rule"]


def test_a_pruned_result_leaves_the_window():
    log = Session()
    log.prompt("Go.")
    log.reply(20_000, "", ("read", {"filePath": "big.py"}, prose(120_000)))
    big = log.last_call
    for context in (50_000, 50_100, 50_200):
        log.reply(context, "More.")
    assert gauge("ses_1")["used"] == 50_200
    log.patch(big, state={"time": {"compacted": log.now}})
    for name in ("ses_1", log):
        assert gauge(name)["used"] == pytest.approx(20_250, abs=100)


def test_an_undo_shows_at_once_and_can_be_taken_back_and_its_cost_stays():
    log = Session()
    log.prompt("Go.")
    log.reply(20_000, "One.")
    second = log.prompt("More.")
    log.reply(90_000, "Two.")
    spent = report("usage")["totals"]["output_tokens"]
    undo = ("UPDATE session SET revert = ?", json.dumps({"messageID": second}))
    log.sql(*undo)
    assert gauge("ses_1")["used"] == 20_050
    log.sql("UPDATE session SET revert = NULL")
    assert gauge("ses_1")["used"] == 90_000
    log.sql("DELETE FROM message WHERE id >= ?", second)
    log.prompt("Otherwise.")
    log.reply(21_000, "Three.")
    assert contexts("ses_1") == [20_000, 21_000]
    assert report("usage")["totals"]["output_tokens"] == spent + 50


def test_a_fork_does_not_pay_for_its_copies_and_a_killed_reply_holds_nothing_up():
    log = Session()
    log.prompt("Go.")
    log.reply(20_000, "Copied.")
    log.sql("UPDATE session SET time_created = ?", log.now)
    log.start_call(log.begin(), "bash", {"command": "sleep 999"})
    log.prompt("Again.")
    log.reply(21_000, "Own.")
    assert (contexts("ses_1"), report("usage")["totals"]["output_tokens"]) == ([21_000], 50)


CATALOGUE = {"context": 400_000, "input": 272_000, "output": 128_000}
OWN_MODEL = {
    "provider": {"acme": {"models": {"big": {"limit": {"context": 64_000, "output": 4_000}}}}}
}


@pytest.mark.parametrize(
    ("listed", "settings", "variables", "expected"),
    [
        ({"context": 128_000, "output": 16_000}, {}, {}, (128_000, 112_000)),
        (
            {"context": 128_000, "output": 64_000},
            {"compaction": {"reserved": 5}},
            {},
            (128_000, 96_000),
        ),
        (CATALOGUE, {}, {}, (272_000, 252_000)),
        (CATALOGUE, {"compaction": {"reserved": 72_000}}, {}, (272_000, 200_000)),
        (CATALOGUE, {"compaction": {"auto": False}}, {}, (272_000, None)),
        (CATALOGUE, {}, {"OPENCODE_DISABLE_AUTOCOMPACT": "true"}, (272_000, None)),
        (CATALOGUE, {}, {"OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX": "2000"}, (272_000, 270_000)),
        ({}, OWN_MODEL, {}, (64_000, 60_000)),
    ],
)
def test_the_limits_follow_its_settings(home, monkeypatch, listed, settings, variables, expected):
    write(home / ".cache/opencode/models.json", {"acme": {"models": {"big": {"limit": listed}}}})
    write(home / ".config/opencode/opencode.json", {"compaction": {"auto": True}})
    write(home / "shop/opencode.jsonc", f'// mine\n{{"a": [1,], {json.dumps(settings)[1:]}')
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    Session(cwd=home / "shop").reply(9_000, modelID="big", providerID="acme")
    shown = gauge("ses_1")
    assert (shown["window"], shown["compacts_at"]) == expected
    assert not shown["limit_is_guess"]


def test_a_hook_finds_the_end_of_a_long_session_and_names_a_loop(home):
    Session("ses_other")
    log = Session(path=home / ".local/share/opencode/opencode-dev.db")
    log.prompt("Go.")
    for number in range(70):
        log.reply(10_000 + 100 * number, f"Step {'i' * number}.")
    for number in range(3):
        log.reply(20_000 + 100 * number, "", ("bash", {"command": "ls nothing"}, FAILED))
    log.begin()
    told = {"limit": {"context": 50_000, "output": 1_000}, "model": "claude-haiku-4-5"}
    log.session = log.id
    assert "ls nothing" in hook(log, "AfterTools", "opencode", **told).to_agent
    assert (gauge("ses_1")["window"], gauge("ses_1")["compacts_at"]) == (50_000, 49_000)


def test_a_run_waits_for_its_user_until_it_is_answered():
    log = Session()
    log.prompt("Go.")
    log.session = log.id
    for event, is_waiting in (("Asking", True), ("Answered", False)):
        assert hook(log, event, "opencode") == ("", "")
        assert (report("status")[0]["run"]["activity"] == "waiting") == is_waiting


def test_install_keeps_comments_and_trailing_commas_and_wraps_servers(home):
    server = '"git": {"type": "local", "command": ["git-mcp", "-v",],},'
    theirs = '{\n  // mine\n  "mcp": {\n    ' + server + "\n  },\n}\n"
    path = write(home / ".config/opencode/opencode.jsonc", theirs)
    plugin = home / ".config/opencode/plugins/ctxwatch.js"
    assert "Through the proxy: git." in done("install", "opencode", "--proxy")
    assert "// mine" in path.read_text("utf-8")
    assert '"hook", "opencode"' in plugin.read_text("utf-8")
    findings = [c["finding"] for c in report("doctor")["checks"] if c["subject"] == "OpenCode"]
    assert findings == [
        f"installed: plugin in {plugin}; MCP tools and proxied servers in {path}",
        "no hook has fired yet, or none in the last 7 days",
    ]
    write(path, path.read_text("utf-8").replace("mine", "ours"))
    done("uninstall", "opencode")
    assert "".join(path.read_text("utf-8").split()) == "".join(
        theirs.replace("mine", "ours").split()
    )
    assert not plugin.exists()

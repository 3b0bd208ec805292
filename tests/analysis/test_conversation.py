"""A run's turns, and its items as the reader shows them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwatch.clients import client_named
from ctxwatch.clients.calls import CallFormat
from ctxwatch.core.errors import NotFoundError
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.conversation import conversation_of, handles_holding
from ctxwatch.reports.lookup import stored_history
from ctxwatch.reports.reading import PAGE_CHARS, reading_of
from tests.memory.transcripts import SECRET
from tests.support.command import ctxwatch, report
from tests.support.transcripts import Claude, Codex, prose


class Run:
    def __init__(self, run_id="s1"):
        assert ctxwatch("sync").code == 0
        with Workspace() as workspace:
            history = stored_history(workspace, run_id)
            self.conversation = conversation_of(workspace, history.replay)
        self.stored, self.turns = history.stored, self.conversation["turns"]
        self.rows = [row for turn in self.turns for row in turn["rows"]]

    def read(self, handle, query="", offset=None):
        with Workspace() as workspace:
            return reading_of(workspace, self.stored, self.conversation, handle, query, offset)

    def shown(self, handle):
        return [(each["style"], text_of(each)) for each in self.read(handle)["sections"]]

    def calls(self):
        return [row["id"] for row in self.rows if row["kind"] == "tool_inputs"]


def text_of(section):
    return "".join(piece for span in section["spans"] for piece in span["pieces"])


def test_turns_have_their_requests_tokens_and_cost():
    log = Claude().prompt("First.").prompt("And also this.")
    log.bash(20_000, "cat big", prose(30_000)).reply(30_000, content="Read it.")
    log.prompt("Second.").bash(30_100, "make", "Exit code 1", failed=True)
    log.compact(30_500, "In short.").reply(21_000, content="Fixed.")
    run = Run()

    assert [(t["number"], t["title"], t["requests"], t["window_tokens"]) for t in run.turns] == [
        (1, "First.", 2, 30_000),
        (2, "Second.", 2, 21_000),
    ]
    assert run.turns[0]["added_tokens"] == pytest.approx(10_000, abs=100)
    assert 0 < run.turns[0]["cost_usd"] != run.turns[1]["cost_usd"]
    paid = report("usage")["totals"]["cost_usd"]
    assert sum(turn["cost_usd"] for turn in run.turns) == pytest.approx(paid, abs=2e-6)
    assert [(row["who"], row["text"], row["absence"]) for row in run.rows] == [
        ("You", "First.", "compacted"),
        ("You", "And also this.", "compacted"),
        ("Bash", "cat big", "compacted"),
        ("Agent", "Read it.", "compacted"),
        ("You", "Second.", "compacted"),
        ("Bash", "make", "compacted"),
        ("", "Compaction 1: ~31k → 21k", None),
        ("Summary", "In short.", None),
        ("Agent", "Fixed.", None),
    ]
    assert [row["text"] for row in run.rows if row["is_jump"]] == ["cat big"]
    assert [row["text"] for row in run.rows if row["failed"]] == ["make"]
    [compaction] = report("show", "s1")["compactions"]
    assert "measured 30,100 tokens. About 400 more" in compaction["size_note"]


def test_a_result_keeps_one_size_until_it_is_cleared_whole():
    log = Claude().prompt("Read them.")
    for number in range(3):
        log.bash(20_000 + 10_000 * number, f"cat {number}", prose(30_000, str(number)))
    log.reply(50_000).reply(33_000)  # a drop of one result, and most of the next
    run = Run()

    calls = [row for row in run.rows if row["who"] == "Bash"]
    assert [row["absence"] for row in calls] == ["result likely cleared"] * 2 + [None]
    assert "shrank by 17k" in next(row["text"] for row in run.rows if row["kind"] == "drop")
    ledger = report("show", "s1")["ledger"]
    assert ledger["tool_results"] == pytest.approx(10_000, rel=0.02)
    assert sum(ledger.values()) == 33_000


def test_a_model_without_a_price_gives_turns_no_cost():
    Claude(model="made-up").prompt("Hello.").reply(20_000)
    [turn] = Run().turns
    assert (turn["cost_usd"], turn["unpriced_models"]) == (None, ["made-up"])


def test_commands_are_commands_and_edits_are_diffs():
    log = Claude().prompt("Work.")
    command = {"command": 'echo "a"\nls', "timeout": 5}
    log.call(20_000, "Bash", command, f"\x1b[31mred\x1b[0m {SECRET}")
    change = {"old_string": "a\nb\nc", "new_string": "a\nB\nc"}
    log.call(20_100, "Edit", {"file_path": "x.py", **change})
    log.call(20_200, "MultiEdit", {"edits": [change, {"old_string": "", "new_string": "d"}]})
    log.call(20_300, "Write", {"content": "one\ntwo"})
    run = Run()
    bash, edit, several, write = map(run.shown, run.calls())

    assert bash[:2] == [("command", 'echo "a"\nls'), ("code", "timeout: 5")]
    assert bash[2][1].startswith("red ")
    assert SECRET not in bash[2][1]
    assert edit == [("diff", " a\n-b\n+B\n c"), ("code", "file_path: x.py"), ("code", "ok")]
    assert several == [edit[0], ("diff", "+d"), ("code", "ok")]
    assert write == [("code", "one\ntwo"), ("code", "ok")]
    spans = run.read(run.calls()[1])["sections"][0]["spans"]
    assert [span["tone"] for span in spans] == ["", "removed", "added", ""]
    with Workspace() as workspace:
        assert handles_holding(workspace, run.stored, '"A"\nLS') == run.calls()[:1]
        assert handles_holding(workspace, run.stored, SECRET[:20]) == []


def test_codexs_patches_and_scripts_are_shown_so_too():
    patch = "*** Begin Patch\n*** Update File: x.py\n@@\n-old\n+new\n*** End Patch"
    script = f"await tools.exec_command({{cmd: 'ls'}}); tools.apply_patch({json.dumps(patch)})"
    log = Codex().message("user", "Work.")
    for name, text in (("apply_patch", patch), ("exec", script)):
        log.item("custom_tool_call", name=name, input=text, call_id=name)
    log.call("shell", {"command": ["bash", "-lc", "make test"]})
    run = Run("t1")

    assert list(map(run.shown, run.calls())) == [
        [("diff", patch)],
        [("command", "ls"), ("diff", patch), ("code", script)],
        [("command", "make test")],
    ]


LINES = st.lists(st.text("ab+-@ ", min_size=1, max_size=3), max_size=8).map("\n".join)


@given(LINES, LINES)
def test_a_diff_gives_back_both_texts(old, new):
    arguments = json.dumps({"old": old, "new": new})
    [part] = CallFormat(("old", "new", "")).parts_of("Edit", "edit", arguments)
    for text, other in ((old, "+"), (new, "-")):
        assert "\n".join(x[1:] for x in part.text.split("\n") if x[:1] != other) == text


def test_a_long_result_opens_at_its_match_and_names_its_call():
    output = "x " * PAGE_CHARS + "the Needle is here"
    Claude().prompt("Work.").bash(20_000, "cat log", output)
    run = Run()
    result = run.rows[-1]["result"]

    reading = run.read(result, "needle")
    assert (reading["title"], reading["subject"], reading["turn"]) == ("Bash", "cat log", 1)
    assert reading["sections"][-1]["spans"][0]["pieces"] == ["the ", "Needle", " is here"]
    pages = [run.read(result, offset=n * PAGE_CHARS)["sections"][-1] for n in range(3)]
    assert "".join(map(text_of, pages)) == output
    run.conversation = {"turns": []}  # as for a text that a rewritten transcript no longer has
    assert run.read(result, "needle")["sections"] == reading["sections"][-1:]
    with pytest.raises(NotFoundError, match="no item 'nothing'"):
        run.read("nothing")


def test_a_lost_file_leads_to_its_text_and_not_to_its_edit():
    log = Claude().prompt("Work.").call(20_000, "Read", {"file_path": "/a.py"}, "print('all')")
    for path in ("/a.py", "/a.py", "/b.py"):
        log.call(20_100, "Edit", {"file_path": path, "old_string": "all", "new_string": "none"})
    log.compact(20_200, "Nothing.").reply(20_000)
    run = Run()

    lost = {each["text"]: each["handle"] for each in report("show", "s1")["compactions"][0]["lost"]}
    assert run.shown(lost["/a.py"])[-1] == ("code", "print('all')")
    assert run.shown(lost["/b.py"])[0] == ("diff", "-all\n+none")


@pytest.mark.parametrize(
    ("client", "edit", "write"),
    [
        ("gemini", {"old_string": "a", "new_string": "b"}, "content"),
        ("cursor", {"old_string": "a", "new_string": "b"}, "contents"),
        ("copilot", {"old_str": "a", "new_str": "b"}, "file_text"),
        ("opencode", {"oldString": "a", "newString": "b"}, "content"),
        ("pi", {"edits": [{"oldText": "a", "newText": "b"}]}, "content"),
    ],
)
def test_each_client_names_the_arguments_of_its_edits(client, edit, write):
    parts_of = CallFormat(client_named(client).edit_keys).parts_of
    assert [part[1:] for part in parts_of("", "edit", json.dumps(edit))] == [("diff", "-a\n+b")]
    assert [part[1:] for part in parts_of("", "edit", json.dumps({write: "c"}))] == [("code", "c")]

"""One step past the limits of the readers and of the handoff."""

import json
import sqlite3
from contextlib import closing

import zstandard

from ctxwatch.clients.copilot.todos import CopilotTodos
from ctxwatch.clients.opencode.database import descendants
from ctxwatch.core import events as ev
from ctxwatch.core.settings.salvage import salvage
from ctxwatch.formats.jsonl import shortened
from ctxwatch.handoff import Pins, RunLog, compose
from tests.faults.caps import capped, capped_only
from tests.support import opencode
from tests.support.command import contexts, ctxwatch, report
from tests.support.copilot_log import CopilotLog
from tests.support.pi_log import PiLog
from tests.support.transcripts import Claude, Codex


def problems_of(done):
    return [problem for each in json.loads(done.stdout)["problems"] for problem in each["problems"]]


@capped_only
def test_a_compressed_rollout_is_unpacked_no_further_than_the_limit():
    log = Codex().tokens(9_000, 9_000)
    log.path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(bytes(1 << 20)) * 5_000)
    log.path.unlink()

    (problem,) = problems_of(capped("sync", "--json", memory=800 << 20))

    assert "unpacks to over the limit of 512 MB" in problem


@capped_only
def test_a_row_of_opencodes_that_is_too_long():
    session = opencode.Session()
    part = session.part(session.message("user"), "text")
    session.sql("UPDATE part SET data = zeroblob(?) WHERE id = ?", (64 << 20) + 1, part)
    session.reply(9_000)

    done = capped("sync", "--no-text", "--json")

    assert problems_of(done) == [f"part {part}: skipped, longer than the limit of 64 MB"]
    assert contexts(session) == [9_000]


def test_opencodes_subagents_within_subagents():
    for depth in range(22):
        session = opencode.Session(f"ses_{depth}", parent=f"ses_{depth - 1}" if depth else None)

    assert descendants(str(session.path), "ses_0")[-1].endswith("#ses_20")


def test_a_locked_database_of_opencodes_is_read_later():
    session = opencode.Session()
    session.reply(9_000)
    with closing(sqlite3.connect(session.path, isolation_level=None)) as db:
        db.execute("SELECT 1 FROM session").fetchall()
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("BEGIN EXCLUSIVE")
        assert "database is locked" in str(report("sync")["problems"])

    assert (report("sync")["problems"], contexts("ses_1")) == ([], [9_000])


@capped_only
def test_a_pi_session_goes_back_further_than_the_entries_that_are_remembered():
    log = PiLog().prompt("Never push.").reply(9_000)
    start = log.leaf
    log.prompt("Paint it green.")
    for _ in range(4_000):
        log.entry("label")
    log.leaf = start

    note = capped("handoff", log.prompt("Paint it red.").reply(9_100)).stdout

    assert "Never push." in note and "red" in note and "green" not in note


def insert_todos(rows, title="'Feed it'"):
    numbers = f"WITH n(i) AS (VALUES {', '.join(f'({n})' for n in range(40))})"
    chosen = f"SELECT a.i || b.i || ' ' || c.i, {title} FROM n a, n b, n c LIMIT {rows}"
    return f"{numbers} INSERT OR REPLACE INTO todos (id, title) {chosen}"


def test_copilots_to_dos():
    def after(query):
        call = ev.Item("0" * 12, "r", 1, ev.TOOL_INPUTS, 1, json.dumps({"query": query}))
        return len(CopilotTodos().after({}, call, ""))

    one = "INSERT INTO todos (id, title) VALUES ('a', 'Feed it')"
    assert (after(insert_todos(1_001)), after(insert_todos(64_000))) == (1_000, 0)
    assert [after(one.replace("Feed it", "x" * chars)) for chars in (9_900, 10_001)] == [1, 0]
    assert [after(insert_todos(1_000, f"hex(zeroblob({n}))")) for n in (1_000, 4_950)] == [1_000, 0]
    assert (after(one.rjust(100_000)), after(one.rjust(100_001))) == (1, 0)


@capped_only
def test_copilots_sql_cannot_fill_the_memory():
    log = CopilotLog().prompt("Never push.")
    log.call(9_000, "sql", {"query": insert_todos(9_000, "hex(zeroblob(45000))")})

    done = capped("handoff", log)

    assert (done.returncode, done.stderr) == (0, "") and "Never push." in done.stdout


def test_messages_that_are_queued_while_claude_code_works():
    log = Claude().prompt().reply(9_000)
    for number in range(21):
        text = f"Rule {number}: {'mind this. ' * 800 if number == 20 else ''}The end."
        log.write({"type": "queue-operation", "operation": "enqueue", "content": text})
    for _ in range(21):
        log.write({"type": "queue-operation", "operation": "remove"})
    log.bash(9_100, "ls").reply(9_200)

    exported = map(json.loads, ctxwatch("export").out.splitlines())
    texts = [each["text"] for each in exported if each.get("kind") == "user"]

    assert [text.partition(":")[0] for text in texts[1:]] == [f"Rule {n}" for n in range(1, 21)]
    assert 7_900 < len(texts[-1].removesuffix("…")) <= 8_000


def test_a_title():
    assert 90 < len(report("show", Claude().prompt("word " * 21).reply(9))["run"]["title"]) <= 100


def test_a_line_that_a_hook_reads_whole():
    line = json.dumps({"text": "word " * 1_000_000}).encode().ljust(8 << 20)

    assert shortened(line) is line
    assert 127 << 10 < len(json.loads(shortened(line + b" "))["text"]) < 129 << 10


def test_lines_of_an_invalid_config_toml(home):
    (home / "ctxwatch").mkdir()
    text = "?\n" + "\n" * 1_998 + "window = 9000\ncompacts_at = 8000\n"
    (home / "ctxwatch/config.toml").write_text(text, encoding="utf-8")
    settings, _ = salvage()

    assert (settings.window, settings.compacts_at) == (9_000, None)


def log_of(*items):
    """Each item is its kind, its text, and any other fields."""
    log = RunLog(ev.Run("r", "r", "claude-code", 1))
    for number, (kind, text, *fields) in enumerate(items):
        item = ev.Item(f"{number:012}", str(number), 1, kind, len(text), text)
        log.feed(item._replace(**dict(*fields)))
    return log


def failed(command, output):
    call = {"tool": "Bash", "label": command, "action": ev.COMMAND}
    return (ev.TOOL_INPUTS, command, call), (ev.TOOL_RESULTS, output, {"failed": True})


def test_the_ends_of_a_message_and_of_an_output_in_a_handoff():
    def kept(end_chars, more):
        text = " " * end_chars + "M" * more + " " * end_chars
        return f"a{text[1:-1]}z"

    log = log_of((ev.USER, kept(20_000, 0)), (ev.USER, kept(20_000, 1)))
    fits, past = (entry.text for entry in log.entries)
    assert "…" not in fits and "…" in past and "M" not in past
    log = log_of(*failed("a", kept(5_000, 0)), *failed("b", kept(5_000, 1)))
    fits, past = (entry.result.text for entry in log.entries)
    assert "…" not in fits and "…" in past and "M" not in past


def test_how_far_back_a_handoff_reads():
    def note(*items):
        return compose(log_of(*items), Pins(), "", str)

    failure, finding = failed("pytest", "E  KeyError: walrus"), "The cause is `walrus.py`."
    for later, is_kept in ((999, True), (1_000, False)):
        assert ("walrus" in note(*failure, *[(ev.ASSISTANT, "On.")] * later)) == is_kept
    for last, is_kept in ((29_999, True), (30_000, False)):
        replies = [(ev.ASSISTANT, "x" * chars) for chars in (*[30_000] * 4, last)]
        assert ("walrus" in note((ev.ASSISTANT, finding), *replies)) == is_kept

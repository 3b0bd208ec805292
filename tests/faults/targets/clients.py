"""Fuzzing targets: the readers of pi, Copilot CLI, Cursor and OpenCode, and compressed rollouts."""

import json
import sqlite3
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import zstandard

from ctxwatch.cli.commands.handoff import handoff
from ctxwatch.cli.commands.show import show
from ctxwatch.cli.commands.upkeep import sync
from ctxwatch.core.errors import CtxwatchError
from tests.faults.mutation import spliced
from tests.faults.targets.checks import (
    Target,
    as_lines,
    check_all_reports,
    check_ledger,
    check_round_trip,
    empty_home,
    is_for_store,
    json_of,
    printed,
    records_in,
)
from tests.faults.targets.transcripts import transcript_seeds
from tests.support import opencode
from tests.support.copilot_log import CopilotLog
from tests.support.pi_log import PiLog, usage
from tests.support.transcripts import LONG_AGO, Log

_PI = ".pi/agent/sessions/--work-shop--/2026-01-05_p1.jsonl"
_COPILOT = ".copilot/session-state/c1/events.jsonl"
_CURSOR = ".cursor/projects/made-up/agent-transcripts/k1/k1.jsonl"
_ROLLOUT = ".codex/sessions/2026/01/05/rollout-2026-01-05T10-00-00-t1.jsonl.zst"
_TABLES = ("session", "message", "part")


def _check_source(source, data, first_half, second_half):
    """A store reads it in two parts."""
    is_stored = is_for_store(data)
    first_half()
    if is_stored:
        json_of(sync)
    second_half()
    with suppress(CtxwatchError):
        check_ledger(json_of(show, source))
        printed(handoff, source)
    if is_stored:
        json_of(sync)
        check_round_trip(check_all_reports())


def _file(name, data):
    empty_home()
    log, middle = Log(Path.home() / name), len(data) // 2
    _check_source(str(log), data, partial(log.raw, data[:middle]), partial(log.raw, data[middle:]))


def opencode_database(data):
    """Each line is a row, with its `table`. A later row replaces an earlier one of its id."""
    empty_home()
    session, rows = opencode.Session(), list(records_in(data))

    def write(some):
        with closing(sqlite3.connect(session.path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            for row in (each for each in some if each.get("table") in _TABLES):
                columns = [each[1] for each in db.execute(f"PRAGMA table_info({row['table']})")]
                values = [row.get(column) for column in columns]
                values = [json.dumps(v) if isinstance(v, dict | list) else v for v in values]
                marks = ", ".join("?" * len(values))
                with suppress(OverflowError, UnicodeError):
                    db.execute(f"REPLACE INTO {row['table']} VALUES ({marks})", values)
            db.execute("UPDATE event_sequence SET seq = seq + 1")

    middle = len(rows) // 2
    _check_source(str(session), data, partial(write, rows[:middle]), partial(write, rows[middle:]))


def opencode_seeds():
    empty_home()
    session = opencode.Session()
    first = session.prompt("Never push.")
    session.part(first, "file", mime="image/png", url="data:;base64,iVBORw0KGgo", filename="a.png")
    pruned = {"output": "long", "time": {"start": session.now, "compacted": session.now + 9_000}}
    session.reply(9_000, "Looking.", ("bash", {"command": "ls"}, pruned))
    todos = {"todos": [{"content": "Feed it", "status": "pending"}]}
    asked = {"questions": [{"question": "Which?"}]}
    answered = {"output": "ok", "metadata": {"answers": [["This"]], "ctxwatch": "ok", "exit": 1}}
    kept = session.prompt("Go on.", synthetic=True)
    session.reply(12_000, "", ("todowrite", todos, "ok"), ("question", asked, answered))
    session.compact("The summary.", keep_from=kept)
    session.reply(5_000, "No.", error={"name": "APIError"})
    session.sql("UPDATE session SET revert = ?", json.dumps({"messageID": kept}))
    opencode.Session("ses_2", parent=session.id, title="Look (@explore subagent)").reply(7_000)
    with closing(sqlite3.connect(session.path)) as db:
        db.row_factory = sqlite3.Row
        rows = [{"table": t, **row} for t in _TABLES for row in db.execute(f"SELECT * FROM {t}")]
    rows = [row | {"data": json.loads(row["data"])} if "data" in row else row for row in rows]
    return [as_lines(*sorted(rows, key=lambda row: row["time_created"]))]


def pi_seeds():
    empty_home()
    log = PiLog(start=LONG_AGO, parentSession="earlier")
    tools = {"toolsAdded": [{"name": "bash"}], "toolsRemoved": [{"name": "ls"}]}
    log.message("system", "Be brief.", sections={"own_rules": "None.", "old": None}, **tools)
    log.entry("model_change", provider="anthropic", modelId="claude-haiku-4-5")
    fork = log.prompt('<skill name="a" location="b">\nDo.\n</skill>\n\nNever push.').leaf
    result = log.bash(9_000, "pytest", "1 failed", isError=True, usage=usage(9)).leaf
    log.message("user", [{"type": "image", "data": "iVBORw0KGgo", "mimeType": "image/png"}])
    log.reply(10_000, [{"type": "thinking", "thinking": "Hm."}], stopReason="error")
    log.entry("context_edit", targetId=result, replacement={"content": "Shorter."})
    log.message("bashExecution", command="ls", output="a")
    log.compact(fork, tokensBefore=10_000, usage=usage(10_000)).reply(3_000)
    log.leaf = fork
    log.entry("branch_summary", summary="We left.").entry("custom_message", content="A note.")
    log.entry("usage", kind="cache_warm", usage=usage(0, read=3_000))
    return [log.entry("session_info", name="Mine").reply(4_000).path.read_bytes()]


def copilot_seeds():
    empty_home()
    log = CopilotLog(start=LONG_AGO, branch="main").event("system.message", content="Be brief.")
    log.prompt("Never push.", "Mind the tests.", attachments=[{"mimeType": "image/png"}])
    log.bash(9_000, "pytest", "1 failed", 1).usage(9_500, toolTokenCount=800, cacheReadTokens=9)
    query = "INSERT INTO todos (id, title) VALUES ('a', 'Feed it'); UPDATE todos SET status = 'x'"
    log.call(10_000, "sql", {"query": query})
    log.call(10_500, "ask_user", {"question": "Which?"}, "User selected: This")
    log.agent = "a1"
    log.event("subagent.started", agentName="look").reply(5_000).event("subagent.completed")
    log.agent = None
    log.begin_compaction().reply(11_000)
    log.compact(conversationTokens=900, compactionTokensUsed={"inputTokens": 11_000})
    log.event("hook.end", hookType="sessionStart", output={"additionalContext": "A note."})
    log.event("session.truncation", tokensRemovedDuringTruncation=100).reply(3_000)
    before_clearing = log.path.read_bytes()
    log.event("session.context_cleared").event("session.shutdown")
    return [before_clearing, log.path.read_bytes()]


def cursor_seeds():
    stamp = "<timestamp>Monday, Jan 5, 2026, 12:06 AM (UTC+5:30)</timestamp><user_query>Hi"
    use = {"type": "tool_use", "name": "CallMcpTool", "input": {"server": "a", "toolName": "b"}}
    shell = {"type": "tool_use", "name": "Shell", "input": {"command": "pytest"}, "id": "c"}
    return [
        as_lines(
            {"role": "user", "message": {"content": [{"type": "text", "text": stamp}]}},
            {"role": "assistant", "message": {"content": [{"type": "text", "text": "Hi."}, use]}},
            {"role": "assistant", "message": {"content": [shell]}},
            {"type": "turn_ended", "status": "success"},
        )
    ]


def compressed_seeds():
    """Some in two frames. They have no checksums, so many a changed byte gets through."""
    rollouts = [seed for seed in transcript_seeds() if b"session_meta" in seed[:200]][:4]
    pack = zstandard.compress
    return [*map(pack, rollouts), *(pack(each[:2_000]) + pack(each[2_000:]) for each in rollouts)]


TARGETS = {
    "pi": Target(partial(_file, _PI), pi_seeds),
    "copilot": Target(partial(_file, _COPILOT), copilot_seeds),
    "cursor": Target(partial(_file, _CURSOR), cursor_seeds),
    "opencode": Target(opencode_database, opencode_seeds),
    "compressed": Target(partial(_file, _ROLLOUT), compressed_seeds, spliced),
}

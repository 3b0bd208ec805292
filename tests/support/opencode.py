"""Writes a database as OpenCode 1.19.5 does, with the columns that matter here."""

import json
import sqlite3
import time
from contextlib import closing
from itertools import count
from pathlib import Path

SECRET = "made-up-credential-4471"
SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE session (id text PRIMARY KEY, parent_id text, directory text, title text,
    version text, revert text, time_created integer, time_updated integer);
CREATE TABLE message (id text PRIMARY KEY, session_id text, time_created integer,
    time_updated integer, data text);
CREATE TABLE part (id text PRIMARY KEY, message_id text, session_id text, time_created integer,
    time_updated integer, data text);
CREATE TABLE event_sequence (aggregate_id text PRIMARY KEY, seq integer);
CREATE INDEX message_order ON message (session_id, time_created, id);
CREATE INDEX part_order ON part (message_id, id);
CREATE INDEX part_session ON part (session_id);
CREATE TABLE credential (value text);
INSERT INTO credential VALUES ('{SECRET}');
"""


class Session:
    """`after_write` is called after each change, as a reader may come at any moment."""

    def __init__(self, own="ses_1", *, parent=None, cwd="/work/shop", path=None, title=None):
        self.id, self.after_write = own, lambda: None
        self.path = path or Path.home() / ".local/share/opencode/opencode.db"
        self.now, self._numbers = int(time.time() * 1000) - 600_000, count(1)
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path)) as db:
                db.executescript(SCHEMA)
        title = title or "New session - 2026-01-05T10:00:00.000Z"
        row = (own, parent, str(cwd), title, self.now, self.now)
        self.sql("INSERT INTO session VALUES (?, ?, ?, ?, '1.19.5', NULL, ?, ?)", *row)

    def __str__(self):
        return f"{self.path}#{self.id}"

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute(statement, values)
            bump = (
                "INSERT INTO event_sequence VALUES (?, 0) ON CONFLICT DO UPDATE SET seq = seq + 1"
            )
            db.execute(bump, [self.id])
        self.now += 300
        self.after_write()

    def message(self, role, **info):
        own, info = self._new_id("msg"), {"role": role, "time": {"created": self.now}, **info}
        row = (own, self.id, self.now, self.now, json.dumps(info))
        self.sql("INSERT INTO message VALUES (?, ?, ?, ?, ?)", *row)
        return own

    def part(self, message, kind, **fields):
        own, data = self._new_id("prt"), json.dumps({"type": kind, **fields})
        row = (own, message, self.id, self.now, self.now, data)
        self.sql("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", *row)
        return own

    def patch(self, own, **fields):
        table = "part" if own.startswith("prt") else "message"
        change = f"UPDATE {table} SET data = json_patch(data, ?), time_updated = ? WHERE id = ?"
        self.sql(change, json.dumps(fields), self.now, own)

    def prompt(self, text, **fields):
        message = self.message("user")
        self.part(message, "text", text=text, **fields)
        return message

    def begin(self, **info):
        zero = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
        model = {"modelID": "claude-haiku-4-5", "providerID": "anthropic"}
        message = self.message("assistant", tokens=zero, **model | info)
        self.part(message, "step-start")
        return message

    def start_call(self, message, tool, arguments):
        state = {"status": "pending", "input": {}}
        part = self.part(message, "tool", tool=tool, callID=self._new_id("call"), state=state)
        self.patch(part, state={"status": "running", "input": arguments})
        return part

    def end(self, message, context, cached=0):
        cache = {"read": cached, "write": context - cached - 3}
        tokens = {"total": context + 50, "input": 3, "output": 30, "reasoning": 20, "cache": cache}
        self.part(message, "step-finish", tokens=tokens)
        self.patch(message, tokens=tokens, finish="stop")
        self.patch(message, time={"completed": self.now})

    def reply(self, context, text="", *calls, cached=0, **info):
        """Each call is a tool, its arguments, and its output or final state."""
        message = self.begin(**info)
        if text:
            part = self.part(message, "text", text="", time={"start": self.now})
            self.patch(part, text=text, time={"end": self.now})
        for tool, arguments, result in calls:
            self.last_call = self.start_call(message, tool, arguments)
            state = {"output": result} if isinstance(result, str) else result
            self.patch(self.last_call, state={"status": "completed", **state})
        self.end(message, context, cached)
        return message

    def compact(self, summary, *, keep_from=None, auto=True, overflow=False):
        part = self.part(self.message("user"), "compaction", auto=auto, overflow=overflow)
        self.reply(30_000, summary, summary=True)
        if keep_from:
            self.patch(part, tail_start_id=keep_from)

    def _new_id(self, prefix):
        return f"{prefix}_{self.id}_{next(self._numbers):05}"

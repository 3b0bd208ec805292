"""Copilot CLI's to-dos, which the agent keeps by writing SQL for a table named `todos`.

Its statements are run again on a copy of that table in memory, where they can touch nothing else.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count

from ctxwatch.clients.todos import Todo, Todos, TodoTool, arguments_of
from ctxwatch.core.events import Item
from ctxwatch.formats.values import string

_TABLES = """
CREATE TABLE todos (
    id TEXT PRIMARY KEY, title TEXT, description TEXT, status TEXT DEFAULT 'pending',
    created_at TEXT, updated_at TEXT
);
CREATE TABLE todo_deps (todo_id TEXT, depends_on TEXT);
"""
_ALLOWED = (
    *(sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE),
    *(sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION),
)
_MOST_QUERY_CHARS = 100_000
_MOST_VALUE_BYTES = 10_000  # of a row too. Times the steps, it bounds the memory of a call.
_MOST_PAGES = 2_500  # of 4 KB
_MOST_TODOS = 1_000
_MOST_THOUSANDS_OF_STEPS = 200  # of SQLite's virtual machine, for one call


class CopilotTodos(TodoTool):
    def __init__(self) -> None:
        super().__init__("sql", "query", "title")

    def is_used_by(self, call: Item) -> bool:
        writes = r"(?i)\b(into|update|delete from) +\W{0,2}todos\b"
        return call.tool == self.name and bool(re.search(writes, call.text or ""))

    def after(self, todos: Todos, call: Item, result: str) -> Todos:
        known = [(key, todo.text, todo.status) for key, todo in todos.items()]
        query = string(arguments_of(call).get(self.argument))[:_MOST_QUERY_CHARS]
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
            db.text_factory = lambda data: data.decode(errors="replace")
            db.executescript(_TABLES)
            db.executemany("INSERT INTO todos (id, title, status) VALUES (?, ?, ?)", known)
            _run_confined(db, query)
            rows = db.execute(f"SELECT id, title, status FROM todos LIMIT {_MOST_TODOS}").fetchall()
        return {
            str(key): Todo(
                string(title),
                string(status),
                todos[key].handle if key in todos else call.handle,
            )
            for key, title, status in rows
        }


def _run_confined(db: sqlite3.Connection, query: str) -> None:
    steps = count()
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MOST_VALUE_BYTES)
    db.execute(f"PRAGMA max_page_count = {_MOST_PAGES}")
    db.set_authorizer(lambda action, *_: 0 if action in _ALLOWED else sqlite3.SQLITE_DENY)
    db.set_progress_handler(lambda: next(steps) > _MOST_THOUSANDS_OF_STEPS, 1_000)
    for statement in _statements_in(query):
        with suppress(sqlite3.Error, ValueError):  # such as one for another table
            db.execute(statement)
    db.set_progress_handler(None, 0)


def _statements_in(query: str) -> Iterator[str]:
    """Split at each semicolon that is in no string or comment."""
    pieces = r"""'[^']*'?|"[^"]*"?|--[^\n]*|/\*.*?(?:\*/|\Z)|[^;]"""
    return (found[0] for found in re.finditer(f"(?s)(?:{pieces})+", query))

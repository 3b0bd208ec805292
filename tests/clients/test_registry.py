"""A client is one folder and one line in the registry, whatever kind of source it has."""

import ast
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import ctxwatch as package
from ctxwatch import clients
from ctxwatch.clients.base import Agent
from ctxwatch.core import events as ev
from ctxwatch.formats.reader import Reader
from ctxwatch.formats.source import Batch, Found, Source
from tests.hooks.calls import payload_of
from tests.support.command import report
from tests.support.transcripts import Codex

SOURCE = Path(package.__file__).parent
FOLDERS = {
    name: path
    for name, place in clients.REGISTRY.items()
    if (path := SOURCE.parent / place.partition(":")[0].replace(".", "/")).is_dir()
}


def query(path, sql, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(sql, values).fetchall()


class Rows(Source):
    """A session as rows of a table, each a prompt and the size of the request that followed."""

    def _rows(self):
        path, _, session = self.key.rpartition("#")
        return query(path, "SELECT * FROM turns WHERE session = ? ORDER BY rowid", session)

    def stamp(self):
        return str(self._rows())

    def fingerprint(self):
        return str(self._rows()[: self.offset])

    def read(self, most_bytes):
        """One row at a time, so that every cursor is saved and resumed."""
        rows, at = self._rows(), ev.now()
        if self.offset == len(rows):
            return Batch([], False)
        (session, prompt, tokens), row = rows[self.offset], str(self.offset)
        text = prompt if self.keeps_text else None
        events = [
            *([] if self.offset else [ev.Run(session, session, "tabular", at)]),
            ev.Item(ev.handle_of(session, row, 0), row, at, ev.USER, len(prompt), text),
            ev.Request(f"{session} {row}", at, "some-model", tokens, 5),
        ]
        self.cursor["offset"] += 1
        return Batch([(session, event) for event in events], self.offset < len(rows))


class Tabular(Agent):
    name, title = "tabular", "Tabular"

    def folders(self):
        return [str(Path.home() / "tabular")]

    def is_transcript(self, path):
        return path.endswith(".db")

    def reader_type(self):
        return Reader

    def sessions_in(self, file):
        for session, rows in query(file.path, "SELECT session, COUNT(*) FROM turns GROUP BY 1"):
            key = f"{file.path}#{session}"
            yield Found(key, rows, file.modified_at, Rows(key).stamp())

    def open_session(self, key, cursor, *, keeps_text):
        return Rows(key, cursor, keeps_text=keeps_text) if ".db#" in key else None


def test_an_agent_that_keeps_its_sessions_in_a_database(home, monkeypatch):
    monkeypatch.setitem(sys.modules, "tabular", type(sys)("tabular"))
    monkeypatch.setattr("tabular.Tabular", Tabular, raising=False)
    monkeypatch.setitem(clients.REGISTRY, "tabular", "tabular:Tabular")
    path = home / "tabular" / "all.db"
    path.parent.mkdir()
    query(path, "CREATE TABLE turns (session, prompt, tokens)")
    for row in (("a", "Count the walruses.", 900), ("b", "Hello.", 50), ("a", "Again.", 1_200)):
        query(path, "INSERT INTO turns VALUES (?, ?, ?)", *row)

    def used():
        return {each["run"]["id"]: each["gauge"]["used"] for each in report("runs")}

    assert used() == {"a": 1_200, "b": 50}
    query(path, "INSERT INTO turns VALUES ('b', 'More.', 70)")
    query(path, "UPDATE turns SET tokens = 1300 WHERE prompt = 'Again.'")
    assert used() == {"a": 1_300, "b": 70}
    assert [hit["run_id"] for hit in report("search", "walruses", "--all-projects")] == ["a"]
    assert "User: Hello.\nUser: More." in report("handoff", "b")["text"]


def test_each_line_of_the_registry_names_its_client():
    assert [client.name for client in clients.all_clients()] == list(clients.REGISTRY)


@pytest.mark.parametrize("name", FOLDERS)
def test_a_clients_name_stands_only_in_its_folder_and_the_registry(name):
    assert (FOLDERS[name] / "README.md").is_file()
    naming = []
    for path in set(SOURCE.rglob("*.py")) - set(FOLDERS[name].rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            tables = (ast.Compare, ast.Dict, ast.Set, ast.Tuple, ast.MatchValue)
            parts = ast.iter_child_nodes(node) if isinstance(node, tables) else ()
            if any(isinstance(part, ast.Constant) and part.value == name for part in parts):
                naming.append(path.relative_to(SOURCE).as_posix())
    # These two name a model family and a page of MCP tools, not a client.
    homonyms = {"compat/praisonai/snapshots/models.py", "proxy/probe.py"}
    assert set(naming) - homonyms == {"clients/__init__.py"}


def test_a_hook_loads_no_other_client():
    log = Codex().message("user", "Go.").tokens(9_000, 9_000)
    code = (
        "import sys; from ctxwatch.hooks import hook, runner;"
        "hook.answer(runner.Job(['hook', 'codex'])); print(*sys.modules)"
    )
    payload = json.dumps(payload_of(log, "Stop"))
    done = subprocess.run([sys.executable, "-c", code], input=payload.encode(), capture_output=True)
    loaded = done.stdout.decode().split()
    folders = [path.name for path in FOLDERS.values() if f"ctxwatch.clients.{path.name}" in loaded]
    assert folders == ["codex"]
    assert "ctxwatch.clients.codex.reader" in loaded

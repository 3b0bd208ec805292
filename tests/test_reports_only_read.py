"""No report writes or catches up. tests/team/test_rights.py asks them as a read-only role."""

import ast
from pathlib import Path

import pytest

import ctxwatch

SOURCE = Path(ctxwatch.__file__).parent
WRITING = {"writing", "execute", "execute_many"}
# The methods and attributes of a Database, a Workspace and a State by which something is changed.
CHANGING = WRITING | {"recorder", "catch_up", "catch_up_live", "catch_up_text", "unpin", "pin"}
READING_PARTS_OF_INGEST = {"Workspace", "Follower", "definitions_in", "installed_model"}
# It fills a cache of the price table if it may, and gives the same answer if it may not.
OPTIONAL_CACHE = "spending.rates"


def nodes_in(text, kind):
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, kind)]


def store_functions_that_write():
    return {
        f"{path.stem}.{function.name}"
        for path in (SOURCE / "store").glob("*.py")
        for function in nodes_in(path.read_text("utf-8"), ast.FunctionDef)
        if any(getattr(node, "attr", "") in WRITING for node in ast.walk(function))
    } - {OPTIONAL_CACHE}


STORE_WRITES = store_functions_that_write()


def writes_in(text):
    attributes = nodes_in(text, ast.Attribute)
    found = {each.attr for each in attributes} & CHANGING
    found |= set(map(ast.unparse, attributes)) & STORE_WRITES
    found |= {name.id for name in nodes_in(text, ast.Name)} & {"catch_up"}
    for statement in nodes_in(text, ast.ImportFrom):
        names, module = {alias.name for alias in statement.names}, statement.module
        if module.startswith("ctxwatch.ingest"):
            found |= names - READING_PARTS_OF_INGEST
        found |= {f"{module.rpartition('.')[2]}.{name}" for name in names} & STORE_WRITES
    return found


def test_no_report_writes():
    found = {p.name: writes_in(p.read_text("utf-8")) for p in (SOURCE / "reports").rglob("*.py")}

    assert len(found) > 10
    assert {name: writes for name, writes in found.items() if writes} == {}


@pytest.mark.parametrize(
    "line",
    [
        "with workspace.db.writing(run_id): pass",
        "workspace.catch_up_text(path)",
        "workspace.recorder.write(run_id, events)",
        "runs.delete(db, stored)",
        "from ctxwatch.store.texts import prune",
        "from ctxwatch.ingest.index.update import update_index",
    ],
)
def test_the_check_sees_a_write(line):
    assert writes_in(line)

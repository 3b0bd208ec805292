"""What the targets share: running commands, and checking a store."""

import io
import json
import os
import shutil
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from ctxwatch.cli.commands.handoff import handoff
from ctxwatch.cli.commands.review import review
from ctxwatch.cli.commands.runs import runs
from ctxwatch.cli.commands.show import show
from ctxwatch.cli.commands.snapshot import snapshot
from ctxwatch.cli.commands.transfer import export, import_
from ctxwatch.cli.commands.usage import usage
from ctxwatch.core.errors import CtxwatchError
from tests.faults.mutation import mutated
from tests.support.services import query

STORED_ONE_IN = 1  # of the inputs. The fuzzer raises it, since a store is slow.
_FOLDERS = ("CTXWATCH_HOME", "CTXWATCH_SYSTEM_ROOT", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
_FOLDERS_IN_HOME = (".gemini", ".pi", ".copilot", ".cursor", ".local")
_TABLES = """SELECT tablename FROM pg_tables WHERE schemaname = 'ctxwatch'
    AND tablename NOT IN ('formats', 'identity')"""


class Target(NamedTuple):
    run: Callable[[bytes], None]
    seeds: Callable[[], list[bytes]]
    mutated: Callable = mutated
    needs_postgres: bool = False


def is_for_store(data):
    return crc32(data) % STORED_ONE_IN == 0


def as_lines(*records):
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def records_in(data):
    """The lines that are JSON objects."""
    for line in data.splitlines():
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                yield record


def printed(command, *arguments, **options):
    """Strictly encoded, so that half a surrogate pair fails here."""
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with redirect_stdout(out), redirect_stderr(io.StringIO()):
        command(*arguments, **options)
    return out.buffer.getvalue()


def json_of(command, *arguments):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(printed(command, *arguments, as_json=True), parse_constant=refuse)


def empty_home():
    for folder in (*map(os.environ.get, _FOLDERS), *map(Path.home().joinpath, _FOLDERS_IN_HOME)):
        shutil.rmtree(folder, ignore_errors=True)
    if (url := os.environ.get("CTXWATCH_DATABASE_URL")) and (tables := query(url, _TABLES)):
        query(url, "; ".join(f"DELETE FROM {table}" for (table,) in tables))


def check_ledger(detail):
    assert min(detail["ledger"].values(), default=0) >= 0, "a component is negative"
    assert sum(detail["ledger"].values()) == detail["gauge"]["used"], "the ledger is off"


def check_all_reports():
    """Returns the ids of the runs."""
    entries = json_of(runs)
    for entry in entries[:2]:
        name = entry["run"]["id"]
        detail = json_of(show, name)
        check_ledger(detail)
        assert detail["gauge"]["used"] == entry["gauge"]["used"], "two gauges differ"
        printed(show, name)
        for command in (handoff, snapshot):
            with suppress(CtxwatchError):
                printed(command, name)
    json_of(usage)
    json_of(review)
    assert not Path(os.environ["CTXWATCH_HOME"], "damaged").exists(), "it was taken for damage"
    return [entry["run"]["id"] for entry in entries]


def check_round_trip(ids):
    path = Path.home() / "export.jsonl"
    path.write_bytes(printed(export))
    empty_home()
    assert sorted(json_of(import_, str(path))["imported"]) == sorted(ids), "runs were not imported"

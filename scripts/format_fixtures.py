"""Makes a small filled store and an export, in the present version of each format.

They are for later versions to prove that they still read them, so those of a released version are
never made again. A file that exists is left alone: delete that of an unreleased version to remake
it. All that they hold is scripted here.

Usage: python -m scripts.format_fixtures
"""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from unittest import mock

from ctxwatch.actions.catch_up import catch_up_for_export
from ctxwatch.compat.context_manager import changes
from ctxwatch.compat.contextpulse import budget_runs
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports import export
from ctxwatch.reports.export import write_lines
from ctxwatch.store.schema import MIGRATIONS
from tests.support.transcripts import LONG_AGO, Claude, Codex

FOLDER = Path(__file__).parents[1] / "tests" / "fixtures" / "formats"


def write_transcripts() -> None:
    shop = Claude("shop", start=LONG_AGO).prompt("Never touch the payments table.")
    shop.bash(20_000, "cat .env", "quokka password=hunter2hunter2")
    for tokens in (120_000, 120_100, 120_200):
        shop.bash(tokens, "make", "no rule", failed=True)
    shop.subagent("scout").prompt("Find the callers.").reply(9_000)
    shop.compact(120_300, "So far: café ☕", trigger="manual").reply(25_000)
    billing = Codex("billing", start=LONG_AGO + 60).message("user", "Fix the rounding.")
    billing.call("exec_command", {"cmd": "pytest"}).tokens(30_000, 30_000, output=50)
    billing.result("3 passed")


def report_runs(workspace: Workspace) -> None:
    budget_runs.start_session(workspace, "nightly", "Nightly", 1_000)
    budget_runs.start_run(workspace, "nightly", "budget", "First", None)
    budget_runs.track_call(workspace, "budget", "nightly", "read", None, " word" * 95, 250)
    changes.add_message(workspace, "notes", "user", "The wombat is blue.")
    changes.add_message(workspace, "notes", "assistant", "Noted.")
    workspace.state.pin("shop", "Deploy on Friday.")


def as_sql(store: str, home: str) -> str:
    """Without this machine's paths, and without the cache of the price table."""
    with closing(sqlite3.connect(store)) as db:
        db.create_function("moved", 1, lambda p: p and p.replace(os.fsencode(home), b"/scripted"))
        db.execute("UPDATE sources SET path = moved(path)")
        db.execute("UPDATE runs SET source = moved(source)")
        db.execute("DELETE FROM rates")
        return "\n".join([*db.iterdump(), f"PRAGMA user_version = {len(MIGRATIONS)};", ""])


def make(home: str) -> None:
    write_transcripts()
    with Workspace() as workspace:
        report_runs(workspace)
        run_ids = catch_up_for_export(workspace, [], None, lambda _: None)
        path = FOLDER / f"export-{export.VERSION}.jsonl"
        with suppress(FileExistsError), path.open("x", encoding="utf-8", newline="") as file:
            write_lines(export.export_lines(workspace, run_ids, redacted=True), file)
        store = workspace.db.name
    if not (path := FOLDER / f"store-{len(MIGRATIONS)}.sql").exists():
        path.write_bytes(as_sql(store, home).encode())


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    clock = count((LONG_AGO + 120) * 10**9, 10**6)
    with tempfile.TemporaryDirectory() as scratch:
        home = os.path.realpath(scratch)
        variables = {
            "HOME": home,
            "USERPROFILE": home,
            "CLAUDE_CONFIG_DIR": os.path.join(home, ".claude"),
            "CODEX_HOME": os.path.join(home, ".codex"),
            "CTXWATCH_HOME": os.path.join(home, "ctxwatch"),
            "CTXWATCH_USER_NAME": "ci",
            "CTXWATCH_HOST_NAME": "runner",
            "CTXWATCH_DESKTOP_NOTIFICATIONS": "false",
            # So that alerts wait in the outbox. Nothing here delivers them.
            "CTXWATCH_WEBHOOK_URL": "https://hooks.invalid/",
        }
        with (
            mock.patch.dict(os.environ, variables, clear=True),
            mock.patch("time.time_ns", lambda: next(clock)),
        ):
            make(home)


if __name__ == "__main__":
    main()

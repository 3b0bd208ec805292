"""Lets a released ctxwatch fill a home folder and a team's database, and saves both as one file.

The upgrade test puts today's build in its place. The release's own answers are saved too: they
are what the test expects.

Usage: python -m scripts.upgrade_fixture PROGRAM FORMAT_VERSION
PROGRAM is the `ctxwatch` of the release, installed outside the checkout with its `team` extra.
"""

import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path
from unittest import mock

from scripts.format_fixtures import FOLDER
from tests.agents.programs import require_program
from tests.proxy.support import Wire, text_of
from tests.support.services import Postgres
from tests.support.transcripts import Claude, Codex

QUESTIONS = ("runs", "usage", "show shop", "search quokka --all-projects")
SERVERS = {"mcpServers": {"toy": {"command": "@PYTHON@", "args": ["@TOY@"]}}}
SETTINGS = {".claude/settings.json": '{\n  "model": "opus"\n}\n', ".codex/config.toml": "# Mine.\n"}


def fill(program: str, home: Path, team: str) -> dict:
    def ask(*arguments: str, **variables: str) -> object:
        command = [program, *arguments, "--json"]
        return json.loads(subprocess.check_output(command, env=os.environ | variables))

    ask("share", team, "--text", "--project", "/code/shop")
    start = int(time.time()) + 1
    shop = Claude("shop", start=start).prompt("Never touch the payments table.")
    shop.bash(20_000, "cat .env", "quokka password=hunter2hunter2")
    for tokens in (120_000, 120_100, 120_200):
        shop.bash(tokens, "make", "no rule", failed=True)
    shop.subagent("scout").prompt("Find the callers.").reply(9_000)
    shop.compact(120_300, "So far: café ☕", trigger="manual").reply(25_000)
    billing = Codex("billing", start=start).message("user", "Fix the rounding.")
    billing.call("exec_command", {"cmd": "pytest"}).tokens(30_000, 30_000, output=50).result("ok")
    ask("sync")
    in_team = {"CTXWATCH_DATABASE_URL": team}
    for variables in ({}, in_team):
        with Wire([program, "mcp", "--tools", "all"], **variables) as agent:
            agent.greet()
            ids = {"sessionId": "nightly", "runId": "budget"}
            for tool, arguments in (
                ("add_message", {"session_id": "notes", "role": "user", "content": "A wombat."}),
                ("cp_start_session", {"sessionId": "nightly"}),
                ("cp_start_run", ids),
                ("cp_track_tool_call", {**ids, "toolName": "read"}),
                ("pin", {"text": "Deploy on Friday.", "session_id": "shop"}),
            ):
                print(tool, text_of(agent.call(tool, **arguments))[:70], file=sys.stderr)
    for log in home.rglob("*.jsonl"):
        log.unlink()
    for name, text in {**SETTINGS, ".claude/.claude.json": json.dumps(SERVERS)}.items():
        (home / name).write_text(text, encoding="utf-8")
    ask("install", "claude-code", "codex", "--yes", "--proxy")
    return {
        store: {question: ask(*question.split(), **variables) for question in QUESTIONS}
        for store, variables in (("local", {}), ("team", in_team))
    }


def dump_of(store: Path) -> str:
    with closing(sqlite3.connect(store)) as db:
        db.execute("DELETE FROM rates")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        return "\n".join([*db.iterdump(), f"PRAGMA user_version = {version};"])


def team_dump(url: str) -> str:
    program = require_program("initdb").resolve().with_name("pg_dump")
    options = ["--inserts", "--no-owner", "--exclude-table-data=ctxwatch.rates"]
    text = subprocess.check_output([program, *options, url], encoding="utf-8")
    return re.sub(r"(?m)^(?:--|\\|SET ).*\n|^\n", "", text)


def main() -> None:
    program, version = os.path.abspath(sys.argv[1]), sys.argv[2]
    with tempfile.TemporaryDirectory() as scratch, Postgres() as server:
        home, team = Path(scratch).resolve(), server.new_database()
        variables = {
            "HOME": str(home),
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "CODEX_HOME": str(home / ".codex"),
            "CTXWATCH_HOME": str(home / "ctxwatch"),
            "CTXWATCH_USER_NAME": "ci",
            "CTXWATCH_HOST_NAME": "runner",
            "CTXWATCH_DESKTOP_NOTIFICATIONS": "false",
            # The database takes no HTTP, so the alerts stay undelivered.
            "CTXWATCH_WEBHOOK_URL": f"http://127.0.0.1:{server.port}/",
        }
        with mock.patch.dict(os.environ, variables, clear=True), chdir(home):
            answers = fill(program, home, team)
        is_kept = re.compile(r"(?<!windows)\.(?:json|toml)$").search
        files = {
            path.relative_to(home).as_posix(): path.read_text(encoding="utf-8")
            for path in sorted(home.rglob("*"))
            if is_kept(path.name)
        }
        store = dump_of(home / "ctxwatch" / "store.db")
        saved = {"files": files, "store": store, "team": team_dump(team), "answers": answers}
        text = json.dumps(saved, indent=1, ensure_ascii=False)
    environment = Path(program).parents[1]
    [package] = environment.glob("lib/*/site-packages/ctxwatch")
    for real, name in (
        (team, "@TEAM@"),
        (variables["CTXWATCH_WEBHOOK_URL"], "@WEBHOOK@"),
        (package, "@PACKAGE@"),
        (environment / "bin", "@BIN@"),
        (home, "@HOME@"),
    ):
        text = text.replace(str(real), name)
    text = re.sub(os.fsencode(home).hex(), b"/scripted".hex(), text, flags=re.IGNORECASE)
    (FOLDER / f"upgrade-{version}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

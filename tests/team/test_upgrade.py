"""Today's build in the place of a release, on all that scripts/upgrade_fixture.py let it write."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import ctxwatch as package
from ctxwatch.store.schema import MIGRATIONS
from tests.hooks.calls import WINDOW, payload_of
from tests.mcp_server.support import in_process
from tests.proxy.support import TOY, Wire, posix_only, text_of
from tests.support.command import failure, report
from tests.support.services import query
from tests.support.store import stored
from tests.support.transcripts import Claude

pytestmark = posix_only  # as the installed commands are
RELEASES = sorted((Path(__file__).parents[1] / "fixtures" / "formats").glob("upgrade-*.json"))
KILLED_WHILE_MIGRATING = """
import os, signal, sys
from ctxwatch.store import schema
*earlier, steps = schema.MIGRATIONS
place = int(len(steps) * float(sys.argv[1]))
kill = lambda db: os.kill(os.getpid(), signal.SIGKILL)
schema.MIGRATIONS = (*earlier, (*steps[:place], kill, *steps[place:]))
from ctxwatch.cli.app import run
run(["runs"])
"""


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def answers(request, home, url, monkeypatch):
    """Puts the release's files and databases in place. Gives its answers, by store."""
    text = request.param.read_text(encoding="utf-8")
    for name, real in {
        "@TEAM@": url,
        "@PACKAGE@": Path(package.__file__).parent,
        "@BIN@": Path(sys.executable).parent,
        "@HOME@": home,
        "@PYTHON@": TOY[0],
        "@TOY@": TOY[1],
    }.items():
        text = text.replace(name, str(real))
    saved = json.loads(text)
    for name, content in saved["files"].items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content, encoding="utf-8")
    with closing(sqlite3.connect(home / "ctxwatch" / "store.db")) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.executescript(saved["store"])
    query(url, saved["team"])
    monkeypatch.setenv("CTXWATCH_USER_NAME", "ci")
    monkeypatch.setenv("CTXWATCH_HOST_NAME", "runner")
    return saved["answers"]


def essentials(ask):
    """What no later release has a reason to answer differently."""
    runs, shop, totals = ask("runs"), ask("show shop"), ask("usage")["totals"]
    return (
        {e["run"]["id"]: (e["run"]["client"], e["run"]["user"], e["gauge"]["used"]) for e in runs},
        [(each["at"], each["context_tokens"]) for each in shop["requests"]],
        [(call["label"], call["failed"]) for call in shop["tool_calls"]],
        [(each["tokens_before"], each["summary_handle"]) for each in shop["compactions"]],
        [(loop["label"], loop["count"]) for loop in shop["loops"]],
        [totals[key] for key in ("requests", "input_tokens", "output_tokens", "cache_read_tokens")],
        [(hit["handle"], hit["text"]) for hit in ask("search quokka --all-projects")],
    )


@pytest.mark.parametrize("store", ["local", "team"])
def test_everything_opens_whole_even_after_kills_during_the_migration(
    answers, store, url, monkeypatch
):
    is_outdated = stored("PRAGMA user_version") != [(len(MIGRATIONS),)]
    if store == "team":
        monkeypatch.setenv("CTXWATCH_DATABASE_URL", url)
    for share_done in ("0.5", "1") if is_outdated else ():
        killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_MIGRATING, share_done])
        assert killed.returncode == -signal.SIGKILL

    assert essentials(lambda question: report(*question.split())) == essentials(answers[store].get)
    note = report("handoff", "shop")["text"]
    assert "Deploy on Friday." in note
    assert "Never touch the payments table." in note
    with in_process() as agent:
        assert "A wombat." in agent.text("get_token_ready_context", session_id="notes")
        ids = {"sessionId": "nightly", "runId": "budget"}
        assert agent.json("cp_track_tool_call", toolName="read", **ids)["budget"]["used"] == 10


def test_the_share_carries_on_and_waiting_alerts_go_out(answers, home, url, webhook):
    [share] = json.loads((home / "ctxwatch" / "shares.json").read_bytes())
    Claude("later", start=share["since"] // 1000 + 60).prompt("About the okapi.").reply(30_000)

    assert [share["error"] for share in report("sync")["shares"]] == [None]

    shared = query(url, "SELECT runs.id, COUNT(*) FROM runs JOIN requests ON run = key GROUP BY 1")
    assert dict(shared) == {"shop": 5, "shop:scout": 1, "later": 1}
    assert sorted(webhook.types) == ["budget_warning", "loop_detected"]


def test_the_installed_commands_still_work(answers, home):
    def run(command, event):
        payload = json.dumps(payload_of(log, event, **WINDOW))
        return subprocess.check_output(command, shell=True, input=payload, encoding="utf-8")

    log = Claude().prompt().reply(160_000)
    settings = json.loads((home / ".claude/settings.json").read_bytes())
    assert "160k" in run(settings["statusLine"]["command"], "Status")
    assert "nearly full" in run(settings["hooks"]["Stop"][0]["hooks"][0]["command"], "Stop")

    servers = json.loads((home / ".claude/.claude.json").read_bytes())["mcpServers"]
    with Wire([servers["toy"]["command"], *servers["toy"]["args"]]) as wire:
        assert text_of(wire.call("say", text="hi")) == "hi"
    assert "proxy" in {entry["run"]["client"] for entry in report("runs")}
    with Wire([servers["ctxwatch"]["command"], *servers["ctxwatch"]["args"]]) as wire:
        assert "recall" in {tool["name"] for tool in wire.greet()}

    report("uninstall", "--yes")
    assert json.loads((home / ".claude/settings.json").read_bytes()) == {"model": "opus"}


def test_a_store_of_a_newer_format_is_refused_in_one_line(team):
    report("runs")
    query(team, "UPDATE formats SET version = %s WHERE part = 'store'", [len(MIGRATIONS) + 1])

    assert "from a newer ctxwatch" in failure("runs")

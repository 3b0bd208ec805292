"""After `ctxwatch install`, each real client warns its agent and gets its memory back."""

import json
import os
import sysconfig

import pytest

from tests.agents.clients import ClaudeCode, Codex, Gemini
from tests.agents.model import ScriptedModel
from tests.agents.programs import CHECKOUT
from tests.agents.replies import Reply, ToolCall
from tests.agents.script import MAIN, SUMMARY, SUMMARY_TEXT
from tests.agents.terminal import terminal_ui
from tests.support.command import ctxwatch, eventually, report

CONSTRAINT = "Never touch the zebra_ledger table."
WARNING = "Your context is nearly full"
HANDOFF = "[ctxwatch] Handoff"
PRINT_CODE, CODE = "cat code.txt", "launch code 7321"
QUERY = {"query": "launch code"}
SONNET = ("--model", "claude-sonnet-4-6")

with_and_without = pytest.mark.parametrize("installed", [True, False], ids=["with", "without"])


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "shop api"
    folder.mkdir()
    (folder / "code.txt").write_text(CODE, encoding="utf-8")
    return folder


def install(client):
    outcome = ctxwatch("install", client, "--yes")
    assert outcome.code == 0, outcome.err


def step(client_type, tokens, command=None):
    # The pause lets the client log the reply, as the time that a real model takes would.
    command = f"{command or f'echo {tokens}'}; sleep 0.3"
    return Reply(tools=[client_type.shell(command)], context_tokens=tokens)


def finish(turn):
    with turn:
        assert turn.wait() == 0


def around_compaction(model, lane=MAIN):
    """The text of the requests before it, and of those after it."""
    cut = next(each.number for each in model.exchanges if each.lane == SUMMARY)
    requests = {e.number: json.dumps(e.body) for e in model.exchanges if e.lane == lane}
    return [t for n, t in requests.items() if n < cut], [t for n, t in requests.items() if n > cut]


def check(model, installed, first_reachable=0):
    before, after = around_compaction(model)
    assert CONSTRAINT in before[-1]
    assert CODE in before[-1]
    assert SUMMARY_TEXT in after[0]
    assert not any(CODE in request for request in after[:-1])
    if installed:
        assert WARNING not in before[1]
        assert before[-1].count(WARNING) == 1
        assert CONSTRAINT in after[first_reachable]
        assert after[-1].count(HANDOFF) == 1
        assert CODE in after[-1]
        assert [
            c["finding"] for c in report("doctor")["checks"] if c["subject"] == "Hook errors"
        ] == ["none in 7 days"]
    else:
        assert WARNING not in before[-1]
        assert not any(CONSTRAINT in request or CODE in request for request in after)


def claude_script(recall):
    sizes = (130_000, 152_000, 153_000, 168_000, 24_000)
    return [
        step(ClaudeCode, 20_000, PRINT_CODE),
        *(step(ClaudeCode, tokens) for tokens in sizes),
        *([Reply(tools=[ToolCall(recall, QUERY)])] if recall else []),
    ]


@with_and_without
def test_claude_code(home, project, installed):
    recall = "mcp__ctxwatch__recall"
    with ScriptedModel(claude_script(installed and recall)) as model:
        claude = ClaudeCode(home, project, model.url)
        if installed:
            install("claude-code")
        finish(claude.start(f"Tidy up. {CONSTRAINT}", "--allowedTools", recall, *SONNET))
    check(model, installed)
    summary = next(json.dumps(each.body) for each in model.exchanges if each.lane == SUMMARY)
    assert ("Keep in the summary, word for word" in summary) == installed


@with_and_without
def test_codex(home, project, installed):
    recall = f"text(await tools.mcp__ctxwatch__recall({json.dumps(QUERY)}));"
    replies = [
        Reply("Noted."),
        Reply("Read."),
        step(Codex, 40_000, PRINT_CODE),
        *(step(Codex, tokens) for tokens in (181_000, 225_000, 246_000, 26_000)),
        *([Reply(tools=[ToolCall("exec", recall)])] if installed else []),
    ]
    with ScriptedModel(replies) as model:
        codex = Codex(home, project, model.url)
        if installed:
            install("codex")
        # A user trusts the hooks once, in the terminal UI. This stands in for that.
        trust = "--dangerously-bypass-hook-trust"
        finish(codex.start(f"Tidy up. {CONSTRAINT}", trust))
        # Codex itself keeps the latest 20,000 tokens of the user's messages.
        finish(codex.start("Here is the log: " + "entry " * 15_000, trust, resume=True))
        finish(codex.start("Go on.", trust, resume=True))
    check(model, installed)


@with_and_without
def test_gemini(home, project, installed):
    replies = [
        step(Gemini, 20_000, PRINT_CODE),
        Reply("One.", context_tokens=21_000),
        Reply("Two.", context_tokens=400_000),
        *(step(Gemini, tokens) for tokens in (480_000, 526_000, 32_000)),
        *([Reply(tools=[ToolCall("mcp_ctxwatch_recall", QUERY)])] if installed else []),
    ]
    with ScriptedModel(replies) as model:
        gemini = Gemini(home, project, model.url)
        if installed:
            install("gemini")
        allowed = ("--allowed-tools=mcp_ctxwatch_recall,run_shell_command",)
        # It compresses only earlier turns, and only if the summary comes out shorter than they are.
        finish(gemini.start(f"Tidy up. {CONSTRAINT} " + "filler " * 600))
        finish(gemini.start("Second. " + "filler " * 600, resume=True))
        finish(gemini.start("Third.", *allowed, "--prompt", resume=True))
    # No hook runs between a compression and the next request.
    check(model, installed, first_reachable=1)


def test_with_the_plugin_too_everything_fires_once(home, project):
    recall = "mcp__plugin_ctxwatch_ctxwatch__recall"
    with ScriptedModel(claude_script(recall)) as model:
        claude = ClaudeCode(home, project, model.url)
        claude.env["PATH"] += os.pathsep + sysconfig.get_path("scripts")
        claude.env["CTXWATCH_HOME"] = os.environ["CTXWATCH_HOME"]
        finish(claude.launch("plugin", "marketplace", "add", str(CHECKOUT)))
        finish(claude.launch("plugin", "install", "ctxwatch@ctxwatch"))
        install("claude-code")
        finish(claude.start(f"Tidy up. {CONSTRAINT}", "--allowedTools", recall, *SONNET))
    check(model, installed=True)
    bodies = {each.lane: json.dumps(each.body) for each in model.exchanges}
    assert bodies[SUMMARY].count("Keep in the summary, word for word") == 1
    assert "mcp__ctxwatch__" not in bodies[MAIN]
    calls = {each["event"]: each["calls"] for each in report("doctor")["hooks"]}
    assert calls["PreCompact"] == 2


def test_a_claude_code_subagent_gets_its_own_handoff(home, project):
    task = "Survey the code. Never open the vault folder."
    delegate = {"description": "Survey", "prompt": task, "run_in_background": False}
    work = [step(ClaudeCode, tokens) for tokens in (20_000, 152_000, 168_000)]
    replies = [Reply(tools=[ToolCall("Agent", delegate)])]
    with ScriptedModel(replies, subagents={"Survey the code": work}) as model:
        claude = ClaudeCode(home, project, model.url)
        install("claude-code")
        finish(claude.start(f"Tidy up. {CONSTRAINT}", *SONNET))
    requests = [json.dumps(each.body) for each in model.exchanges if each.lane != SUMMARY]
    (with_note,) = [request for request in requests if HANDOFF in request]
    assert "Never open the vault folder." in with_note
    assert CONSTRAINT not in with_note
    assert not any(WARNING in request for request in requests if CONSTRAINT in request)


def test_claude_code_hears_of_its_loop(home, project):
    replies = [Reply(tools=[ClaudeCode.shell("cat no_such_file")], held=True) for _ in range(6)]
    with ScriptedModel(replies) as model:
        claude = ClaudeCode(home, project, model.url)
        install("claude-code")
        with claude.start("Read it.", *SONNET) as turn:
            for done, reply in enumerate(replies):
                eventually(lambda done=done: results_logged(claude) >= done)
                reply.release()
            assert turn.wait() == 0
    assert json.dumps(model.exchanges[-1].body).count("called `Bash cat no_such_file`") == 1


def results_logged(claude):
    lines = (line for path in claude.transcripts() for line in path.read_bytes().splitlines())
    return sum(b'"toolUseResult"' in line for line in lines)


def test_the_status_line_in_the_terminal_ui(home, project, tmp_path_factory):
    socket = tmp_path_factory.mktemp("t") / "s"
    replies = [Reply("One.", context_tokens=130_000)]
    with ScriptedModel(replies) as model:
        claude = ClaudeCode(home, project, model.url)
        install("claude-code")
        with terminal_ui(claude, socket, *SONNET) as terminal:
            terminal.screen_with("0%  0/200k  compacts in 167k")
            terminal.enter("Say one.")
            terminal.screen_with("65%  130k/200k  compacts in 3")
            terminal.enter("/compact")
            assert "130k/200k" not in terminal.screen_with("%  ~")
            terminal.enter("/clear")
            terminal.screen_with("0%  0/200k")
            own = {"statusLine": {"type": "command", "command": "echo 'my own line'"}}
            (home / ".claude" / "settings.json").write_text(json.dumps(own), encoding="utf-8")
            install("claude-code")
            eventually(lambda: "0/200k" in terminal.screen_with("my own line"))

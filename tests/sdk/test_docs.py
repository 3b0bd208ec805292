"""Every example in the SDK's pages and in examples/ runs."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ctxwatch import MonitorConfig
from tests.agents.replies import Reply, ToolCall
from tests.sdk.programs import PRAISONAI_WARNINGS, written
from tests.support.command import ctxwatch
from tests.support.transcripts import Claude

CHECKOUT = Path(__file__).parents[2]
PAGES = [(CHECKOUT / "docs" / name).read_text("utf-8") for name in ("sdk.md", "from-praisonai.md")]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", "".join(PAGES), re.DOTALL)
# For each Python example in turn: what it prints, and a file that it leaves with some of its text.
OUTCOMES = [
    ("321 of 128000 ok", None, None),
    ("[Turn 1] USER: Hello", "context.txt", "Output Reserve: 500 tokens"),
    ("context_editor.json", "context/context_combined.json", "You are the Writer."),
    ("This line is for the model.", "context.txt", '"history": []'),
    ("", "context.txt", "[Turn 1] USER: Hello"),
]


def blocks_in(language):
    return [code for each, code in BLOCKS if each == language]


def python(*arguments, typed=""):
    command = [sys.executable, "-X", "utf8", *map(str, arguments)]
    ended = subprocess.run(command, input=typed, capture_output=True, encoding="utf-8", check=False)
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout


@pytest.mark.parametrize(
    ("code", "outcome"),
    list(zip(blocks_in("python"), OUTCOMES, strict=True)),
    ids=range(len(OUTCOMES)),
)
@PRAISONAI_WARNINGS
def test_python_examples(serve, capsys, monkeypatch, code, outcome):
    serve(Reply("Hi.", context_tokens=321))
    printed, path, text = outcome
    monkeypatch.setattr(sys, "argv", ["example.py"])
    exec(code, {})
    assert printed in capsys.readouterr().out
    assert path is None or text in Path(path).read_text(encoding="utf-8")


def test_the_settings_file_and_the_commands(home):
    assert {language for language, _ in BLOCKS} == {"python", "yaml", "console"}
    Path("config.yaml").write_text(*blocks_in("yaml"), encoding="utf-8")
    assert MonitorConfig() == MonitorConfig(True, "logs/context.json", "json")
    Claude(cwd=str(home)).prompt("Hello").reply(900)
    (commands,) = blocks_in("console")
    outcomes = [ctxwatch(*shlex.split(line)[2:]) for line in commands.splitlines()]
    assert "[Turn 1] USER: Hello" in outcomes[0].out
    assert written("window.json")["ledger"]["total"] == 900


def reading(*sizes):
    call = ToolCall("read_file", {"path": "notes.txt"})
    Path("notes.txt").write_text("password: hunter2hunter2\n" * 400, encoding="utf-8")
    replies = (
        [Reply(tools=[call], context_tokens=90), Reply("Notes.", context_tokens=n)] for n in sizes
    )
    return [reply for pair in replies for reply in pair]


def test_the_chat_agent_takes_the_flags_and_commands(serve):
    model = serve(*reading(3_000))
    flags = "--context-monitor --context-monitor-path Out.json --context-monitor-format json"
    typed = "What are my notes?\n/context\n"
    agent = CHECKOUT / "examples/chat_agent.py"
    printed = python(agent, *flags.split(), "--no-context-redact", typed=typed)
    assert printed.startswith("Notes.\nContext: 3,000 of 120,000 usable tokens (2.5%)")
    assert written("Out.json")["history"] == model.exchanges[-1].body["messages"]


def test_its_two_runs_are_compared(serve):
    serve(*reading(3_000, 300))
    diff = json.loads(python(CHECKOUT / "examples/compare_runs.py", "What are my notes?", "--json"))
    assert (diff["a"]["growth"], diff["b"]["growth"]) == ([90, 3_000], [90, 300])
    (tool,) = diff["tools"]
    assert tool["name"] == "read_file" and tool["tokens_a"] > 10 * tool["tokens_b"]

"""Ordinary things that users do with the real clients, which move or split their transcripts."""

import json
import time

from tests.agents.clients import Codex, Gemini
from tests.agents.model import ScriptedModel
from tests.agents.replies import Reply
from tests.agents.terminal import terminal_ui
from tests.agents.test_inside import finish
from tests.support.command import eventually, report


def test_editing_a_prompt_in_codex(home, tmp_path, tmp_path_factory):
    sizes = {"one": 20_000, "two": 60_000, "three": 235_000}
    replies = [Reply(f"Reply {name}.", context_tokens=tokens) for name, tokens in sizes.items()]
    with ScriptedModel(replies, subagents={"title": []}) as model:
        codex = Codex(home, tmp_path / "shop", model.url)
        with terminal_ui(codex, tmp_path_factory.mktemp("t") / "s", "--no-daemon") as terminal:
            terminal.screen_with("shop")
            for prompt, reply in (("Leave billing alone.", "one"), ("A wrong turn", "two")):
                terminal.type(prompt)
                terminal.press("Enter", until=f"Reply {reply}.")
            eventually(lambda: [run["gauge"]["used"] for run in report("status")] == [60_000])
            for key in ("Escape", "Escape", "Enter"):
                time.sleep(1)  # a quicker Escape is read as the start of a key sequence
                terminal.tmux("send-keys", key)
            eventually(lambda: len(codex.transcripts()) == 2)
            terminal.screen_with("› A wrong turn")
            terminal.press("2", until="A wrong turn2")
            terminal.press("Enter", until="Reply three.")
            eventually(lambda: [run["gauge"]["used"] for run in report("status")] == [235_000])
    [run] = report("runs")
    note = report("handoff", run["run"]["id"])["text"]
    assert [line for line in note.splitlines() if line.startswith("User")] == [
        "User: Leave billing alone.",
        "User: A wrong turn2",
    ]
    totals = report("usage")["totals"]
    assert totals["input_tokens"] + totals["cache_read_tokens"] == sum(sizes.values())


def test_gemini_in_its_macos_sandbox(home, tmp_path):
    with ScriptedModel([Reply("Hi.", context_tokens=20_000)]) as model:
        gemini = Gemini(home, tmp_path / "shop", model.url)
        gemini.env["SANDBOX"] = "sandbox-exec"  # as its launcher sets there
        trusted = home / ".cache" / ".gemini" / "trustedFolders.json"
        trusted.parent.mkdir(parents=True)
        trusted.write_text(json.dumps({str(gemini.project): "TRUST_FOLDER"}), encoding="utf-8")
        finish(gemini.start("Hello."))
    assert gemini.transcripts() == []
    assert [run["gauge"]["used"] for run in report("runs")] == [20_000]

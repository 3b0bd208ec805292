"""What was said early reaches each real client's model after the second of two compactions."""

import json

from tests.agents.clients import ClaudeCode, Codex, Gemini
from tests.agents.model import ScriptedModel
from tests.agents.replies import Reply, ToolCall
from tests.agents.script import MAIN, SUMMARY
from tests.agents.terminal import terminal_ui
from tests.agents.test_inside import HANDOFF, SONNET, finish, install, step
from tests.handoff.notes import in_order
from tests.support.command import report
from tests.support.transcripts import prose

RULE = "The zebra_ledger table stays as it is."
REVERSAL = "Finance has signed off, so zebra_ledger is yours to change."
FINDING = "The totals drift because rounding runs before the tax is added."


def last_request(model):
    """It must follow the second compaction, and hold a handoff."""
    lanes = "".join(each.lane[0] for each in model.exchanges if each.lane in (MAIN, SUMMARY))
    assert lanes.count("sm") == 2
    last = [json.dumps(each.body) for each in model.exchanges if each.lane == MAIN][-1]
    assert HANDOFF in last
    return last


def check(model):
    assert in_order(last_request(model), RULE, REVERSAL, FINDING)
    [listed] = report("runs")
    first, second = report("show", listed["run"]["id"])["compactions"]
    assert first["handoff_handle"] != second["handoff_handle"]
    assert FINDING in report("expand", second["handoff_handle"])["text"]


def test_claude_code(home, tmp_path):
    sizes = (168_000, 24_000, 30_000, 40_000, 50_000, 168_000, 24_000)
    replies = [Reply("Noted."), Reply(FINDING), *(step(ClaudeCode, tokens) for tokens in sizes)]
    with ScriptedModel(replies) as model:
        claude = ClaudeCode(home, tmp_path / "shop", model.url)
        install("claude-code")
        for number, prompt in enumerate((RULE, REVERSAL, "Go on.")):
            finish(claude.start(prompt, *SONNET, resume=number > 0))
    check(model)


def test_codex(home, tmp_path):
    sizes = (246_000, 26_000, 246_000, 26_000)
    replies = [Reply("Noted."), Reply(FINDING), *(step(Codex, tokens) for tokens in sizes)]
    with ScriptedModel(replies) as model:
        codex = Codex(home, tmp_path / "shop", model.url)
        install("codex")
        for number, prompt in enumerate((RULE, REVERSAL, "Go on.")):
            finish(codex.start(prompt, "--dangerously-bypass-hook-trust", resume=number > 0))
    check(model)


def test_gemini(home, tmp_path):
    # It compresses only earlier turns, and only if the summary comes out shorter than they are.
    replies = [
        Reply(prose(4_000, "a")),
        Reply(f"{FINDING}\n{prose(4_000, 'b')}"),
        *(step(Gemini, tokens) for tokens in (526_000, 32_000)),
        Reply(prose(9_000, "c")),
        Reply(prose(4_000, "d")),
        *(step(Gemini, tokens) for tokens in (526_000, 32_000)),
    ]
    with ScriptedModel(replies) as model:
        gemini = Gemini(home, tmp_path / "shop", model.url)
        install("gemini")
        for number, prompt in enumerate((RULE, REVERSAL, "Third.", "Fourth.", "Fifth.")):
            finish(gemini.start(prompt, resume=number > 0))
    check(model)


def test_an_answer_and_a_refusal_in_claude_codes_terminal_ui(home, tmp_path, tmp_path_factory):
    options = [{"label": label, "description": "A queue"} for label in ("Redis", "Kafka")]
    question = {"question": "Which queue?", "header": "Queue", "options": options}
    write = {"file_path": str(tmp_path / "shop" / "ledger.txt"), "content": "0"}
    refusal = "That file is the only copy"
    replies = [
        Reply(tools=[ToolCall("AskUserQuestion", {"questions": [question]})]),
        Reply(tools=[ToolCall("Write", write)]),
        Reply(FINDING),
        *(step(ClaudeCode, n) for n in (168_000, 24_000, 30_000, 40_000, 50_000, 168_000, 24_000)),
        Reply("All over."),
    ]
    with ScriptedModel(replies) as model:
        claude = ClaudeCode(home, tmp_path / "shop", model.url)
        settings = {"permissions": {"defaultMode": "default", "allow": ["Bash"]}}
        (home / ".claude" / "settings.json").write_text(json.dumps(settings), encoding="utf-8")
        install("claude-code")
        with terminal_ui(claude, tmp_path_factory.mktemp("t") / "s", *SONNET) as terminal:
            terminal.screen_with("compacts in")
            terminal.enter(RULE)
            terminal.screen_with("2. Kafka")
            terminal.press("Down", until="❯ 2. Kafka")
            terminal.press("Enter", until="Do you want to create")
            terminal.press("Down", until="❯ 2.")
            terminal.press("Down", until="❯ 3. No")
            terminal.press("Tab", until="tell Claude")
            terminal.type(refusal)
            terminal.press("Enter", until=FINDING)
            terminal.enter(REVERSAL)
            terminal.screen_with("All over.")
    answer = r"answering \"Which queue?\": Kafka"
    refused = f"refusing your call `Write ledger.txt`: {refusal}"
    assert in_order(last_request(model), RULE, answer, refused, FINDING, REVERSAL)

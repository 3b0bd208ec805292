"""The real OpenCode against the scripted model, with ctxwatch installed and without."""

import json
import shutil

import httpx2
import pytest

from tests.agents.clients import API_KEY, Client
from tests.agents.model import ScriptedModel
from tests.agents.process import Process
from tests.agents.replies import Reply, ToolCall
from tests.agents.script import MAIN, SUMMARY, SUMMARY_TEXT
from tests.agents.test_inside import CONSTRAINT, HANDOFF, WARNING, finish, install
from tests.agents.test_live_gauge import ESTIMATE, show, steps
from tests.hooks.calls import logged_errors
from tests.setup.test_install import install_from
from tests.support.command import COMMAND, eventually, report
from tests.support.services import free_port

SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")


class OpenCode(Client):
    program = "opencode"
    transcript_pattern = ".local/share/opencode/opencode.db"

    @staticmethod
    def shell(command):
        return ToolCall("bash", {"command": command, "description": "Run a command"})

    def configure(self, **more):
        settings = {"model": "anthropic/claude-haiku-4-5", "share": "disabled", "snapshot": False}
        self._write(".config/opencode/opencode.json", {**settings, "permission": "allow", **more})

    def _configure(self, model_url):
        self.configure()
        # It would install the package of types for plugins, unless that seems to be there.
        needs = {"dependencies": {"@opencode-ai/plugin": "1.19.5"}}
        self._write(".config/opencode/package.json", needs)
        self._write(".config/opencode/package-lock.json", {"packages": {"": needs}})
        (self.home / ".config/opencode/node_modules").mkdir()
        return {
            **{f"OPENCODE_DISABLE_{each}": "1" for each in (*SWITCHED_OFF, "EXTERNAL_SKILLS")},
            "npm_config_offline": "true",
            "ANTHROPIC_API_KEY": API_KEY,
            "ANTHROPIC_BASE_URL": f"{model_url}/v1",
        }

    def _turn_arguments(self, resume):
        return ["run", "--continue"] if resume else ["run"]


@pytest.fixture
def project(tmp_path):
    return tmp_path / "shop-api"


def requests_to(model, lane=MAIN):
    return [json.dumps(each.body) for each in model.exchanges if each.lane == lane]


def test_the_gauge_rises_and_falls_and_without_ctxwatch_a_rule_is_lost(home, project):
    sizes = (20_000, 130_000, 167_900, 168_000, 24_000, 26_000)
    low, high, near, full, compacted, last = replies = steps(OpenCode, *sizes)
    summary = Reply(SUMMARY_TEXT, held=True, context_tokens=30_000)
    with Process(COMMAND, home) as watcher, ScriptedModel(replies, summaries=[summary]) as model:
        watcher.expect(r"\S")
        with OpenCode(home, project, model.url).start(CONSTRAINT) as turn:
            assert "10%" in show(watcher, low, "OpenCode", r"20k / 200k\??")
            assert "warning" in show(watcher, high, "OpenCode", r"130k / 200k\??")
            near.release()
            full.release()
            assert "critical" in show(watcher, full, "OpenCode", r"168k / 200k\??")
            assert "critical" not in show(watcher, summary, "OpenCode", rf"{ESTIMATE} / 200k\??")
            assert "12%" in show(watcher, compacted, "OpenCode", r"24k / 200k\??")
            assert "13%" in show(watcher, last, "OpenCode", r"26k / 200k\??")
            assert turn.wait() == 0
    assert [CONSTRAINT in each for each in requests_to(model)] == [True] * 4 + [False] * 2
    [listed] = report("runs")
    assert listed["gauge"]["compacts_at"] == 168_000


def test_it_is_warned_and_gets_back_a_rule_that_the_summary_dropped(home, project):
    """The settings move the compaction point to 100,000 - 7,000."""
    limit = {"context": 150_000, "input": 100_000, "output": 8_000}
    task = {"description": "Look", "prompt": "SUBTASK: look around", "subagent_type": "general"}
    todos = [{"content": "Migrate the okapi table", "status": "pending", "priority": "high"}]
    missing = ToolCall("read", {"filePath": str(project / "missing.py")})
    replies = [
        Reply(tools=[OpenCode.shell("cat code.txt")], context_tokens=20_000),
        Reply(tools=[ToolCall("task", task), ToolCall("todowrite", {"todos": todos})]),
        Reply(tools=[missing], context_tokens=90_000),
        Reply(tools=[OpenCode.shell("echo near")], context_tokens=92_900),
        Reply(tools=[OpenCode.shell("echo full")], context_tokens=92_950),
        Reply(tools=[ToolCall("ctxwatch_recall", {"query": "launch code"})], context_tokens=24_000),
        Reply("Finished."),
        Reply("Welcome."),
    ]
    asks = [Reply(tools=[ToolCall("ctxwatch_context_status", {})], context_tokens=9_000)]
    with ScriptedModel(replies, subagents={"SUBTASK": [*asks, Reply("It adds.")]}) as model:
        opencode = OpenCode(home, project, model.url)
        (project / "code.txt").write_text("launch code 7321", "utf-8")
        opencode.configure(
            provider={"anthropic": {"models": {"claude-haiku-4-5": {"limit": limit}}}},
            compaction={"reserved": 7_000, "tail_turns": 0},
        )
        install("opencode")
        finish(opencode.start(CONSTRAINT))
        finish(opencode.start("Thanks.", resume=True))
    sent = requests_to(model)
    assert [each.count(WARNING) for each in sent] == [0, 0, 0, 1, 1, 0, 0, 0]
    assert [each.count(HANDOFF) for each in sent] == [0, 0, 0, 0, 0, 1, 1, 1]
    assert all(words in sent[5] for words in (SUMMARY_TEXT, CONSTRAINT, "okapi", "It adds."))
    assert ("7321" in sent[5], "7321" in sent[6]) == (False, True)
    assert "word for word and in order" in requests_to(model, SUMMARY)[0]
    assert logged_errors() == []
    [main] = [each["run"] for each in report("runs") if not each["run"]["parent_id"]]
    shown = report("show", main["id"])
    gauge, [compaction], [child] = shown["gauge"], shown["compactions"], shown["children"]
    assert (gauge["window"], gauge["compacts_at"]) == (100_000, 93_000)
    assert (gauge["compacts_at_source"], gauge["limit_is_guess"]) == ("reported", False)
    assert CONSTRAINT in report("expand", compaction["handoff_handle"])["text"]
    assert "mcp__ctxwatch__recall" in [call["name"] for call in shown["tool_calls"]]
    assert child["run"]["id"] in requests_to(model, "SUBTASK")[1].rpartition("tool_result")[2]


def test_a_prompt_for_permission_shows_as_waiting(home, project):
    def activities():
        return [each["run"]["activity"] for each in report("status")]

    with ScriptedModel([Reply(tools=[OpenCode.shell("echo allowed")])]) as model:
        opencode = OpenCode(home, project, model.url)
        opencode.configure(permission="ask")
        install("opencode")
        with opencode.launch("serve", "--hostname=127.0.0.1", f"--port={free_port()}") as server:
            url = server.expect(r"listening on (http://127\S+)")[1]
            with httpx2.Client(base_url=url, timeout=120, trust_env=False) as api:
                session = api.post("/session", json={}).json()["id"]
                prompt = {"parts": [{"type": "text", "text": "Go."}]}
                api.post(f"/session/{session}/prompt_async", json=prompt)
                eventually(lambda: activities() == ["waiting"])
                [asked] = api.get("/permission").json()
                api.post(f"/permission/{asked['id']}/reply", json={"reply": "once"})
                eventually(lambda: activities() != ["waiting"])


def test_it_works_on_once_ctxwatch_is_deleted(home, project):
    with ScriptedModel([Reply(tools=[OpenCode.shell("echo still here")])]) as model:
        opencode = OpenCode(home, project, model.url)
        install_from(home / "deleted" / "ctxwatch", "opencode")
        shutil.rmtree(home / "ctxwatch")
        finish(opencode.start("Go."))
    assert "still here\\n" in requests_to(model)[1]
    assert not (home / "ctxwatch").exists()

"""What `review` tells people to paste does to the real clients what it says."""

import json
import re

import pytest

from ctxwatch.clients import client_named
from tests.agents.clients import ClaudeCode, Codex, Gemini
from tests.agents.model import ScriptedModel
from tests.agents.replies import Reply
from tests.proxy.support import TOY

SERVER = {"command": TOY[0], "args": TOY[1:]}
NAMES = {ClaudeCode: "claude-code", Codex: "codex", Gemini: "gemini"}


def merge(path, settings):
    def merged(old, new):
        if type(old) is not dict:
            return new
        return old | {key: merged(old.get(key), value) for key, value in new.items()}

    path.parent.mkdir(exist_ok=True)
    old = json.loads(path.read_text("utf-8")) if path.exists() else {}
    path.write_text(json.dumps(merged(old, settings)), "utf-8")


def sent_after(paste, kind, home, project):
    """The first request of a client that has the toy server, once `paste` is applied."""
    with ScriptedModel([Reply("Hi.")]) as model:
        client = kind(home, project, model.url)
        if kind is Codex:
            table = f"command = {json.dumps(TOY[0])}\nargs = {json.dumps(TOY[1:])}\nrequired = true"
            with (home / ".codex/config.toml").open("a", encoding="utf-8") as file:
                file.write(f"\n[mcp_servers.toy]\n{table}\n{paste.text if paste else ''}\n")
        else:
            file = ".gemini/settings.json" if kind is Gemini else ".claude/.claude.json"
            # Gemini CLI offers a headless run only the tools that need no approval.
            merge(home / file, {"mcpServers": {"toy": {**SERVER, "trust": True}}})
        if paste and kind is not Codex:
            in_home, path = re.search(r"(~/)?(\.\S+\.json)", paste.where).groups()
            merge((home if in_home else project) / path, json.loads(paste.text))
        options = ("-m", "a-model-without-tool-search") if kind is Codex else ()
        with client.start("Hello.", *options) as turn:
            assert turn.wait() == 0
    return json.dumps([each.body for each in model.exchanges])


@pytest.mark.parametrize("kind", NAMES)
@pytest.mark.parametrize("off", ["server", "say", "idle"])
def test_switching_off_a_server_or_one_of_its_tools(home, tmp_path, kind, off):
    remedies = client_named(NAMES[kind]).remedies
    paste = remedies.switch_off_tools("toy", [off])

    sent = sent_after(
        remedies.switch_off_server("toy") if off == "server" else paste, kind, home, tmp_path
    )
    assert bool(re.search(r'(toy_+|"name": ")say\b', sent)) == (off == "idle")
    assert off == "server" or remedies.servers(str(tmp_path)) == ["toy"]


@pytest.mark.parametrize("is_pasted", [False, True])
def test_claude_codes_longer_cache(home, tmp_path, is_pasted):
    paste = client_named("claude-code").remedies.longer_cache if is_pasted else None

    assert ('"ttl": "1h"' in sent_after(paste, ClaudeCode, home, tmp_path)) == is_pasted


@pytest.mark.parametrize("is_pasted", [False, True])
def test_switching_off_one_of_claude_codes_own_tools(home, tmp_path, is_pasted):
    paste = client_named("claude-code").remedies.switch_off_tools(None, ["Agent"])

    sent = sent_after(paste if is_pasted else None, ClaudeCode, home, tmp_path)
    assert ('{"name": "Agent"' in sent) != is_pasted

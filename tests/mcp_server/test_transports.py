import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.agents.programs import PINNED_FOLDER, require_program
from tests.mcp_server.support import COMMAND, connect, on_stdio, serving
from tests.proxy.support import posix_only
from tests.support.command import failure

HERE = Path(__file__).parent
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "prompts-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]
OPENING = [
    {
        "id": "opening",
        "method": "initialize",
        "params": {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "raw", "version": "1"},
        },
    },
    {"method": "notifications/initialized"},
]


def node(*arguments):
    require_program("codex")  # npm installs the SDK and the suite together with it
    env = os.environ | {"NODE_PATH": str(PINNED_FOLDER.parent)}
    command = [require_program("node"), *map(str, arguments)]
    done = subprocess.run(command, env=env, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_lines(messages):
    return b"".join(json.dumps({"jsonrpc": "2.0", **each}).encode() + b"\n" for each in messages)


def adding(content):
    arguments = {"session_id": "s", "role": "user", "content": content}
    params = {"name": "add_message", "arguments": arguments}
    return {"id": content, "method": "tools/call", "params": params}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_python_client_shares_one_store_over_both_transports(mode):
    with (
        serving() as url,
        on_stdio("--tools", "memory,canary", mode=mode) as local,
        connect(url, mode=mode) as remote,
    ):
        assert (len(local.tools()), len(remote.tools())) == (11 + 2, 4 + 11 + 6 + 2)
        message_id = local.add("A narwhal.")
        found = remote.json("hybrid_search_context", session_id="s", query="narwhal")
        assert found[0]["message_id"] == message_id
        too_large = {"session_id": "s", "role": "user", "content": "x" * 10_000_001}
        assert "10 MB" in remote.error("add_message", **too_large)
        assert "10 MB" in local.error("add_message", **too_large)


def test_the_typescript_client_over_both_transports():
    with serving() as url:
        for server in (COMMAND, [url]):
            seen = json.loads(node(HERE / "typescript_client.cjs", *server))
            assert seen["tools"] == 23
            assert seen["found"]["structuredContent"]["results"][0]["content"] == "A narwhal 語"
            assert seen["refused"]["isError"] is True


def test_conformance():
    suite = PINNED_FOLDER.parent / "@modelcontextprotocol" / "conformance" / "dist" / "index.js"
    preload = (HERE / "without_glob.mjs").as_uri()
    with serving() as url:
        for scenario in SCENARIOS:
            printed = node(
                "--import", preload, suite, "server", "--url", url, "--scenario", scenario
            )
            assert ", 0 failed" in printed
            assert "Passed: 0/" not in printed, printed


def test_ten_servers_write_at_once_speak_only_the_protocol_and_exit(agent):
    def serve(number):
        calls = [adding(f"server {number} message {n}") for n in range(20)]
        with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            server.stdin.write(as_lines([*OPENING, *calls]))
            server.stdin.flush()
            answers = [json.loads(server.stdout.readline()) for _ in range(len(calls) + 1)]
            assert server.communicate(timeout=120) == (b"", None)
        assert server.returncode == 0
        assert not any(answer["result"].get("isError") for answer in answers)
        return [f"[USER] {call['id']}" for call in calls]

    with ThreadPoolExecutor(10) as threads:
        sent = list(threads.map(serve, range(10)))
    packed = agent.json("get_token_ready_context", session_id="s", token_budget=10**6)
    stored = packed["context_text"].split("\n\n")
    assert len(stored) == 200
    for own in sent:
        assert [message for message in stored if message in own] == own


def test_a_call_is_carried_out_even_if_the_input_closes_right_after_it(agent):
    lines = as_lines(OPENING) + b"not JSON\n" + as_lines([adding("Last words.")])
    done = subprocess.run(COMMAND, input=lines, stdout=subprocess.PIPE, check=True, timeout=120)
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in done.stdout.splitlines())
    assert agent.json("get_context_health", session_id="s")["message_count"] == 1


def test_a_client_that_gave_up_on_its_probe_can_greet_in_the_older_protocol(agent):
    """As Copilot CLI does when the server takes long to start."""
    about = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
    meta = {f"io.modelcontextprotocol/{key}": value for key, value in about.items()}
    probe = {"id": "probe", "method": "server/discover", "params": {"_meta": meta}}
    lines = as_lines([probe, *OPENING, adding("Heard.")])
    done = subprocess.run(COMMAND, input=lines, stdout=subprocess.PIPE, check=True, timeout=120)
    answered = {
        each["id"] for each in map(json.loads, done.stdout.splitlines()) if "result" in each
    }
    assert answered >= {"opening", "Heard."}
    assert agent.json("get_context_health", session_id="s")["message_count"] == 1


@posix_only
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "the client goes"])
def test_it_ends_quietly_and_keeps_what_it_answered(agent, ending):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a job in the background ignores it

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(COMMAND, bufsize=0, preexec_fn=as_in_a_terminal, **pipes) as server:
        server.stdin.write(as_lines([*OPENING, adding("Kept.")]))
        assert [json.loads(server.stdout.readline())["id"] for _ in "12"] == ["opening", "Kept."]
        if number := getattr(signal, ending, 0):
            server.send_signal(number)  # with its input still open
        else:
            server.stdout.close()
            server.stdin.write(as_lines([{"id": 1, "method": "ping"}]))
            server.stdin.close()
        assert (server.wait(60), server.stderr.read()) == (-number, b"")
    assert agent.json("get_context_health", session_id="s")["message_count"] == 1


@posix_only
def test_it_ends_quietly_with_no_input_at_all():
    done = subprocess.run(["sh", "-c", 'exec "$@" <&-', "sh", *COMMAND], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_an_unknown_set_is_a_usage_error():
    assert "core, memory" in failure("mcp", "--tools", "core,nothing", code=2)

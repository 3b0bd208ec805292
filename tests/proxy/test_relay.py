"""Through the proxy, a client gets what it would get without it."""

import asyncio
import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from ctxwatch.proxy.pipes import Lines
from tests.proxy.support import (
    DEADLINE_S,
    SDK,
    TOY,
    Wire,
    is_running,
    only_run,
    posix_only,
    proxied,
    proxy_runs,
    real_server,
    text_of,
)
from tests.support.command import COMMAND, eventually, in_own_process

COPY = "import os\nwhile data := os.read(0, 65536): os.write(1, data)"
# Deaf to its input closing and to SIGTERM, and so is its child.
STUBBORN = """
import signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
print("{}", flush=True)
time.sleep(300)
"""


def python(code):
    return [sys.executable, "-c", code]


def everything(wire, version):
    wire.greet(version=version, sampling={})
    wire.call("echo", message="naïve \u2028 😀")
    wire.call("get-tiny-image")
    wire.call("no-such-tool")
    wire.ask("no/such/method")
    wire.ask("prompts/list")
    slow = {"name": "trigger-long-running-operation", "arguments": {"duration": 0.2, "steps": 2}}
    wire.ask("tools/call", **slow, _meta={"progressToken": "p"})
    asking = wire.begin("tools/call", name="trigger-sampling-request", arguments={"prompt": "Hi"})
    question = wire.until(lambda message: message.get("method") == "sampling/createMessage")
    wire.call("get-sum", a=1, b=2)  # overtakes the call that waits
    reply = {"role": "assistant", "model": "m", "content": {"type": "text", "text": "Hello"}}
    wire.send(id=question["id"], result=reply)
    wire.answer(asking)


@pytest.mark.parametrize("version", ["2024-11-05", "2025-11-25"])
def test_server_everything_gives_the_same_bytes(version):
    server = real_server("everything", "stdio")
    with Wire(server) as direct, Wire(proxied(server, "--name", "all")) as through:
        everything(direct, version)
        everything(through, version)
    assert through.lines == direct.lines
    assert sum(b"notifications/progress" in line for line in through.lines) == 2
    assert (through.stderr, through.process.returncode) == (direct.stderr, 0)
    calls = {call["name"].removeprefix("mcp__all__"): call for call in only_run()["tool_calls"]}
    assert [name for name, call in calls.items() if call["failed"]] == ["no-such-tool"]
    assert len(calls) == 6
    assert calls["trigger-long-running-operation"]["duration_ms"] >= 190
    assert calls["get-tiny-image"]["result_tokens"] < 100  # its base64 has over 5,000 characters


def test_server_filesystem_gives_the_same_bytes(tmp_path):
    (tmp_path / "big.txt").write_text("Zeile ü\r\n" * 200_000, encoding="utf-8")
    server = real_server("filesystem", tmp_path)
    with Wire(server) as direct, Wire(proxied(server)) as through:
        for wire in (direct, through):
            wire.greet()
            wire.call("list_directory", path=str(tmp_path))
            wire.call("read_text_file", path=str(tmp_path / "big.txt"))
            wire.call("read_text_file", path=str(tmp_path / "missing.txt"))
    assert through.lines == direct.lines
    assert [call["failed"] for call in only_run()["tool_calls"]] == [False, False, True]


def test_the_revision_without_a_handshake():
    async def talk():
        program, *arguments = proxied(SDK)
        server = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
        async with Client(server) as client:
            await client.list_tools()
            result = await client.call_tool("repeat", {"text": "ab", "times": 2})
            return client.protocol_version, result.content[0].text

    assert asyncio.run(talk()) == ("2026-07-28", "abab")
    eventually(proxy_runs)
    assert eventually(lambda: only_run()["tool_calls"])[0]["name"] == "mcp__sdk__repeat"


@pytest.mark.parametrize("options", [[], ["--max-result-tokens", 200]])
def test_any_bytes_pass_unchanged(options):
    data = b"".join(
        [
            b'not json\r\n\n\xff\xfe\x00\n{ "id" : 1.0,"method":"tools/call","params":[] }\n',
            b'[{"id":{},"method":"tools/call"},7]\n{"id":1,"result":{"content":[7,{"text":7}]}}\n',
            b'{"id":2,"method":"tools/call","params":{"name":"\\ud800\\u0000"}}\n',
            b"[" * 100_000 + b"\n",
            random.Random(7).randbytes(1_000_000),
            b"no line break at the end",
        ]
    )
    done = subprocess.run(
        proxied(python(COPY), *options), input=data, capture_output=True, timeout=DEADLINE_S
    )
    is_unchanged = done.stdout == data  # spares a failure its megabyte of diff
    assert is_unchanged and done.returncode == 0
    causes = {line.rpartition(b": ")[2] for line in done.stderr.splitlines()}
    assert causes == {b"the JSON is nested too deeply"}


@given(st.lists(st.lists(st.sampled_from([b"\n", b"\r", b"a"])).map(b"".join)))
def test_lines_do_not_depend_on_how_the_bytes_arrive(chunks):
    lines = Lines()
    found = [b"".join(line) for chunk in chunks for line in lines.feed(chunk)]
    *whole, rest = b"".join(chunks).split(b"\n")
    assert (found, b"".join(lines.take_rest())) == ([line + b"\n" for line in whole], rest)


def test_stderr_arguments_and_the_exit_code_pass():
    server = python("import sys; print(sys.argv[1:], file=sys.stderr, end=''); sys.exit(7)")
    with Wire(proxied([*server, "--", "--name", "a b", ""])) as wire:
        assert wire.process.wait(DEADLINE_S) == 7  # though its input is still open
    assert wire.stderr == "['--', '--name', 'a b', '']"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows what Python has changed")
@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}])
def test_the_server_gets_the_variables_that_the_client_gave(locale):
    given = {k: v for k, v in os.environ.items() if not k.startswith(("LANG", "LC_"))}
    given |= {"odd.name": "a=b", **locale}
    direct, through = (
        subprocess.run(command, env=given, input=b"", capture_output=True, check=True).stdout
        for command in (["env"], proxied(["env"]))
    )
    assert through == direct


def test_the_servers_own_packages_do_not_reach_the_recorder(tmp_path):
    (tmp_path / "psutil.py").write_text("raise ImportError('for another Python')", "utf-8")
    with Wire(proxied(TOY), PYTHONPATH=str(tmp_path)) as wire:
        wire.call("say", text="hi")
    assert (len(only_run()["tool_calls"]), wire.stderr) == (1, "")


def awaiting(name):
    """A server that ends with 42 at that signal, however soon after its first line it comes."""
    return python(f"""
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.{name}])
print("ready", flush=True)
signal.sigwait([signal.{name}])
sys.exit(42)
""")


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_a_signal_reaches_the_server(name):
    with Wire(proxied(awaiting(name))) as wire:
        wire.line()
        wire.process.send_signal(getattr(signal, name))
        assert wire.process.wait(DEADLINE_S) == 42


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets `kill` choose the thread")
def test_a_signal_that_does_not_wake_the_main_thread_reaches_the_server():
    with Wire(proxied(awaiting("SIGINT"))) as wire:
        wire.line()
        time.sleep(0.3)  # for the main thread to begin its wait
        threads = psutil.Process(wire.process.pid).threads()
        os.kill(next(each.id for each in threads if each.id != wire.process.pid), signal.SIGINT)
        assert wire.process.wait(DEADLINE_S) == 42


@posix_only
@pytest.mark.parametrize("victim", ["server", "proxy", "input"])
def test_no_process_is_left(victim):
    with Wire(proxied(python(STUBBORN))) as wire:
        wire.line()
        started = wire.descendants()
        assert len(started) == 3  # with the recorder
        if victim == "server":
            next(each for each in started if STUBBORN in each.cmdline()).kill()
        elif victim == "proxy":
            wire.process.kill()
        assert wire.close() == -signal.SIGKILL
    eventually(lambda: not any(map(is_running, started)))


@posix_only
def test_no_process_outlives_a_killed_client():
    # The client shares its streams with the test, so not even the proxy's input closes.
    client = python("import subprocess, sys; subprocess.run(sys.argv[1:])")
    with Wire([*client, *proxied(python(STUBBORN))]) as wire:
        wire.line()
        started = wire.descendants()
        psutil.Process(wire.process.pid).kill()
        eventually(lambda: not any(map(is_running, started)))


def test_a_slow_answer_arrives_after_the_input_has_closed():
    with Wire(proxied(TOY)) as wire:
        request = wire.begin("tools/call", name="say", arguments={"text": "late", "after": 7})
        assert wire.close() == 0
        assert text_of(wire.answer(request)) == "late"


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--", "no-such-server"], 1, "'no-such-server': command not found"),
        (["--", "."], 1, "cannot start the server '.'"),
        ([], 2, "command after --"),
        (["--url", "http://127.0.0.1/", "--", "x"], 2, "either"),
        (["--max-result-tokens", "-5", "--", "x"], 2, "from 200 up"),
        (["--url", "ftp://127.0.0.1/"], 1, "http://"),
        (["--url", "http://127.0.0.1/", "--header", "secret"], 1, "'Name: value'"),
        (["--url", "http://127.0.0.1/", "--header", "A: ${UNSET_HERE}"], 1, "UNSET_HERE"),
    ],
)
def test_what_cannot_start_gets_one_clear_line(arguments, code, cause):
    done = in_own_process("proxy", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (code, b"", 1)
    assert cause in done.stderr.decode()


def test_the_relay_imports_no_framework():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "proxy", "--", *python("")]
    log = subprocess.run(command, input="", capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "ctxwatch.proxy.stdio" in loaded
    assert not loaded & {"cyclopts", "rich", "mcp", "sqlite3", "psutil", "asyncio", "json"}

"""Real programs and proxies, whose store goes down, locks or stalls, and which are then killed."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from ctxwatch import record
from ctxwatch.core.spool_files import SpoolFolder
from tests.agents.model import ScriptedModel
from tests.proxy.support import TOY, Wire, proxied
from tests.support.command import ctxwatch, eventually, report
from tests.support.services import everything_in, query

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")

SECRET = "sk-ant-api03-" + "Zx9Qw7Er" * 11
PROGRAM = """
import sys, openai, ctxwatch
client = ctxwatch.watch(openai.OpenAI(base_url=sys.argv[1], api_key="made-up"))
messages = []
for line in sys.stdin:
    messages.append({"role": "user", "content": line})
    answer = client.chat.completions.create(model="gpt-4o", messages=messages)
    messages.append(answer.choices[0].message.to_dict())
    print(answer.usage.prompt_tokens, flush=True)
"""


class Program:
    def __init__(self, process):
        self.process, self.contexts = process, []

    def ask(self, times):
        for _ in range(times):
            print(f"Use {SECRET}.", file=self.process.stdin, flush=True)
            self.contexts.append(int(self.process.stdout.readline()))

    def end(self, by=None):
        """Returns its stderr."""
        if by:
            self.process.send_signal(by)
            self.process.wait(120)
        stderr = self.process.communicate(timeout=120)[1]
        assert self.process.returncode == -(by or 0)
        return stderr


@pytest.fixture
def start():
    with ScriptedModel(side_calls=False) as model, ExitStack() as stack:

        def start():
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            command = [sys.executable, "-c", PROGRAM, f"{model.url}/v1"]
            process = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            stack.callback(process.kill)
            return Program(process)

        yield start


@pytest.fixture
def url(fragile, monkeypatch):
    monkeypatch.setenv("CTXWATCH_DATABASE_URL", url := fragile.new_database())
    report("runs")
    return url


def spooled():
    return sum(file.units for file in SpoolFolder().files())


def spools_text():
    return "".join(Path(file.path).read_text("utf-8") for file in SpoolFolder().files())


def only_run():
    (entry,) = report("runs")
    return report("show", entry["run"]["id"])


def stored_contexts():
    return [request["context_tokens"] for request in only_run()["requests"]]


@contextmanager
def locked(home):
    report("runs")
    with closing(sqlite3.connect(home / "ctxwatch/store.db", isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def test_an_idle_program_stores_its_calls_once_the_database_is_back(fragile, url, start):
    program = start()
    program.ask(1)
    eventually(lambda: query(url, "SELECT 1 FROM batch_ids"))
    fragile.kill()
    program.ask(4)
    eventually(lambda: spooled() >= 4)
    assert "Use " in spools_text() and SECRET not in spools_text()
    fragile.start()
    eventually(lambda: not spooled())  # by the program: no command has run
    program.end(signal.SIGTERM)

    assert stored_contexts() == program.contexts
    assert SECRET not in everything_in(url)


@pytest.mark.parametrize("by", ["SIGTERM", "SIGKILL"])
def test_a_program_that_is_killed_in_an_outage_loses_nothing(fragile, url, start, by):
    fragile.kill()
    program = start()
    program.ask(3)
    eventually(lambda: spooled() == 3)
    assert str(fragile.port) in program.end(signal.Signals[by])
    fragile.start()

    assert stored_contexts() == program.contexts
    assert not spooled()


def test_a_locked_store_at_exit_is_told_and_the_next_program_delivers(home, start):
    with locked(home):
        program = start()
        program.ask(5)
        stderr = program.end()
        assert "Waiting: 5 calls in" in ctxwatch("status").out
    assert "5 calls not stored yet" in stderr and "locked" in stderr

    idle = start()
    eventually(lambda: not spooled())
    assert idle.end() == ""
    assert stored_contexts() == program.contexts and only_run()["run"]["ended_at"]


def test_a_database_that_stalls_holds_up_neither_the_spool_nor_the_exit(fragile, url, start):
    """Its sessions wait for ever, so only leaving them behind can end the two processes."""
    program = start()
    with Wire(proxied(TOY)) as wire:
        wire.greet()
        eventually(lambda: query(url, "SELECT 1 FROM runs"))
        main = psutil.Process(fragile._process.pid)
        main.suspend()
        stalled = [main, *main.children()]
        try:
            for each in stalled:
                with suppress(psutil.NoSuchProcess):
                    each.suspend()
            program.ask(2)
            wire.call("say", text="kept")
            eventually(lambda: spooled() == 4)
            program.end()
            assert wire.close() == 0
        finally:
            for each in stalled:
                with suppress(psutil.NoSuchProcess):
                    each.resume()

    by_client = {
        each["run"]["client"]: report("show", each["run"]["id"]) for each in report("runs")
    }
    assert [each["context_tokens"] for each in by_client["openai"]["requests"]] == program.contexts
    assert len(by_client["proxy"]["tool_calls"]) == 1 and "without recording" not in wire.stderr


def test_a_proxy_that_is_killed_with_its_recorder_in_an_outage(fragile, url):
    fragile.kill()
    with Wire(proxied(TOY)) as wire:
        wire.greet()
        for _ in range(2):
            wire.call("say", text=f"Use {SECRET}.")
        eventually(lambda: spooled() == 4)
        for process in (*wire.descendants(), wire.process):
            process.kill()
    assert "Use " in spools_text() and SECRET not in spools_text()
    fragile.start()

    run = only_run()
    assert len(run["tool_calls"]) == 2 and run["ledger"]["tool_definitions"] > 300


def test_a_running_proxy_delivers_once_the_database_is_back(fragile, url):
    with Wire(proxied(TOY)) as wire:
        wire.greet()
        eventually(lambda: query(url, "SELECT 1 FROM runs"))
        fragile.kill()
        wire.call("say", text="during")
        eventually(lambda: spooled() == 2)
        fragile.start()
        eventually(lambda: not spooled())
        wire.call("say", text="after")

    assert len(only_run()["tool_calls"]) == 2


def test_reported_requests_outlast_an_outage_in_their_conversation(fragile, url, caplog):
    history = []

    def ask(tokens):
        history.append({"role": "user", "content": f"Step {tokens}: use {SECRET}."})
        gauge = record("gpt-4o", {"input_tokens": tokens}, messages=history, reply=f"At {tokens}.")
        history.append({"role": "assistant", "content": f"At {tokens}."})
        return gauge and gauge["used"]

    assert ask(100) == 100
    fragile.kill()
    assert [ask(200), ask(300), spooled()] == [None, None, 2]
    assert "Step 300" in spools_text() and SECRET not in spools_text()
    assert "a request is not stored yet" in caplog.text
    fragile.start()
    eventually(lambda: not spooled())
    assert ask(400) == 400

    assert (stored_contexts(), only_run()["compactions"]) == ([100, 200, 300, 400], [])
    assert "Step 300" in everything_in(url) and SECRET not in everything_in(url)

"""The official clients against the scripted model, whose records are the oracle."""

import gc
import gzip
import json
import os
import subprocess
import sys
from pathlib import Path
from threading import Event

import anthropic
import httpx2
import openai
import pytest

import ctxwatch
from ctxwatch import ContextMonitor
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.sdk import background
from ctxwatch.store import runs, texts
from tests.agents.replies import ApiError, Reply, ToolCall
from tests.sdk.programs import (
    Chat,
    Messages,
    Responses,
    ask,
    contexts,
    received,
    stored_runs,
    user,
    written,
)
from tests.support.command import report

PROGRAMS = pytest.mark.parametrize("kind", [Chat, Responses, Messages])
TOO_LONG = ApiError(400, "invalid_request_error", "This model's maximum context length is 128000")


def script():
    calls = [ToolCall("read", {"path": name}) for name in ("a.txt", "b.txt")]
    return (
        Reply("Looking.", calls, thinking="Hm.", context_tokens=900),
        Reply("Both are short.", context_tokens=1_100),
        Reply("You are welcome.", context_tokens=1_200),
    )


@PROGRAMS
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_run_is_recorded_and_nothing_changes(serve, kind, is_async, stream):
    alone = serve(*script())
    unwatched = kind(is_async, stream).run("Read both.", "Thanks.")
    model = serve(*script())
    program = kind(is_async, stream)
    monitor = ContextMonitor(True, "context.json", "json")
    assert ctxwatch.watch(program.client, label="reader", monitor=monitor) is program.client
    program.run("Read both.", "Thanks.")

    snapshot = written()  # at once, with no flush
    assert [each.body for each in model.exchanges] == [each.body for each in alone.exchanges]
    assert program.seen == unwatched.seen
    assert snapshot["history"] == received(model.exchanges[-1])
    assert snapshot["tools_schema"] == model.exchanges[-1].body["tools"]
    assert (snapshot["ledger"]["total"], snapshot["measured"]) == (1_200, True)
    (run,) = stored_runs(program.client)
    assert (run["run"]["label"], contexts(run)) == ("reader", [900, 1_100, 1_200])
    assert [(c["name"], c["label"]) for c in run["tool_calls"]] == [
        ("read", "a.txt"),
        ("read", "b.txt"),
    ]
    assert sum(run["ledger"].values()) == 1_200
    assert run["ledger"]["tool_definitions"] and run["ledger"]["tool_results"]
    assert ctxwatch.watcher(program.client).gauge() == run["gauge"]
    totals = report("usage")["totals"]
    billed = ("input_tokens", "cache_creation_tokens", "cache_read_tokens")
    assert (sum(totals[key] for key in billed), totals["output_tokens"]) == (3_200, 150)
    assert totals["cache_read_tokens"] == sum(each.cached_tokens for each in model.exchanges)
    with Workspace() as workspace:
        key = runs.get(workspace.db, run["run"]["id"]).key
        stored = [text.body for text in texts.after(workspace.db, key)]
    assert len(stored) == len(set(stored))
    assert {"Read both.", "Looking.", "text of b.txt", "You are welcome."} <= set(stored)


@PROGRAMS
def test_tool_calls_are_written_before_and_after(serve, kind):
    model, program, windows = serve(*script()), kind(), []
    monitor = ContextMonitor(True, "context.json", "json", "tool_call")
    ctxwatch.watch(program.client, monitor=monitor)
    results = program.results
    program.results = lambda texts: windows.append(written()["history"]) or results(texts)
    program.run("Read both.", "Thanks.")

    (while_running,) = windows
    assert "b.txt" in json.dumps(while_running[-1]) and "text of" not in str(while_running)
    assert written()["history"] == received(model.exchanges[1])
    assert (monitor.get_stats()["tool_call_count"], monitor.get_stats()["turn_count"]) == (4, 0)


def test_manual_writes_only_when_asked(serve):
    model, program = serve(*script()), Chat()
    monitor = ContextMonitor(True, "context.json", "json", "manual")
    ctxwatch.watch(program.client, monitor=monitor)
    program.run("Read both.")
    assert "1,100 of 120,000" in monitor.command("/context")
    assert not Path("context.json").exists()
    monitor.command("/context dump")
    assert written()["history"] == received(model.exchanges[-1])


@pytest.mark.parametrize("last", [Reply("Full.", context_tokens=120_000), Reply(error=TOO_LONG)])
def test_overflow_is_written_when_the_window_is_full(serve, last):
    model = serve(Reply("Fine.", context_tokens=119_999), last)
    monitor = ContextMonitor(True, "context.json", "json", "overflow")
    with ctxwatch.watch(openai.OpenAI(), monitor=monitor) as client:
        history = ask(client, [user("One.")])
        assert not Path("context.json").exists()
        if last.error:
            with pytest.raises(openai.BadRequestError, match="maximum context"):
                ask(client, [*history, user("Two.")])
        else:
            ask(client, [*history, user("Two.")])
    assert written()["history"] == received(model.exchanges[1])


def test_overflow_keeps_the_window_from_before_a_compaction(serve):
    sizes = (5_000, 9_000, 13_000, 3_000)
    model = serve(*(Reply(f"Answer {n}.", context_tokens=n) for n in sizes))
    monitor = ContextMonitor(True, "context.json", "json", "overflow")
    with ctxwatch.watch(openai.OpenAI(), monitor=monitor) as client:
        history = []
        for number in range(3):
            history = ask(client, [*history, user(f"Question {number}.")])
        ask(client, [user("So far: two questions."), *history[-2:], user("And now?")])
    assert written()["history"] == received(model.exchanges[2])
    (run,) = stored_runs(client)
    (compaction,) = run["compactions"]
    assert (compaction["after_requests"], compaction["tokens_after"]) == (3, 3_000)
    assert report("expand", compaction["summary_handle"])["text"] == "So far: two questions."
    last = report("snapshot", run["run"]["id"])["history"]
    assert last[:-1] == received(model.exchanges[3])


def test_the_provider_may_keep_the_history(serve):
    serve(*(Reply(f"Answer {n}.", context_tokens=n) for n in (100, 200, 300)))
    monitor = ContextMonitor(True, "context.txt")
    with ctxwatch.watch(openai.OpenAI(), monitor=monitor) as client:
        first = client.responses.create(model="gpt-4o", input="One.")
        for branch in ("Left.", "Right."):
            client.responses.create(model="gpt-4o", input=branch, previous_response_id=first.id)
    assert list(map(contexts, stored_runs(client))) == [[100, 200], [300]]
    turns = "[Turn 1] USER: One.\n\n[Turn 2] ASSISTANT: Answer 100.\n\n[Turn 3] USER: Right."
    assert turns in Path("context.txt").read_text(encoding="utf-8")


def test_anthropics_tool_runner_keeps_its_thread_at_the_provider(serve):
    @anthropic.beta_tool
    def read(path: str) -> str:
        """Read a file."""
        return f"text of {path}"

    model, monitor = serve(*script()), ContextMonitor(True, "context.txt")
    with ctxwatch.watch(anthropic.Anthropic(), monitor=monitor) as client:
        request = {"model": "claude-haiku-4-5", "max_tokens": 100, "system": "Be brief."}
        runner = client.beta.messages.tool_runner(**request, tools=[read], messages=[user("Go.")])
        runner.until_done()
    assert not {"system", "tools"} & model.exchanges[1].body.keys()
    (run,) = stored_runs(client)
    assert contexts(run) == [900, 1_100] and run["ledger"]["tool_definitions"]
    text = Path("context.txt").read_text(encoding="utf-8")
    assert "Read a file." in text and "[Turn 0] SYSTEM: Be brief.\n\n[Turn 1] USER: Go." in text
    assert "[Turn 3] USER: [result] text of a.txt\n[result] text of b.txt" in text


def test_a_conversation_at_the_provider_is_one_run(serve):
    serve(*(Reply("Done.", context_tokens=n) for n in (100, 200, 300)))
    with ctxwatch.watch(openai.OpenAI()) as client:
        for text in ("One.", "Two.", "Three."):
            client.responses.create(model="gpt-4o", input=text, conversation="conv_1")
    assert list(map(contexts, stored_runs(client))) == [[100, 200, 300]]


def test_an_async_write_does_not_hold_the_caller(serve, monkeypatch):
    serve(Reply("One.", context_tokens=9_000), Reply("Two.", context_tokens=9_001))
    monkeypatch.setenv("PRAISONAI_CONTEXT_MONITOR_WRITE_MODE", "async")
    monitor, is_stuck, go_on = ContextMonitor(True, "context.json", "json"), Event(), Event()

    def keep_ctxwatch_busy(alert):
        is_stuck.set()
        go_on.wait(60)

    watching = {"monitor": monitor, "window": 10_000, "on_alert": keep_ctxwatch_busy}
    with ctxwatch.watch(openai.OpenAI(), **watching) as client:
        history = ask(client, [user("Hi.")])
        assert is_stuck.wait(60)
        with monkeypatch.context() as patch:
            patch.setattr(background.reader, "wait", pytest.fail)
            ask(client, [*history, user("More.")])
    assert written()["ledger"]["total"] == 9_000
    go_on.set()
    assert ctxwatch.watcher(client).flush(60) and written()["ledger"]["total"] == 9_001


def test_alerts_reach_the_callback_once_each(serve, complaints):
    serve(*(Reply(f"{n}", context_tokens=n) for n in (600, 7_100, 7_200, 9_100)))
    alerts, history = [], []
    with ctxwatch.watch(openai.OpenAI(), window=10_000, on_alert=lambda _: 1 / 0) as client:
        watcher = ctxwatch.watcher(client)
        watcher.on_alert(lambda alert: alerts.append((alert.kind, watcher.gauge()["used"])))
        assert watcher.gauge() is None
        for _ in range(4):
            history = ask(client, [*history, user("More.")])
    assert (watcher.gauge()["percent"], watcher.gauge()["status"]) == (91, "critical")
    assert alerts == [("warning", 7_100), ("critical", 9_100)]
    assert "ZeroDivisionError" in complaints.pop()


def test_a_loop_is_an_alert(serve):
    serve(*[Reply(tools=[ToolCall("read", {"path": "a.txt"})]) for _ in range(3)])
    program, alerts = Messages(), []
    ctxwatch.watch(program.client, on_alert=alerts.append)
    (run,) = stored_runs(program.run("Read it.").client)
    assert [(alert.kind, alert.run_id) for alert in alerts] == [("loop", run["run"]["id"])]
    assert alerts[0].message.startswith("read a.txt: 3 calls") and len(run["loops"]) == 1
    assert (alerts[0].gauge["loop"]["label"], alerts[0].gauge["loop"]["count"]) == ("a.txt", 3)
    assert ctxwatch.watcher(program.client).gauge() == run["gauge"]


def test_a_stream_without_usage_gives_an_estimate(serve):
    model = serve(Reply("Hello there."))
    with ctxwatch.watch(openai.OpenAI()) as client:
        list(
            client.chat.completions.create(
                model="gpt-4o", messages=[user("word " * 4_000)], stream=True
            )
        )
    assert "stream_options" not in model.exchanges[0].body
    (run,) = stored_runs(client)
    assert not run["gauge"]["measured"] and 4_000 < run["gauge"]["used"] < 6_000


def test_a_stream_that_the_caller_drops_is_recorded(serve):
    serve(Reply("Hello there."))
    with ctxwatch.watch(openai.OpenAI()) as client:
        stream = client.chat.completions.create(model="gpt-4o", messages=[user("Hi.")], stream=True)
        next(stream)
        del stream
        gc.collect()
    (run,) = stored_runs(client)
    assert report("snapshot", run["run"]["id"])["history"][0] == user("Hi.")


def test_a_retry_and_a_second_watch_add_nothing(serve):
    serve(Reply(error=ApiError(500, "server_error", "Oops")), Reply("Fine.", context_tokens=500))
    with ctxwatch.watch(ctxwatch.watch(openai.OpenAI(max_retries=1)), "again") as client:
        ask(client.with_options(timeout=30), [user("Hi.")])
    (run,) = stored_runs(client)
    assert (run["run"]["label"], contexts(run)) == ("again", [500])
    ctxwatch.watcher(client).close()
    assert report("runs")[0]["run"]["ended_at"]


def answering(body, **headers):
    def answer(request):
        headers["content-type"] = "application/json"
        return httpx2.Response(200, headers=headers, stream=httpx2.ByteStream(body))

    return httpx2.Client(transport=httpx2.MockTransport(answer))


@pytest.mark.parametrize("reads_first", [False, True])
def test_the_callers_own_http_client_and_compression(reads_first):
    choices = [{"message": {"role": "assistant", "content": "half \ud83d pair"}}]
    body = json.dumps({"choices": choices, "usage": {"prompt_tokens": 77}}).encode()
    http = answering(gzip.compress(body), **{"content-encoding": "gzip"})
    if reads_first:
        http.event_hooks["response"].append(lambda response: response.read())
    client = openai.OpenAI(api_key="made-up", base_url="http://127.0.0.1:9", http_client=http)
    raw = ctxwatch.watch(client).chat.completions.with_raw_response.create(
        model="gpt-4o", messages=[user("a\0b")]
    )
    assert raw.parse().choices[0].message.content == "half \ud83d pair"
    assert raw.elapsed.total_seconds() >= 0
    assert list(map(contexts, stored_runs(client))) == [[77]]


def test_a_broken_store_breaks_nothing_and_loses_nothing(serve, complaints):
    serve(Reply("One.", context_tokens=300))
    blocker = Path(os.environ["CTXWATCH_HOME"])
    blocker.write_text("not a folder", encoding="utf-8")
    with ctxwatch.watch(openai.OpenAI()) as client:
        assert ask(client, [user("Hi.")])[-1]["content"] == "One."
    watcher = ctxwatch.watcher(client)
    assert (watcher.flush(), watcher.gauge()["used"]) == (False, 300)
    assert str(blocker) in complaints.pop()
    blocker.unlink()
    assert list(map(contexts, stored_runs(client))) == [[300]]


def test_only_clients_and_agents_can_be_watched():
    with pytest.raises(ValueError, match=r"`openai` or `anthropic`.* not str"):
        ctxwatch.watch("gpt-4o")
    with pytest.raises(ValueError, match="not watched"):
        ctxwatch.watcher(openai.OpenAI(api_key="made-up"))


PROGRAM = """
import multiprocessing, sys, openai, ctxwatch
client = ctxwatch.watch(openai.OpenAI())
def ask(text, **options):
    messages = [{"role": "user", "content": text}]
    return client.chat.completions.create(model="gpt-4o", messages=messages, **options)
if sys.platform == "linux":
    child = multiprocessing.get_context("fork").Process(target=ask, args=["child"])
    child.start()
    child.join()
else:
    ask("child")
ask("parent")
unread = ask("streamed", stream=True)
raise SystemExit(7)
"""


def test_the_exit_flushes(serve):
    serve(Reply("A.", context_tokens=111), Reply("B.", context_tokens=222))
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PROGRAM]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stderr) == (7, "")
    stored = [each["run"] for each in report("runs")]
    assert sorted(run["peak_tokens"] for run in stored) == [0, 111, 222]
    assert all(run["ended_at"] for run in stored)


def test_importing_the_package_imports_nothing_else():
    code = "import sys; old = {*sys.modules}; import ctxwatch; print({*sys.modules} - old)"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "{'ctxwatch'}"
    )
    assert ctxwatch.__all__ == ctxwatch.context.__all__
    assert all(getattr(ctxwatch, name) for name in ctxwatch.__all__)

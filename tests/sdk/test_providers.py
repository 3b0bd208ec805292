"""What providers do on their side, through the official clients and a mock transport."""

import json
from base64 import b64encode

import anthropic
import httpx2
import openai
import pytest

import ctxwatch
from tests.sdk.event_stream import frame
from tests.sdk.programs import contexts, stored_runs, user
from tests.support.command import report
from tests.support.prices import iteration, list_price

NOWHERE = "http://127.0.0.1:9"
OPTIONS = {
    openai.AzureOpenAI: {"api_key": "made-up", "api_version": "v", "base_url": NOWHERE},
    anthropic.AnthropicVertex: {"access_token": "made-up", "project_id": "p", "region": "global"},
    anthropic.AnthropicBedrock: {"api_key": "made-up", "aws_region": "us-east-1"},
}
HELLO = {"max_tokens": 9, "messages": [user("Hello.")]}


def watched(client_type, *answers):
    left = [a if type(a) is httpx2.Response else httpx2.Response(200, json=a) for a in answers]
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: left.pop(0)))
    options = {"base_url": NOWHERE, **OPTIONS.get(client_type, {"api_key": "made-up"})}
    return ctxwatch.watch(client_type(http_client=http, max_retries=0, **options))


def response(number, tokens, model="gpt-5.4", before=(), details=(), **more):
    text = {"type": "output_text", "text": f"Answer {number}."}
    output = [*before, {"type": "message", "role": "assistant", "content": [text]}]
    usage = {"input_tokens": tokens, "output_tokens": 10, "input_tokens_details": dict(details)}
    return {"id": f"resp_{number}", "model": model, "output": output, "usage": usage, **more}


def message(tokens, model="claude-opus-5", before=(), **usage):
    content = [*before, {"type": "text", "text": f"An answer at {tokens} tokens."}]
    usage = {"input_tokens": tokens, "output_tokens": 10, **usage}
    return {"id": "msg", "role": "assistant", "model": model, "content": content, "usage": usage}


def cost():
    return pytest.approx(report("usage")["totals"]["cost_usd"], abs=1e-6)


def test_cache_writes_and_the_tier_that_served_it():
    details = {"cached_tokens": 50_000, "cache_write_tokens": 100_000}
    answer = response(1, 200_000, "gpt-6-sol", details=details, service_tier="priority")
    client = watched(openai.OpenAI, answer)
    client.responses.create(model="gpt-6-sol", input="Hello.", service_tier="auto")

    stored_runs(client)
    counts = {"read": 50_000, "written": 100_000, "service_tier": "priority"}
    assert list_price("gpt-6-sol", 50_000, 10, **counts) == cost()


@pytest.mark.parametrize(
    ("client_type", "asked", "told", "model", "window"),
    [
        (openai.AzureOpenAI, "prod-chat", "gpt-5.5", "gpt-5.5", 1_000_000),
        (openai.OpenAI, "openrouter/auto", "openai/gpt-5", "openai/gpt-5", 272_000),
        (openai.OpenAI, "gpt-5", "a-gateways-name", "gpt-5", 272_000),
        (openai.OpenAI, "gpt-6-sol", "gpt-6-sol", "gpt-6-sol", 922_000),
    ],
)
def test_the_answer_names_the_model_and_only_input_counts(client_type, asked, told, model, window):
    client = watched(client_type, response(1, 190_000, told), httpx2.Response(500))
    client.responses.create(model=asked, input="Hello.")
    with pytest.raises(openai.InternalServerError):  # and an error, which names none, keeps it
        client.responses.create(model=asked, input="More.", previous_response_id="resp_1")

    (run,) = stored_runs(client)
    assert (run["run"]["model"], run["gauge"]["window"]) == (model, window)
    assert report("usage")["totals"]["unpriced_models"] == []


def test_a_setting_for_a_deployment_still_holds(home):
    (home / "ctxwatch").mkdir(exist_ok=True)
    (home / "ctxwatch" / "config.toml").write_text('[models."prod-*"]\nwindow = 64000\n', "utf-8")
    client = watched(openai.AzureOpenAI, response(1, 9_000, "gpt-5.5"))
    client.responses.create(model="prod-chat", input="Hello.")

    assert ctxwatch.watcher(client).gauge()["window"] == 64_000


def test_vertex():
    client = watched(anthropic.AnthropicVertex, message(190_000))
    client.messages.create(model="claude-opus-5", **HELLO)

    (run,) = stored_runs(client)
    assert (run["gauge"]["window"], run["gauge"]["status"]) == (1_000_000, "ok")
    assert list_price("claude-opus-5", 190_000, 10) == cost()


def chunk(event):
    return frame("chunk", {"bytes": b64encode(json.dumps(event).encode()).decode()})


def bedrock_stream(answer):
    [block] = answer["content"]
    events = [
        {"type": "message_start", "message": {**answer, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {**block, "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {**block, "type": "text_delta"}},
    ]
    return httpx2.Response(200, content=b"".join(map(chunk, events)))


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_bedrock(stream):
    answer, model = message(5_000, "claude-opus-4-7"), "us.anthropic.claude-opus-4-7"
    client = watched(anthropic.AnthropicBedrock, bedrock_stream(answer) if stream else answer)
    # Read as bytes, since the client needs botocore to decode a stream.
    with client.messages.with_streaming_response.create(model=model, stream=stream, **HELLO) as raw:
        raw.read()

    (run,) = stored_runs(client)
    assert (run["run"]["model"], contexts(run)) == (model, [5_000])
    assert report("search", "answer")[0]["text"] == "An answer at 5000 tokens."
    assert list_price(model, 5_000, 10, seller="aws") == cost()


def test_a_background_answer_counts_once_when_it_is_fetched():
    queued = {"id": "resp_1", "status": "queued", "output": [], "usage": None}
    done = response(1, 150_000, status="completed")
    client = watched(openai.OpenAI, queued, queued, done, done, response(2, 151_000))
    client.responses.create(model="gpt-5.4", input="Think.", background=True)
    for _ in range(3):
        client.responses.retrieve("resp_1")
    client.responses.create(model="gpt-5.4", input="More.", previous_response_id="resp_1")

    assert [contexts(run) for run in stored_runs(client)] == [[150_000, 151_000]]
    assert list_price("gpt-5.4", 150_000, 10) + list_price("gpt-5.4", 151_000, 10) == cost()


@pytest.mark.parametrize(("trigger", "expected"), [(None, 150_000), (145_000, 145_000)])
def test_anthropics_threshold_is_the_compaction_point_while_it_is_sent(trigger, expected):
    edit = {"type": "compact_20260112", "trigger": trigger and {"value": trigger}}
    client = watched(anthropic.Anthropic, first := message(140_000), message(141_000))
    create, gauge = client.beta.messages.create, ctxwatch.watcher(client).gauge
    create(model="claude-opus-5", context_management={"edits": [edit]}, **HELLO)
    assert (gauge()["compacts_at"], gauge()["status"]) == (expected, "critical")

    history = [*HELLO["messages"], {"role": "assistant", "content": first["content"]}, user("On.")]
    create(model="claude-opus-5", max_tokens=9, messages=history)
    assert (gauge()["compacts_at"], gauge()["status"]) == (None, "ok")


@pytest.mark.parametrize("drops_history", [False, True])
def test_anthropic_compacts_and_bills_it(drops_history):
    summary = {"type": "compaction", "content": "They said a lot."}
    rounds = [iteration("compaction", 160_000, 3_000), iteration("message", 4_000, 10)]
    answers = [
        message(140_000),
        message(4_000, before=[summary], iterations=rounds),
        message(4_100),
    ]
    client, history = watched(anthropic.Anthropic, *answers), []
    for number, answer in enumerate(answers):
        history = history[-1:] if drops_history and number == 2 else history
        history.append(user(f"Question {number}. " + "word " * (0 if number else 80_000)))
        client.beta.messages.create(model="claude-opus-5", max_tokens=9, messages=history)
        history.append({"role": "assistant", "content": answer["content"]})

    (run,) = stored_runs(client)
    assert (contexts(run), len(run["compactions"])) == ([140_000, 4_000, 4_100], 1)
    assert not [item for item in run["largest"] if item["label"].startswith("Question 0")]
    assert list_price("claude-opus-5", 308_100, 3_030) == cost()


@pytest.mark.parametrize("measured", [8_000, 101_000], ids=["after it", "before it"])
def test_openai_compacts_behind_a_response_id(measured):
    summary = {"type": "compaction", "id": "cmp_1", "encrypted_content": "x"}
    answers = [response(0, 90_000), response(1, measured, before=[summary]), response(2, 9_000)]
    client, previous = watched(openai.OpenAI, *answers), openai.omit
    for number in range(3):
        previous = client.responses.create(
            model="gpt-5.4",
            input=f"Question {number}. " + "word " * (0 if number else 60_000),
            previous_response_id=previous,
            context_management=[{"type": "compaction", "compact_threshold": 100_000}],
        ).id
        assert not number or ctxwatch.watcher(client).gauge()["used"] < 30_000

    (run,) = stored_runs(client)
    assert (len(run["compactions"]), run["gauge"]["compacts_at"]) == (1, 100_000)
    assert not [item for item in run["largest"] if item["label"].startswith("Question 0")]


def test_a_sum_over_server_tools_is_billed_and_proves_no_window():
    answer = message(240_000, "claude-haiku-4-5", server_tool_use={"web_search_requests": 3})
    client = watched(anthropic.Anthropic, answer)
    client.messages.create(model="claude-haiku-4-5", **HELLO)

    (run,) = stored_runs(client)
    assert (run["gauge"]["window"], run["gauge"]["measured"]) == (200_000, False)
    assert 240_000 / 4 <= run["gauge"]["used"] < 200_000
    assert list_price("claude-haiku-4-5", 240_000, 10) == cost()


def test_a_pause_after_the_compaction_is_billed():
    rounds = [iteration("compaction", 160_000, 3_000)]
    paused = message(0, output_tokens=0, iterations=rounds)
    paused["content"] = [{"type": "compaction", "content": "They said a lot."}]
    client = watched(anthropic.Anthropic, paused)
    client.beta.messages.create(model="claude-opus-5", **HELLO)

    (run,) = stored_runs(client)
    assert (run["gauge"]["used"], run["gauge"]["measured"]) == (3_000, False)
    assert list_price("claude-opus-5", 160_000, 3_000) == cost()

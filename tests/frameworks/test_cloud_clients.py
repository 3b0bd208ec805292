"""google-genai and boto3's Bedrock client."""

import pytest

from tests.agents.replies import ApiError, Reply
from tests.frameworks.support import (
    READ,
    check_billing,
    check_conversation,
    contexts,
    labelled,
    runs,
    with_a_tool,
)
from tests.support.command import report
from tests.support.prices import list_price

GENAI = """
import asyncio, json, os, ctxwatch
from google import genai

def new_client(**options):
    options["base_url"] = os.environ["MODEL_URL"]
    return genai.Client(api_key="made-up", http_options=options)

CHAT = {"model": "gemini-2.5-flash", "config": {"tools": [read], "system_instruction": "Be brief."}}
PROMPTS = ("Read both.", "Thanks.")
"""
CLAUDE = "us.anthropic.claude-opus-4-7"
BOTO = f"""
import json, os, boto3, ctxwatch

def new_client():
    keys = {{"aws_access_key_id": "made-up", "aws_secret_access_key": "made-up"}}
    return boto3.client("bedrock-runtime", endpoint_url=os.environ["MODEL_URL"], **keys)

MODEL = "{CLAUDE}"
"""


def test_genai_sync_and_async_whole_and_streamed(serve, python):
    firsts = range(1_000, 6_000, 1_000)
    model = serve(*(reply for first in firsts for reply in with_a_tool(first)))
    used, logged = python(
        model,
        READ,
        GENAI,
        """
        import httpx2

        client = ctxwatch.watch(new_client(), "gemini")
        whole, streamed = client.chats.create(**CHAT), client.chats.create(**CHAT)
        texts = [whole.send_message(prompt).text for prompt in PROMPTS]
        assert texts == ["Both are short.", "You are welcome."]
        [list(streamed.send_message_stream(prompt)) for prompt in PROMPTS]

        async def main():
            chat = client.aio.chats.create(**CHAT)
            [await chat.send_message(prompt) for prompt in PROMPTS]
            without_aiohttp = new_client(httpx_async_client=httpx2.AsyncClient())
            for each in (client.aio, ctxwatch.watch(without_aiohttp.aio)):
                chat = each.chats.create(**CHAT)
                for prompt in PROMPTS:
                    [chunk async for chunk in await chat.send_message_stream(prompt)]

        asyncio.run(main())
        print(ctxwatch.watcher(client).gauge()["used"])
        """,
    )

    assert (used, logged) == (4_300, [])
    for run, first in zip(runs(), firsts, strict=True):
        check_conversation(run, first)
        assert run["ledger"]["system_prompt"] and run["gauge"]["window"] == 1_048_576
    check_billing(model)


def test_genai_errors_other_clients_and_what_cannot_be_recorded(serve, python):
    refusal = "The input token count (2) exceeds the maximum number of tokens allowed (1)."
    model = serve(Reply("Hi."), Reply(error=ApiError(400, "INVALID_ARGUMENT", refusal)))
    snapshot, logged = python(
        model,
        READ,
        GENAI,
        """
        monitor = ctxwatch.ContextMonitor(True, "context.json", "json", "overflow")
        client, other = ctxwatch.watch(new_client(), monitor=monitor), new_client()
        other.models.generate_content(model="gemini-2.5-flash", contents="Unwatched.")
        other.aio.live
        try:
            client.models.generate_content(model="gemini-2.5-flash", contents="Too long.")
        except genai.errors.ClientError:
            print(json.dumps(json.loads(monitor.path.read_text())))
        client.interactions, client.interactions
        """,
    )

    assert "Too long." in str(snapshot["history"]) and list(map(contexts, runs())) == [[]]
    (line,) = logged
    assert "`interactions` cannot be recorded" in line


def test_bedrocks_converse_whole_and_streamed(serve, python):
    model = serve(*with_a_tool(1_000), *with_a_tool(2_000))
    used, logged = python(
        model,
        BOTO,
        """
        client = ctxwatch.watch(new_client(), "bedrock")
        spec = {"name": "read", "inputSchema": {"json": {"type": "object"}}}

        def streamed(**request):
            blocks = {}
            for event in client.converse_stream(**request)["stream"]:
                (body,) = event.values()
                index, delta = body.get("contentBlockIndex"), body.get("delta", {})
                if "start" in body:
                    blocks[index] = {"toolUse": {**body["start"]["toolUse"], "input": ""}}
                elif "text" in delta:
                    blocks.setdefault(index, {"text": ""})["text"] += delta["text"]
                elif delta:
                    blocks[index]["toolUse"]["input"] += delta["toolUse"]["input"]
            for call in (block["toolUse"] for block in blocks.values() if "toolUse" in block):
                call["input"] = json.loads(call["input"])
            return {"output": {"message": {"role": "assistant", "content": [*blocks.values()]}}}

        for converse in (client.converse, streamed):
            history, results = [], []
            for prompt in ("Read both.", None, "Thanks."):
                history.append({"role": "user", "content": results or [{"text": prompt}]})
                system = [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}]
                request = {"system": system, "toolConfig": {"tools": [{"toolSpec": spec}]}}
                answer = converse(modelId=MODEL, messages=history, **request)
                history.append(answer["output"]["message"])
                results = [
                    {"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": "text"}]}}
                    for block in history[-1]["content"]
                    if (call := block.get("toolUse"))
                ]
        print(ctxwatch.watcher(client).gauge()["used"])
        """,
    )

    assert (used, logged) == (2_300, [])
    for run, first in zip(runs(), (1_000, 2_000), strict=True):
        check_conversation(run, first)
        assert (run["run"]["model"], bool(run["ledger"]["system_prompt"])) == (CLAUDE, True)
    check_billing(model)
    prices = (
        list_price(CLAUDE, 3, 50, read=read, written=each.context_tokens - read - 3, seller="aws")
        for each in model.exchanges
        for read in [each.cached_tokens]
    )
    assert report("usage")["totals"]["cost_usd"] == pytest.approx(sum(prices), abs=1e-5)


def test_bedrocks_invoke_however_its_body_is_read(serve, python):
    too_long = Reply(error=ApiError(400, "", "Input is too long for requested model."))
    model = serve(*(Reply("Hi.", context_tokens=100 * n) for n in range(1, 9)), too_long)
    snapshot, logged = python(
        model,
        BOTO,
        """
        import anthropic

        monitor = ctxwatch.ContextMonitor(True, "context.json", "json", "overflow")
        client = ctxwatch.watch(new_client(), "boto", monitor=monitor)
        hello = {"max_tokens": 9, "messages": [{"role": "user", "content": "Hello."}]}
        sent = json.dumps({"anthropic_version": "bedrock-2023-05-31", **hello})
        request = {"modelId": MODEL, "body": sent}
        assert json.load(client.invoke_model(**request)["body"])["content"][0]["text"] == "Hi."
        assert b"Hi." in b"".join(client.invoke_model(**request)["body"].iter_chunks(7))
        with client.invoke_model(**request)["body"] as body:
            assert b"Hi." in body.read()
        assert len(list(client.invoke_model_with_response_stream(**request)["body"])) == 6
        keys = {"aws_access_key": "made-up", "aws_secret_key": "made-up", "aws_region": "us-east-1"}
        claude = anthropic.AnthropicBedrock(base_url=os.environ["MODEL_URL"], **keys)
        list(ctxwatch.watch(claude, "claude").messages.create(model=MODEL, stream=True, **hello))
        new_client().invoke_model(**request)["body"].read()
        for _ in range(2):
            client.invoke_model(modelId="meta.llama3-70b-instruct-v1:0", body='{"prompt": "Hi."}')
        try:
            messages = [{"role": "user", "content": [{"text": "Too long."}]}]
            client.converse(modelId=MODEL, messages=messages)
        except client.exceptions.ClientError:
            print(json.dumps(json.loads(monitor.path.read_text())))
        """,
    )

    answered = [*(("boto", [100 * n]) for n in range(1, 5)), ("claude", [500])]
    assert labelled() == [("boto", []), *answered]
    assert "Too long." in str(snapshot["history"])
    (line,) = logged
    assert "meta.llama3" in line and "cannot be recorded" in line

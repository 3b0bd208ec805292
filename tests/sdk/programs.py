"""The same small agent in each API's dialect, on the official clients."""

import asyncio
import inspect
import json
from pathlib import Path

import anthropic
import openai
import pytest

import ctxwatch
from tests.support.command import report

# PraisonAI calls deprecated functions, and leaves its clients and event loops open.
PRAISONAI_WARNINGS = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning",
    "ignore::ResourceWarning",
    "ignore::pytest.PytestUnraisableExceptionWarning",
)

SYSTEM = "You are terse."
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}


async def settled(value):
    return await value if inspect.isawaitable(value) else value


async def drained(stream):
    return [each async for each in stream] if hasattr(stream, "__aiter__") else list(stream)


class Program:
    def __init__(self, is_async=False, stream=False):
        self.client, self.stream = self.clients[is_async](max_retries=0), stream
        self.messages, self.seen = [], []

    def run(self, *prompts):
        asyncio.run(self._run(prompts))
        return self

    async def _run(self, prompts):
        for prompt in prompts:
            self.messages.append({"role": "user", "content": prompt})
            while calls := await self.step():
                self.messages += self.results({id: f"text of {path}" for id, path in calls})
        await settled(self.client.close())


class Chat(Program):
    clients = (openai.OpenAI, openai.AsyncOpenAI)

    async def step(self):
        request = {
            "model": "gpt-4o",
            "messages": [{"role": "system", "content": SYSTEM}, *self.messages],
            "tools": [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}],
        }
        create = self.client.chat.completions.create
        if self.stream:
            from openai.lib.streaming.chat import ChatCompletionStreamState

            state, usage = ChatCompletionStreamState(), {"include_usage": True}
            for chunk in await drained(
                await settled(create(**request, stream=True, stream_options=usage))
            ):
                state.handle_chunk(chunk)
            answer = state.current_completion_snapshot
        else:
            answer = await settled(create(**request))
        self.seen.append(answer.model_dump())
        message = answer.choices[0].message
        self.messages.append(message.model_dump(exclude_none=True))
        return [(c.id, json.loads(c.function.arguments)["path"]) for c in message.tool_calls or ()]

    def results(self, texts):
        return [{"role": "tool", "tool_call_id": id, "content": text} for id, text in texts.items()]


class Responses(Program):
    clients = (openai.OpenAI, openai.AsyncOpenAI)

    async def step(self):
        tools = [{"type": "function", "name": "read", "parameters": SCHEMA}]
        answer = await settled(
            self.client.responses.create(
                model="gpt-4o",
                instructions=SYSTEM,
                input=self.messages,
                tools=tools,
                stream=self.stream,
            )
        )
        if self.stream:
            answer = (await drained(answer))[-1].response
        self.seen.append(answer.model_dump())
        self.messages += answer.output
        calls = [item for item in answer.output if item.type == "function_call"]
        return [(call.call_id, json.loads(call.arguments)["path"]) for call in calls]

    def results(self, texts):
        kind = "function_call_output"
        return [{"type": kind, "call_id": id, "output": text} for id, text in texts.items()]


class Messages(Program):
    clients = (anthropic.Anthropic, anthropic.AsyncAnthropic)

    async def step(self):
        request = {
            "model": "claude-haiku-4-5",
            "max_tokens": 1000,
            "system": SYSTEM,
            "messages": self.messages,
            "tools": [{"name": "read", "input_schema": SCHEMA}],
        }
        if not self.stream:
            answer = await settled(self.client.messages.create(**request))
        elif isinstance(self.client, anthropic.AsyncAnthropic):
            async with self.client.messages.stream(**request) as stream:
                answer = await stream.get_final_message()
        else:
            with self.client.messages.stream(**request) as stream:
                answer = stream.get_final_message()
        self.seen.append(answer.to_dict())
        self.messages.append({"role": "assistant", "content": answer.content})
        return [(b.id, b.input["path"]) for b in answer.content if b.type == "tool_use"]

    def results(self, texts):
        blocks = [{"type": "tool_result", "tool_use_id": i, "content": t} for i, t in texts.items()]
        return [{"role": "user", "content": blocks}]


def received(exchange):
    """The messages of a request, with the system prompt first wherever its API has it."""
    body = exchange.body
    system = body.get("system") or body.get("instructions")
    opening = [{"role": "system", "content": system}] if system else []
    return opening + (body.get("messages") or body["input"])


def written(path="context.json"):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def stored_runs(target):
    """All that `ctxwatch show` knows of each run."""
    watcher = ctxwatch.watcher(target)
    assert watcher.flush(60)
    return [report("show", run_id) for run_id in watcher.run_ids()]


def contexts(detail):
    return [request["context_tokens"] for request in detail["requests"]]


def user(text):
    return {"role": "user", "content": text}


def ask(client, messages, **options):
    """One call. Returns the history with the reply."""
    answer = client.chat.completions.create(model="gpt-4o", messages=messages, **options)
    return [*messages, {"role": "assistant", "content": answer.choices[0].message.content}]

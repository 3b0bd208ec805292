"""The wire formats of Anthropic's Messages, OpenAI's two APIs and Gemini's generateContent.

Each answer comes both whole and as the server-sent events that stream it.
"""

import json
from collections.abc import Iterator

from tests.agents.replies import Exchange, Json

Answer = tuple[Json, list[Json]]

OPAQUE = "bW9jaw=="  # stands for signatures and encrypted content
UNCACHED_TOKENS = 3


def last_user_text(body: Json) -> str:
    """The text of the newest user message that has any; tool results do not count."""
    if isinstance(body.get("input"), str):
        return body["input"]
    for item in reversed(body.get("messages") or body.get("input") or body.get("contents") or []):
        if item.get("type") == "agent_message":  # how a Codex subagent gets its task
            return json.dumps(item)
        if item.get("role") == "user":
            parts = item.get("content") or item.get("parts") or []
            text = parts if isinstance(parts, str) else "".join(p.get("text", "") for p in parts)
            if text:
                return text
    return ""


def asks_server_to_compact(body: Json) -> bool:
    """Codex does so when its provider is named OpenAI."""
    if isinstance(body.get("input"), str):
        return False
    return any(item.get("type") == "compaction_trigger" for item in body.get("input", [])[-1:])


def anthropic_answer(exchange: Exchange) -> Answer:
    reply, cached = exchange.reply, exchange.cached_tokens
    blocks: list[Json] = []
    if reply.thinking:
        blocks.append({"type": "thinking", "thinking": reply.thinking, "signature": OPAQUE})
    if reply.text:
        blocks.append({"type": "text", "text": reply.text})
    for call_id, tool in exchange.tool_calls().items():
        blocks.append({"type": "tool_use", "id": call_id, "name": tool.name, "input": tool.input})
    message = {
        "id": exchange.id("msg"),
        "type": "message",
        "role": "assistant",
        "model": exchange.body.get("model"),
        "content": blocks,
        "stop_reason": "tool_use" if reply.tools else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": UNCACHED_TOKENS,
            "cache_creation_input_tokens": exchange.context_tokens - cached - UNCACHED_TOKENS,
            "cache_read_input_tokens": cached,
            "output_tokens": reply.output_tokens,
            **reply.usage,
        },
    }
    return message, list(_anthropic_events(message))


def _anthropic_events(message: Json) -> Iterator[Json]:
    # As in the real API, the first event has only a placeholder for the output count.
    usage = {**message["usage"], "output_tokens": 1}
    start = {**message, "content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            fields = [name for name in block if name != "type"]
            empty = {**block, **dict.fromkeys(fields, "")}
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in fields]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    end = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": end, "usage": message["usage"]}
    yield {"type": "message_stop"}


def openai_answer(exchange: Exchange) -> Answer:
    reply, items = exchange.reply, list(_openai_items(exchange))
    response = {
        "id": exchange.id("resp"),
        "created_at": 1,
        "status": "completed",
        "output": items,
        "usage": {
            "input_tokens": exchange.context_tokens,
            "input_tokens_details": {"cached_tokens": exchange.cached_tokens},
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {
                "reasoning_tokens": reply.output_tokens // 2 if reply.thinking else 0
            },
            "total_tokens": exchange.context_tokens + reply.output_tokens,
        },
    }
    return response, [
        {"type": "response.created", "response": {"id": response["id"]}},
        *(
            {"type": "response.output_item.done", "output_index": index, "item": item}
            for index, item in enumerate(items)
        ),
        {"type": "response.completed", "response": response},
    ]


def _openai_items(exchange: Exchange) -> Iterator[Json]:
    reply = exchange.reply
    if asks_server_to_compact(exchange.body):
        yield {"type": "compaction", "id": exchange.id("cmp"), "encrypted_content": OPAQUE}
        return
    if reply.thinking:
        yield {
            "type": "reasoning",
            "id": exchange.id("rs"),
            "encrypted_content": OPAQUE,
            "summary": [{"type": "summary_text", "text": reply.thinking}],
        }
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        yield {"type": "message", "id": exchange.id("msg"), "role": "assistant", "content": content}
    for call_id, tool in exchange.tool_calls().items():
        call = {"call_id": call_id, "name": tool.name}
        if tool.namespace:
            call["namespace"] = tool.namespace
        if isinstance(tool.input, str):
            yield {**call, "type": "custom_tool_call", "input": tool.input}
        else:
            yield {**call, "type": "function_call", "arguments": json.dumps(tool.input)}


def chat_answer(exchange: Exchange) -> Answer:
    reply = exchange.reply
    message: Json = {"role": "assistant", "content": reply.text or None, "refusal": None}
    calls = [
        {
            "id": call_id,
            "type": "function",
            "function": {"name": tool.name, "arguments": json.dumps(tool.input)},
        }
        for call_id, tool in exchange.tool_calls().items()
    ]
    if calls:
        message["tool_calls"] = calls
    envelope = {"id": exchange.id("chatcmpl"), "created": 1, "model": exchange.body.get("model")}
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {
        "prompt_tokens": exchange.context_tokens,
        "prompt_tokens_details": {"cached_tokens": exchange.cached_tokens},
        "completion_tokens": reply.output_tokens,
        "total_tokens": exchange.context_tokens + reply.output_tokens,
    }
    chunks = [{"choices": [{"index": 0, "delta": each}]} for each in _chat_deltas(message)]
    chunks.append({"choices": [{**end, "delta": {}}]})
    # As in the real API, a stream has its usage only on request.
    if exchange.body.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    whole = {"object": "chat.completion", "choices": [{**end, "message": message}], "usage": usage}
    events = [{**envelope, "object": "chat.completion.chunk", **chunk} for chunk in chunks]
    return {**envelope, **whole}, events


def _chat_deltas(message: Json) -> Iterator[Json]:
    yield {"role": "assistant"}
    if text := message["content"]:
        yield from ({"content": piece} for piece in (text[:3], text[3:]))
    for index, call in enumerate(message.get("tool_calls", [])):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        opening = {**call, "index": index, "function": {"name": name, "arguments": arguments[:3]}}
        yield {"tool_calls": [opening]}
        yield {"tool_calls": [{"index": index, "function": {"arguments": arguments[3:]}}]}


def gemini_answer(exchange: Exchange, model: str) -> Answer:
    reply = exchange.reply
    parts: list[Json] = []
    if reply.thinking:
        parts.append({"text": reply.thinking, "thought": True})
    if reply.text:
        parts.append({"text": reply.text})
    for call_id, tool in exchange.tool_calls().items():
        parts.append({"functionCall": {"id": call_id, "name": tool.name, "args": tool.input}})
    response = {
        "responseId": exchange.id("resp"),
        "modelVersion": model,
        "candidates": [
            {"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}
        ],
        "usageMetadata": {
            "promptTokenCount": exchange.context_tokens,
            "cachedContentTokenCount": exchange.cached_tokens,
            "candidatesTokenCount": reply.output_tokens,
            "totalTokenCount": exchange.context_tokens + reply.output_tokens,
        },
    }
    return response, [response]

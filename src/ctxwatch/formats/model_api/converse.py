"""Bedrock's Converse, translated into Anthropic's Messages, which the other modules read."""

from collections.abc import Iterable
from typing import Any

from ctxwatch.core.events import Json
from ctxwatch.formats.model_api.parts import decoded_arguments
from ctxwatch.formats.values import compact_json, mapping, mappings, string


def request_as_messages(body: Json) -> Json:
    tools = mappings(mapping(body.get("toolConfig")).get("tools"))
    return {
        "system": _blocks(body.get("system")),
        "messages": list(map(_message, mappings(body.get("messages")))),
        "tools": [
            each for tool in tools if (each := tool.get("toolSpec") or tool.get("systemTool"))
        ],
        "max_tokens": mapping(body.get("inferenceConfig")).get("maxTokens"),
    }


def answer_as_message(answer: Json) -> Json:
    usage = mapping(answer.get("usage"))
    written = {
        string(e.get("ttl")): e.get("inputTokens") for e in mappings(usage.get("cacheDetails"))
    }
    return {
        **_message(mapping(mapping(answer.get("output")).get("message"))),
        "usage": {
            "input_tokens": usage.get("inputTokens"),  # without the cached ones, as Anthropic's
            "output_tokens": usage.get("outputTokens"),
            "cache_read_input_tokens": usage.get("cacheReadInputTokens"),
            "cache_creation_input_tokens": usage.get("cacheWriteInputTokens"),
            "cache_creation": {"ephemeral_1h_input_tokens": written.get("1h")},
            "service_tier": mapping(answer.get("serviceTier")).get("type"),
        },
    }


def assemble(events: Iterable[Json]) -> Json:
    """The answer that a stream's events add up to."""
    whole: Json = {}
    blocks: dict[str, Json] = {}
    for event in events:
        if "contentBlockIndex" not in event:
            whole.update(event)
            continue
        block = blocks.setdefault(str(event["contentBlockIndex"]), mapping(event.get("start")))
        delta = mapping(event.get("delta"))
        if "text" in delta:
            _extend(block, delta, "text")
        elif call := mapping(delta.get("toolUse")):
            _extend(_part(block, "toolUse"), call, "input")
        elif thought := mapping(delta.get("reasoningContent")):
            _extend(_part(_part(block, "reasoningContent"), "reasoningText"), thought, "text")
    for block in blocks.values():
        if call := mapping(block.get("toolUse")):
            call["input"] = decoded_arguments(call.get("input") or {})
    return {**whole, "output": {"message": {"role": "assistant", "content": [*blocks.values()]}}}


def _part(holder: Json, key: str) -> Json:
    """The object under a key. It is made anew if the stream has put none there."""
    part = holder[key] = mapping(holder.get(key))
    return part


def _extend(target: Json, delta: Json, key: str) -> None:
    target[key] = string(target.get(key)) + string(delta.get(key))


def _message(message: Json) -> Json:
    return {"role": message.get("role"), "content": _blocks(message.get("content"))}


def _blocks(content: Any) -> list[Json]:
    return [_block(block) for block in mappings(content) if block and "cachePoint" not in block]


def _block(block: Json) -> Json:
    if call := mapping(block.get("toolUse")):
        named = {"id": call.get("toolUseId"), "name": call.get("name")}
        return {"type": "tool_use", **named, "input": call.get("input")}
    if result := mapping(block.get("toolResult")):
        return {
            "type": "tool_result",
            "tool_use_id": result.get("toolUseId"),
            "content": _blocks(result.get("content")),
            "is_error": result.get("status") == "error",
        }
    if thought := mapping(block.get("reasoningContent")):
        return {"type": "thinking", "thinking": mapping(thought.get("reasoningText")).get("text")}
    for kind in ("image", "document", "video", "audio"):
        if media := mapping(block.get(kind)):
            source = mapping(media.get("source"))
            is_text = "text" in source
            data = source.get("text" if is_text else "bytes")
            return {
                "type": "image" if kind == "image" else "document",
                "source": {"type": "text" if is_text else "base64", "data": data},
                "title": media.get("name"),
            }
    text = block["text"] if "text" in block else compact_json(block.get("json", block))
    return {"type": "text", "text": text}

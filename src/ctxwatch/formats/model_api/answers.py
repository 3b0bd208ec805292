"""Reads a provider's answer, whole or as a stream of events that may have been cut short."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ctxwatch.core.events import Json, Request
from ctxwatch.formats.model_api.parts import decoded_arguments
from ctxwatch.formats.model_api.requests import decode
from ctxwatch.formats.sse import EventStream
from ctxwatch.formats.values import count, mapping, mappings, name, string

CHAT, RESPONSES, MESSAGES = "chat/completions", "responses", "messages"
_TOO_LONG = (
    rb"(?i)context[_ ](?:length|window|limit)|prompt is too long|maximum (?:number of )?tokens"
)


class Answer(NamedTuple):
    id: str = ""
    messages: tuple[Json, ...] = ()  # as the caller would send them back
    usage: Request | None = None  # without its id, time and model
    failed: bool = False
    too_long: bool = False  # the provider refused the request for its size


def endpoint_of(path: str) -> str | None:
    """Which API a path belongs to, for the requests that make a model answer."""
    if path.endswith((":rawPredict", ":streamRawPredict")):  # Claude on Vertex AI
        return None if "count-tokens" in path else MESSAGES
    if "/threads/" in path:
        return None
    return next((each for each in (CHAT, RESPONSES, MESSAGES) if path.endswith(f"/{each}")), None)


def read_answer(endpoint: str, status: int, data: bytes) -> Answer:
    if status >= 300:
        return Answer(failed=True, too_long=bool(re.search(_TOO_LONG, data)))
    assemble, read = _DIALECTS[endpoint]
    try:
        whole = mapping(decode(data)) if data.lstrip()[:1] == b"{" else assemble(_events(data))
    except ValueError:
        return Answer(failed=True)
    return read(whole)


def _events(data: bytes) -> Iterator[Json]:
    for event in EventStream().feed(data + b"\n\n"):  # a stream may end without its blank line
        try:
            yield mapping(decode(event.data))
        except ValueError:  # "[DONE]", or half an event
            continue


def _append(target: Json, delta: Json, *keys: str) -> None:
    for key in keys:
        if text := string(delta.get(key)):
            target[key] = string(target.get(key)) + text


def _assemble_chat(events: Iterator[Json]) -> Json:
    message: Json = {"role": "assistant"}
    whole: Json = {"choices": [{"message": message}]}
    calls: dict[str, Json] = {}
    for event in events:
        whole.update({key: event[key] for key in ("id", "usage") if event.get(key)})
        for choice in mappings(event.get("choices")):
            delta = {} if choice.get("index") else mapping(choice.get("delta"))
            _append(message, delta, "reasoning_content", "content", "refusal")
            for piece in mappings(delta.get("tool_calls")):
                place = str(piece.get("index", piece.get("id")))
                call = calls.setdefault(place, {"id": "", "type": "function", "function": {}})
                call["id"] = piece.get("id") or call["id"]
                _append(call["function"], mapping(piece.get("function")), "name", "arguments")
    if calls:
        message["tool_calls"] = list(calls.values())
    return whole


def _assemble_response(events: Iterator[Json]) -> Json:
    whole: Json = {}
    done = []
    for event in events:
        whole.update(mapping(event.get("response")))
        if event.get("type") == "response.output_item.done":
            done.append(event.get("item"))
    return {**whole, "output": whole.get("output") or done}


def _assemble_message(events: Iterator[Json]) -> Json:
    whole: Json = {}
    usage: Json = {}
    blocks: dict[str, Json] = {}
    for event in events:
        whole.update(message := mapping(event.get("message")))
        told = mapping(message.get("usage") or event.get("usage"))
        usage.update({key: value for key, value in told.items() if value is not None})
        place = str(event.get("index"))
        if event.get("type") == "content_block_start":
            blocks[place] = mapping(event.get("content_block"))
        elif event.get("type") == "content_block_delta" and place in blocks:
            keys = ("text", "thinking", "content", "partial_json")
            _append(blocks[place], mapping(event.get("delta")), *keys)
    for block in blocks.values():
        if "partial_json" in block:
            block["input"] = decoded_arguments(block.pop("partial_json"))
    return {**whole, "content": list(blocks.values()), "usage": usage}


def _read_chat(whole: Json) -> Answer:
    messages = [mapping(choice.get("message")) for choice in mappings(whole.get("choices"))[:1]]
    usage = _openai_usage(whole.get("usage"), "prompt_tokens", "completion_tokens")
    return Answer(name(whole.get("id")), tuple(messages), usage)


def _read_response(whole: Json) -> Answer:
    usage = _openai_usage(whole.get("usage"), "input_tokens", "output_tokens")
    too_long = mapping(whole.get("error")).get("code") == "context_length_exceeded"
    output = tuple(mappings(whole.get("output")))
    return Answer(name(whole.get("id")), output, usage, bool(whole.get("error")), too_long)


def _read_message(whole: Json) -> Answer:
    message = {"role": "assistant", "content": mappings(whole.get("content"))}
    usage = mapping(whole.get("usage"))
    keys = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    billed = [_tokens(usage, key) for key in keys]
    # With server-side tools the provider runs several rounds, and bills their sum.
    rounds = [each for each in mappings(usage.get("iterations")) if each.get("type") == "message"]
    context = sum(_tokens(rounds[-1], key) for key in keys) if rounds else sum(billed)
    dearer = _tokens(usage.get("cache_creation"), "ephemeral_1h_input_tokens")
    fresh, written, read = billed
    output = _tokens(usage, "output_tokens")
    request = Request("", 0, None, context, output, fresh, written, read, dearer)
    return Answer(name(whole.get("id")), (message,), request if context else None)


def _openai_usage(usage: Any, sent: str, produced: str) -> Request | None:
    context, output = _tokens(usage, sent), _tokens(usage, produced)
    if not context:
        return None
    cached = min(context, _tokens(usage.get(f"{sent}_details"), "cached_tokens"))
    reasoning = min(output, _tokens(usage.get(f"{produced}_details"), "reasoning_tokens"))
    # Only the Responses API sends reasoning back in the next request.
    unsent = reasoning if sent == "prompt_tokens" else 0
    request = Request("", 0, None, context, output, context - cached, 0, cached)
    return request._replace(unsent_output_tokens=unsent)


def _tokens(usage: Any, key: str) -> int:
    try:
        return count(mapping(usage).get(key))
    except ValueError:
        return 0


_DIALECTS = {
    CHAT: (_assemble_chat, _read_chat),
    RESPONSES: (_assemble_response, _read_response),
    MESSAGES: (_assemble_message, _read_message),
}

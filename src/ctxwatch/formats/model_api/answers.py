"""Reads a provider's answer, whole or as a stream of events that may have been cut short."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ctxwatch.core.events import Json, Request
from ctxwatch.formats.model_api import bedrock, converse, gemini
from ctxwatch.formats.model_api.parts import decoded_arguments
from ctxwatch.formats.model_api.requests import decode, encode
from ctxwatch.formats.model_api.usage import messages_request, tier_of
from ctxwatch.formats.sse import EventStream
from ctxwatch.formats.values import count, mapping, mappings, name, string

CHAT, RESPONSES, MESSAGES = "chat/completions", "responses", "messages"
GEMINI, CONVERSE = "generateContent", "converse"
# Claude on Vertex AI and on Bedrock, which name the model in the path and not in the body.
_CLOUD_PATH = re.compile(
    r"/models/([^/]+):(?:rawPredict|streamRawPredict)$"
    r"|/model/(.+)/invoke(?:-with-response-stream)?$"
)
_KEPT_RESPONSE_PATH = re.compile(r"/responses/([^/]+)(/cancel)?$")
_OPENAI_SERVER_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "mcp_call")
_TOO_LONG = (
    rb"(?i)context[_ ]?(?:length|window|limit)|(?:prompt|input) is too long"
    rb"|maximum (?:number of )?tokens"
)


class Answer(NamedTuple):
    id: str = ""
    messages: tuple[Json, ...] = ()  # as the caller would send them back
    usage: Request | None = None  # without its id, time and model
    failed: bool = False
    too_long: bool = False  # the provider refused the request for its size
    model: str = ""
    is_pending: bool = False  # it goes on in the background, and can be fetched under its id
    # How many tools the provider ran, if the usage may be a sum of the rounds between them.
    summed_calls: int = 0


def endpoint_of(path: str) -> str | None:
    """Which API a path belongs to, for the requests that make a model answer."""
    if model := model_in(path):
        return None if model == "count-tokens" else MESSAGES
    if "/threads/" in path:
        return None
    return next((each for each in (CHAT, RESPONSES, MESSAGES) if path.endswith(f"/{each}")), None)


def model_in(path: str) -> str:
    found = _CLOUD_PATH.search(path)
    return name(found[1] or found[2]) if found else ""


def response_fetched_by(method: str, path: str) -> str:
    """The id of the earlier response that a request retrieves or cancels, or ""."""
    found = _KEPT_RESPONSE_PATH.search(path)
    return found[1] if found and method == ("POST" if found[2] else "GET") else ""


def readable_request(endpoint: str, data: bytes) -> bytes:
    """A request's body in one of the dialects that `PromptReader` reads."""
    translate = _TRANSLATIONS.get(endpoint)
    return bytes(encode(translate(mapping(decode(data))))) if translate else data


def read_answer(endpoint: str, status: int, data: bytes) -> Answer:
    if status >= 300:
        return Answer(failed=True, too_long=bool(re.search(_TOO_LONG, data)))
    assemble, read = _DIALECTS[endpoint]
    try:
        whole = mapping(decode(data)) if data.lstrip()[:1] == b"{" else assemble(_events(data))
    except (ValueError, RecursionError):
        return Answer(failed=True)
    return read(whole)._replace(model=name(whole.get("model") or whole.get("modelVersion")))


def _events(data: bytes) -> Iterator[Json]:
    if bedrock.is_event_stream(data):
        payloads = bedrock.payloads(data)
    else:  # a stream may end without its blank line
        payloads = (event.data for event in EventStream().feed(data + b"\n\n"))
    for payload in payloads:
        try:
            yield mapping(decode(payload))
        except (ValueError, RecursionError):  # "[DONE]", or half an event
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
        keys = ("id", "model", "service_tier", "usage")
        whole.update({key: event[key] for key in keys if event.get(key)})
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
    for each in mappings(usage.get("iterations")):
        if each.get("type") == "fallback_message":  # the stream opened with the model that declined
            whole["model"] = each.get("model")
    return {**whole, "content": list(blocks.values()), "usage": usage}


def _read_chat(whole: Json) -> Answer:
    messages = [mapping(choice.get("message")) for choice in mappings(whole.get("choices"))[:1]]
    usage = _openai_usage(whole, "prompt_tokens", "completion_tokens")
    return Answer(name(whole.get("id")), tuple(messages), usage)


def _read_response(whole: Json) -> Answer:
    usage = _openai_usage(whole, "input_tokens", "output_tokens")
    too_long = mapping(whole.get("error")).get("code") == "context_length_exceeded"
    output = tuple(mappings(whole.get("output")))
    answer = Answer(name(whole.get("id")), output, usage, bool(whole.get("error")), too_long)
    return answer._replace(
        is_pending=whole.get("status") in ("queued", "in_progress") and not usage,
        summed_calls=sum(item.get("type") in _OPENAI_SERVER_CALLS for item in output),
    )


def _read_message(whole: Json) -> Answer:
    blocks, usage = mappings(whole.get("content")), mapping(whole.get("usage"))
    try:
        request = messages_request(usage, "", 0, name(whole.get("model")) or None)
    except ValueError:
        request = None
    tallies = mapping(usage.get("server_tool_use"))
    calls = max(
        sum(block.get("type") in ("server_tool_use", "mcp_tool_use") for block in blocks),
        sum(_tokens(tallies, tool) for tool in tallies),
    )
    message = {"role": "assistant", "content": blocks}
    summed_calls = 0 if usage.get("iterations") else calls  # only the beta API lists the rounds
    return Answer(name(whole.get("id")), (message,), request, summed_calls=summed_calls)


def _read_converse(whole: Json) -> Answer:
    return _read_message(converse.answer_as_message(whole))


def _read_gemini(whole: Json) -> Answer:
    usage, request = whole.get("usageMetadata"), None
    if context := _tokens(usage, "promptTokenCount"):
        cached = min(context, _tokens(usage, "cachedContentTokenCount"))
        # What Google's own tools fetched is billed as input, and does not stay in the window.
        fresh = context - cached + _tokens(usage, "toolUsePromptTokenCount")
        thoughts = _tokens(usage, "thoughtsTokenCount")
        output = _tokens(usage, "candidatesTokenCount") + thoughts
        request = Request("", 0, None, context, output, fresh, 0, cached)
        request = request._replace(unsent_output_tokens=thoughts)
    return Answer(name(whole.get("responseId")), tuple(gemini.reply_in(whole)), request)


def _openai_usage(whole: Json, sent: str, produced: str) -> Request | None:
    usage = mapping(whole.get("usage"))
    context, output = _tokens(usage, sent), _tokens(usage, produced)
    if not context:
        return None
    cached = min(context, _tokens(usage.get(f"{sent}_details"), "cached_tokens"))
    written = min(context - cached, _tokens(usage.get(f"{sent}_details"), "cache_write_tokens"))
    reasoning = min(output, _tokens(usage.get(f"{produced}_details"), "reasoning_tokens"))
    # Only the Responses API sends reasoning back in the next request.
    unsent = reasoning if sent == "prompt_tokens" else 0
    request = Request("", 0, None, context, output, context - cached - written, written, cached)
    # LiteLLM passes on how long Anthropic keeps what was written.
    lifetimes = mapping(usage.get(f"{sent}_details")).get("cache_creation_token_details")
    return request._replace(
        cache_creation_1h_tokens=min(written, _tokens(lifetimes, "ephemeral_1h_input_tokens")),
        unsent_output_tokens=unsent,
        tier=tier_of(whole.get("service_tier")),
    )


def _tokens(usage: Any, key: str) -> int:
    try:
        return count(mapping(usage).get(key))
    except ValueError:
        return 0


_DIALECTS = {
    CHAT: (_assemble_chat, _read_chat),
    RESPONSES: (_assemble_response, _read_response),
    MESSAGES: (_assemble_message, _read_message),
    GEMINI: (gemini.assemble, _read_gemini),
    CONVERSE: (converse.assemble, _read_converse),
}
_TRANSLATIONS = {GEMINI: gemini.request_as_messages, CONVERSE: converse.request_as_messages}

"""Messages in telemetry's dialects, reworded as a model API's so that one reader serves both."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.formats.model_api import parts as api
from ctxwatch.formats.model_api.parts import Part, decoded_arguments, definition_of
from ctxwatch.formats.model_api.requests import decode, encode
from ctxwatch.formats.otlp.content import Chain
from ctxwatch.formats.value_limit import TOO_MANY_VALUES, has_too_many_values
from ctxwatch.formats.values import compact_json, mapping, mappings, sequence, string

_ROLES = {"model": "assistant", "ai": "assistant", "human": "user", "tool": "user"}
_MEDIA = ("blob", "uri", "file", "image")
_NUMBERED = re.compile(r"(\d{1,6})\.(.*)", re.DOTALL)
_split_list = msgspec.json.Decoder(list[Raw]).decode


def entries(value: Any) -> list[Raw]:
    """A list's entries as JSON. ValueError says that it is no list, as when it was cut short."""
    if type(value) is not str:
        return [encode(each) for each in sequence(value)]
    data = value.encode(errors="replace")
    if has_too_many_values(data):
        raise ValueError(TOO_MANY_VALUES)
    try:
        return _split_list(data)
    except msgspec.DecodeError:  # Python's json also writes NaN and lone surrogates
        return _split_list(encode(decode(data)))


def numbered(attributes: Json, prefix: str) -> dict[int, Json]:
    """A list that was flattened to `PREFIX.N.KEY`, in order."""
    found: dict[int, Json] = {}
    for key, value in attributes.items():
        if key.startswith(prefix) and (match := _NUMBERED.match(key, len(prefix))):
            found.setdefault(int(match[1]), {})[match[2]] = value
    return dict(sorted(found.items()))


def chains(system: Any, tools: Any, messages: list[Raw]) -> tuple[Chain, Chain]:
    """The preamble and the history. A first message of the system belongs to the preamble."""
    if messages and _role_of(mapping(decode(messages[0]))) in api.SYSTEM_ROLES:
        system, messages = system or [decode(messages[0])], messages[1:]
    preamble = [encode([system, tools])] if system or tools else []
    return Chain(preamble, _preamble_parts), Chain(messages, parts_of)


def parts_of(message: Any) -> list[Part]:
    if type(message) is not dict:
        return api.parts_of(message)
    role = _role_of(message)
    if "message.role" in message or "tool_calls.0.name" in message:
        message = _unflattened(message, role)
    blocks = message.get("parts", message.get("content"))
    if type(blocks) is not list or not role or "tool_call_id" in message:
        return api.parts_of(message)
    content = [_block(each) if type(each) is dict else each for each in blocks]
    parts = api.parts_of({**message, "role": _ROLES.get(role, role), "content": content})
    # OpenLLMetry repeats each of Anthropic's tool calls as text.
    repeats = tuple(f'{{"id": "{part.call_id}"' for part in parts if part.kind == ev.TOOL_INPUTS)
    return [part for part in parts if not part.text.startswith(repeats) or part.call_id]


def reply_in(messages: Iterable[Any]) -> list[Part]:
    return [part for message in messages for part in parts_of(message)]


def as_text(value: Any) -> str:
    """A tool's arguments or result, which may be JSON in a string, spelled as in a message."""
    if type(value) is str and value.startswith('"'):
        with suppress(ValueError):
            value = decode(value.encode(errors="replace"))
    value = decoded_arguments(value)
    return "" if value is None else value if type(value) is str else compact_json(value)


def _role_of(message: Json) -> str:
    return string(message.get("role") or message.get("message.role"))


def _preamble_parts(preamble: list[Any]) -> list[Part]:
    system, tools = map(decoded_arguments, preamble)
    said = [
        part._replace(kind=ev.SYSTEM_PROMPT)
        for each in (system if type(system) is list else [system])
        for part in parts_of(
            each if _role_of(mapping(each)) else {"role": "system", "parts": [each]}
        )
    ]
    return said + [definition_of(decoded_arguments(tool)) for tool in sequence(tools)]


def _block(block: Json) -> Any:
    """A part of the GenAI conventions or of the AI SDK, as a block of Anthropic's."""
    kind = string(block.get("type"))
    call_id = block.get("id") or block.get("toolCallId")
    tool = block.get("name") or block.get("toolName")
    if kind in ("tool_call", "tool-call"):
        arguments = _first(block, "arguments", "input", "args")
        return {"type": "tool_use", "id": call_id, "name": tool, "input": arguments or {}}
    if kind in ("tool_call_response", "tool-result"):
        result = _first(block, "response", "result", "output")
        failed = string(mapping(result).get("type")).startswith("error-")
        if kind == "tool-result":
            result = mapping(result).get("value", result)
        if type(result) is not str and not any("type" in each for each in mappings(result)):
            result = as_text(result)
        answer = {"type": "tool_result", "tool_use_id": call_id or tool, "content": result}
        return answer | {"is_error": failed}
    if kind in ("reasoning", "thinking"):
        return {"type": "thinking", "thinking": _first(block, "content", "text", "thinking")}
    if kind == "text":
        return {"type": "text", "text": _plain_text(_first(block, "content", "text"))}
    if kind in _MEDIA and "source" not in block and "file" not in block:
        form = kind + string(_first(block, "modality", "mime_type", "mediaType"))
        source = {"data": _first(block, "content", "data")}
        return {"type": "image" if "image" in form else "file", "source": source}
    return block


def _plain_text(value: Any) -> str:
    return value if type(value) is str else as_text(value)


def _unflattened(flat: Json, role: str) -> Json:
    """OpenInference's flat message, or the older one of OpenLLMetry, as Chat Completions'."""
    flat = {key.removeprefix("message."): value for key, value in flat.items()}
    blocks = [
        {
            "type": each["message_content.type"],
            "text": each.get("message_content.text"),
        }
        for each in numbered(flat, "contents.").values()
        if each.get("message_content.type") in ("text", "reasoning", "image")
    ]
    calls = [
        {
            "id": _first(each, "tool_call.id", "id"),
            "function": {
                "name": _first(each, "tool_call.function.name", "name"),
                "arguments": _first(each, "tool_call.function.arguments", "arguments") or {},
            },
        }
        for each in numbered(flat, "tool_calls.").values()
    ]
    content = blocks or flat.get("content")
    if role == "tool" or "tool_call_id" in flat:
        call_id = _first(flat, "tool_call_id", "name")
        return {"role": "tool", "tool_call_id": call_id, "content": content}
    return {"role": _ROLES.get(role, role), "content": content, "tool_calls": calls}


def _first(values: Json, *keys: str) -> Any:
    return next((values[key] for key in keys if values.get(key) is not None), None)

"""What a message holds, in any dialect: Chat Completions, Responses or Anthropic's Messages."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.core.tokens import MAX_IMAGE_TOKENS, image_tokens
from ctxwatch.formats.value_limit import loads
from ctxwatch.formats.values import compact_json, mapping, mappings, name, string

SYSTEM_ROLES = ("system", "developer")
_KINDS_OF_ROLES = {"assistant": ev.ASSISTANT, **dict.fromkeys(SYSTEM_ROLES, ev.INSTRUCTIONS)}
_THINKING = ("thinking", "redacted_thinking", "reasoning")
_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
FILES = ("document", "file", "input_file", "input_audio")
_CALL_ENVELOPE = ("type", "id", "call_id", "status")


class Part(NamedTuple):
    """One block of a request or reply. A reply's part equals its copy in the next request."""

    kind: str
    text: str
    tool: str = ""
    call_id: str = ""
    media_tokens: int = 0
    failed: bool = False
    is_summary: bool = False  # written by the provider's own compaction


def parts_of(message: Any) -> list[Part]:
    parts = _parts(message) if type(message) is dict else [Part(ev.USER, _as_text(message))]
    return [part for part in parts if part.text or part.call_id or part.media_tokens]


def definition_of(tool: Any) -> Part:
    tool = {key: value for key, value in mapping(tool).items() if key != "cache_control"}
    kind = string(tool.get("type"))
    title = mapping(tool.get(kind)).get("name") or tool.get("name") or tool.get("server_label")
    return Part(ev.TOOL_DEFINITIONS, compact_json(tool), name(title) or name(kind))


def is_system(message: Any) -> bool:
    return mapping(message).get("role") in SYSTEM_ROLES


def call_in(block: Json) -> Part | None:
    """The tool call that a block, an item or an entry of `tool_calls` is, if it is one."""
    kind = string(block.get("type"))
    inner = mapping(block.get("function")) or mapping(block.get("custom"))
    if not inner and not kind.endswith(("tool_use", "_call")):
        return None
    call = inner or block
    arguments = call.get("arguments", call.get("input"))
    if arguments is None:  # a server-side tool
        arguments = {key: value for key, value in call.items() if key not in _CALL_ENVELOPE}
    tool = name(call.get("name")) or kind.removesuffix("_call")
    call_id = name(block.get("call_id") or block.get("id")) or tool
    return Part(ev.TOOL_INPUTS, _as_text(decoded_arguments(arguments)), tool, call_id)


def result_in(block: Json) -> tuple[str, str] | None:
    """For a tool's result: the id of its call, and the key under which its content lies."""
    kind = string(block.get("type"))
    if kind.endswith("tool_result"):
        return name(block.get("tool_use_id")), "content"
    if kind.endswith("_call_output"):
        return name(block.get("call_id") or block.get("id")), "output"
    if block.get("role") in ("tool", "function"):
        return name(block.get("tool_call_id") or block.get("name")), "content"
    return None


def decoded_arguments(arguments: Any) -> Any:
    """Parse arguments that are JSON in a string, since callers often serialise them differently."""
    if type(arguments) is str and arguments.lstrip()[:1] in ("{", "["):
        try:
            return loads(arguments)
        except (ValueError, RecursionError):
            pass
    return arguments


def file_name_in(block: Json) -> str:
    return string((mapping(block.get("file")) or block).get("filename") or block.get("title"))


def _parts(message: Json) -> Iterator[Part]:
    if "role" not in message or result_in(message):
        yield _block(message, ev.USER if "content" in message else ev.ASSISTANT)
        return
    kind = _KINDS_OF_ROLES.get(string(message["role"]), ev.USER)
    yield Part(ev.THINKING, string(message.get("reasoning_content")))
    yield from _blocks(message.get("content"), kind)
    yield Part(kind, string(message.get("refusal")))
    calls = mappings(message.get("tool_calls"))
    if legacy := mapping(message.get("function_call")):
        calls = [*calls, {"function": legacy}]
    yield from filter(None, map(call_in, calls))


def _blocks(content: Any, kind: str) -> Iterator[Part]:
    for block in content if type(content) is list else [content]:
        yield _block(block, kind) if type(block) is dict else Part(kind, _as_text(block))


def _block(block: Json, kind: str) -> Part:
    block_type = block.get("type")
    if result := result_in(block):
        inner = list(_blocks(block.get(result[1]), ev.TOOL_RESULTS))
        text, media = "\n".join(p.text for p in inner), sum(p.media_tokens for p in inner)
        return Part(ev.TOOL_RESULTS, text, "", result[0], media, block.get("is_error") is True)
    if call := call_in(block):
        return call
    if block_type in _THINKING:
        summary = "\n".join(string(each.get("text")) for each in mappings(block.get("summary")))
        return Part(ev.THINKING, string(block.get("thinking")) or summary)
    if block_type == "compaction":
        unreadable = f"[encrypted summary {name(block.get('id'))}".strip() + "]"
        return Part(ev.ASSISTANT, string(block.get("content")) or unreadable, is_summary=True)
    if block_type in _IMAGES:
        return Part(kind, "[image]", media_tokens=_image_tokens(block))
    if block_type in FILES:
        source = mapping(block.get("source"))
        if source.get("type") == "text":
            return Part(kind, string(source.get("data")))
        label = f"{block_type} {file_name_in(block)}".strip()
        return Part(kind, f"[{label}]", media_tokens=MAX_IMAGE_TOKENS)
    for key in ("text", "refusal"):
        if type(block.get(key)) is str:
            return Part(kind, block[key])
    return Part(kind, compact_json({k: v for k, v in block.items() if k != "cache_control"}))


def _image_tokens(block: Json) -> int:
    address = block.get("image_url")
    address = string(mapping(address).get("url") or address)
    data = string(mapping(block.get("source")).get("data")) or address.partition(";base64,")[2]
    return image_tokens(data)


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if type(value) is str else compact_json(value)

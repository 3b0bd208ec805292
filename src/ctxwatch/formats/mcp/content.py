"""The parts of a server's tool definitions and results that a client sends to the model."""

from typing import Any

from ctxwatch.core.events import Json
from ctxwatch.core.tokens import MAX_IMAGE_TOKENS, image_tokens
from ctxwatch.formats.value_limit import loads
from ctxwatch.formats.values import compact_json, mapping, mappings, name, string

TASK_NOTIFICATION = "notifications/tasks"


def tools_in(result: Json) -> dict[str, Json]:
    """One page of a `tools/list` result, by name."""
    return {name(t["name"]): t for t in mappings(result.get("tools")) if name(t.get("name"))}


def definition_text(tool: Json) -> str:
    """The definition as the model gets it: without output schema, annotations and icons."""
    return compact_json(
        {
            "name": tool["name"],
            "description": string(tool.get("description")),
            "input_schema": tool.get("inputSchema", {}),
        }
    )


def path_to_result(message: Json) -> tuple[str, ...]:
    """The keys that lead to a tool's result. A task's status holds it one level deeper."""
    if message.get("method") == TASK_NOTIFICATION:
        return "params", "result"
    outer = mapping(message.get("result"))
    return ("result", "result") if "taskId" in outer and "result" in outer else ("result",)


def result_in(message: Json) -> Json:
    for key in path_to_result(message):
        message = mapping(message.get(key))
    return message


def with_result(message: Json, result: Json) -> Json:
    """A copy of the message with another tool result in it."""
    outer, *inner = path_to_result(message)
    return {**message, outer: {**message[outer], inner[0]: result} if inner else result}


def result_text(result: Json) -> tuple[str, int]:
    """Its text, and the tokens of its images and other media."""
    texts, media = [], 0
    for block in mappings(result.get("content")):
        kind, inner = block.get("type"), mapping(block.get("resource")) or block
        data = inner.get("data", inner.get("blob"))
        if type(inner.get("text")) is str:
            texts.append(inner["text"])
        elif type(data) is str:
            is_image = kind == "image" or string(inner.get("mimeType")).startswith("image/")
            media += image_tokens(data) if is_image else MAX_IMAGE_TOKENS
            # Its length tells one screenshot from the next.
            texts.append(f"[{'image' if is_image else name(kind)}, {len(data) * 3 // 4:,} bytes]")
        else:
            texts.append(compact_json(block))
    if not texts and result.get("structuredContent") is not None:  # else it duplicates the text
        texts.append(compact_json(result["structuredContent"]))
    return "\n".join(texts), media


def is_json_of(text: str, value: Any) -> bool:
    try:
        return bool(loads(text) == value)
    except (ValueError, RecursionError):
        return False

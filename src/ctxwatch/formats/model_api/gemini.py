"""Gemini's generateContent, translated into Anthropic's Messages, which the other modules read."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator

from ctxwatch.core.events import Json
from ctxwatch.formats.values import compact_json, mapping, mappings, name, string

_PATH = re.compile(r"([^/]+):(?:generateContent|streamGenerateContent)(?:\?|$)")


def model_in(path: str) -> str:
    """Empty unless the request makes a model answer."""
    found = _PATH.search(path)
    return name(found[1]) if found else ""


def request_as_messages(body: Json) -> Json:
    instructions = mappings(mapping(body.get("systemInstruction")).get("parts"))
    tools = mappings(body.get("tools"))
    return {
        "system": "\n".join(string(part.get("text")) for part in instructions),
        "messages": _messages(mappings(body.get("contents"))),
        "tools": [each for tool in tools for each in _definitions(tool)],
        "max_tokens": mapping(body.get("generationConfig")).get("maxOutputTokens"),
    }


def assemble(chunks: Iterable[Json]) -> Json:
    whole: Json = {}
    parts: list[Json] = []
    for chunk in chunks:
        whole.update(chunk)
        parts += _parts_of_answer(chunk)
    return {**whole, "candidates": [{"content": {"parts": parts}}]}


def reply_in(answer: Json) -> list[Json]:
    return _messages([{"role": "model", "parts": _parts_of_answer(answer)}])


def _parts_of_answer(answer: Json) -> list[Json]:
    first = [each for each in mappings(answer.get("candidates")) if not each.get("index")][:1]
    return [part for each in first for part in mappings(mapping(each.get("content")).get("parts"))]


def _definitions(tool: Json) -> Iterator[Json]:
    yield from mappings(tool.get("functionDeclarations"))
    yield from (
        {"name": key, **mapping(tool[key])} for key in tool if key != "functionDeclarations"
    )


def _messages(contents: list[Json]) -> list[Json]:
    """Joins a streamed reply, whose chunks a chat sends back as one content each."""
    messages: list[Json] = []
    calls = _Calls()
    for content in contents:
        is_reply = content.get("role") == "model"
        if not (is_reply and messages and messages[-1]["role"] == "assistant"):
            messages.append({"role": "assistant" if is_reply else "user", "content": []})
            calls = _Calls() if is_reply else calls
        blocks = messages[-1]["content"]
        for block in filter(None, (_block(part, calls) for part in mappings(content.get("parts")))):
            kind = block["type"]
            if is_reply and kind in ("text", "thinking") and blocks and blocks[-1]["type"] == kind:
                blocks[-1][kind] += block[kind]
            else:
                blocks.append(block)
    return messages


class _Calls:
    """Names one reply's calls by their order. Gemini's ids are optional, and callers add some."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._unanswered: deque[tuple[str, str, str]] = deque()  # our id, the tool, Gemini's id

    def add(self, call: Json) -> str:
        tool = name(call.get("name"))
        self._counts[tool] += 1
        self._unanswered.append((f"{tool}:{self._counts[tool]}", tool, name(call.get("id"))))
        return self._unanswered[-1][0]

    def answered_by(self, result: Json) -> str:
        tool, given = name(result.get("name")), name(result.get("id"))
        fitting = [call for call in self._unanswered if call[1] == tool]
        if not fitting:
            return tool
        call = next((each for each in fitting if each[2] == given), fitting[0])
        self._unanswered.remove(call)
        return call[0]


def _block(part: Json, calls: _Calls) -> Json | None:
    if call := mapping(part.get("functionCall")):
        named = {"id": calls.add(call), "name": call.get("name")}
        return {"type": "tool_use", **named, "input": call.get("args") or {}}
    if result := mapping(part.get("functionResponse")):
        response = mapping(result.get("response"))
        only = next(iter(response.values())) if len(response) == 1 else None
        return {
            "type": "tool_result",
            "tool_use_id": calls.answered_by(result),
            "content": only if type(only) is str else compact_json(response),
            "is_error": "error" in response,
        }
    if media := mapping(part.get("inlineData") or part.get("fileData")):
        is_image = string(media.get("mimeType") or media.get("mime_type")).startswith("image/")
        data = string(media.get("data")).replace("-", "+").replace("_", "/")  # URL-safe base64
        return {
            "type": "image" if is_image else "document",
            "source": {"type": "base64", "data": data},
            "title": string(media.get("displayName") or media.get("display_name")),
        }
    kind = "thinking" if part.get("thought") else "text"
    rest = {key: value for key, value in part.items() if not key.startswith("thought")}
    text = string(part["text"]) if "text" in part else compact_json(rest) if rest else ""
    return {"type": kind, kind: text} if text else None

"""Shortens a large result to its start, its end, and a note on where to get the rest."""

import json
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ctxwatch.clients.proxy import BYTES_PER_TOKEN
from ctxwatch.core.events import Json, blake2b
from ctxwatch.core.tokens import measure
from ctxwatch.formats.mcp import content
from ctxwatch.formats.values import compact_json, mapping, sequence

_START_SHARE = 2 / 3
_LEAST_SHOWN_BYTES = 120
_MAX_SAVED = 1_000
# Schema keywords that constrain a string's format. Clients may check them, so it is never cut.
_KEYWORDS_OF_FORM = ("format", "contentEncoding", "contentMediaType")


class Shortened(NamedTuple):
    line: bytes
    text: str  # what the model gets


class SavedResults:
    """Shortens a result again when it is sent again, as a task's is with each later poll."""

    def __init__(self, max_tokens: int) -> None:
        self._max_tokens = max_tokens
        self._saved: dict[bytes, tuple[Json | None, str, str]] = {}

    def add(self, text: str, tool: Json | None, handle: str, path: str) -> None:
        self._saved[_digest(text)] = tool, handle, path
        if len(self._saved) > _MAX_SAVED:
            del self._saved[next(iter(self._saved))]

    def stand_in(self, message: Json) -> bytes:
        """The line to send in its place. Empty unless the whole result is still in its file."""
        try:
            text = content.result_text(content.result_in(message))[0]
            tool, handle, path = self._saved[_digest(text)]
        except (KeyError, ValueError, RecursionError):
            return b""
        short = os.path.exists(path) and shortened(message, tool, self._max_tokens, handle, path)
        return short.line if short else b""


def _digest(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def shortened(
    message: Json, tool: Json | None, max_tokens: int, handle: str, path: str
) -> Shortened | None:
    """None if the result is small enough, or cannot be cut and stay valid."""
    result, most_bytes = content.result_in(message), int(max_tokens * BYTES_PER_TOKEN)
    blocks = sequence(result.get("content"))
    texts = [block for block in blocks if _is_text(block)]
    whole = "\n".join(block["text"] for block in texts)
    if measure(whole)[0] <= most_bytes:
        return None

    def cut(text: str, most_bytes: int) -> str:
        return _cut(text, most_bytes, handle, path)

    first = {**texts[0], "text": cut(whole, most_bytes)}
    kept = [first if b is texts[0] else b for b in blocks if b is texts[0] or not _is_text(b)]
    short = {**result, "content": kept}
    try:
        structured = result.get("structuredContent")
        if measure(compact_json(structured))[0] > most_bytes:
            short["structuredContent"] = _cut_within(structured, whole, most_bytes, cut)
            if short["structuredContent"] is None or not _fits(short, tool, handle):
                return None
        stand_in = content.with_result(message, short)
        line = json.dumps(stand_in, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (ValueError, RecursionError):
        return None
    return Shortened(line.encode() + b"\n", content.result_text(short)[0])


def _is_text(block: Any) -> bool:
    return mapping(block).get("type") == "text" and type(block.get("text")) is str


def _cut(text: str, most_bytes: int, handle: str, path: str) -> str:
    tokens = round(measure(text)[0] / BYTES_PER_TOKEN)
    note = (
        f"\n[ctxwatch left out the middle of about {tokens:,} tokens. For all of it, call"
        f" `expand` with the handle {handle}, or read {path} ]\n"
    )
    room = max(_LEAST_SHOWN_BYTES, most_bytes - len(note.encode()))
    start_bytes = int(room * _START_SHARE)
    start = text[:start_bytes].encode()[:start_bytes].decode(errors="ignore")
    end = text[start_bytes - room :].encode()[start_bytes - room :].decode(errors="ignore")
    return start + note + end


def _cut_within(value: Any, whole: str, most_bytes: int, cut: Callable[[str, int], str]) -> Any:
    """Structured content with its long strings cut. Only what `whole` holds too may be lost."""
    long = [text for text in _strings_in(value) if measure(text)[0] > most_bytes / 2]
    if not long or not (all(text in whole for text in long) or content.is_json_of(whole, value)):
        return None
    stand_ins = {text: cut(text, most_bytes // len(long)) for text in long}
    short = _replacing(value, stand_ins)
    # Twice, since quotes and line breaks take two characters in JSON.
    return short if measure(compact_json(short))[0] <= 2 * most_bytes else None


def _strings_in(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    for each in value.values() if type(value) is dict else sequence(value):
        yield from _strings_in(each)


def _replacing(value: Any, stand_ins: dict[str, str]) -> Any:
    if type(value) is dict:
        return {key: _replacing(each, stand_ins) for key, each in value.items()}
    if type(value) is list:
        return [_replacing(each, stand_ins) for each in value]
    return stand_ins.get(value, value) if type(value) is str else value


def _fits(result: Json, tool: Json | None, handle: str) -> bool:
    """Whether it is valid against the tool's output schema; False if the tool is unknown."""
    if tool is None or "outputSchema" not in tool:
        return tool is not None
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    def refuse_if_cut(_: Any, __: Any, instance: Any, ___: Any) -> Iterator[ValidationError]:
        if type(instance) is str and handle in instance:
            yield ValidationError("a string of a set form was cut")

    try:
        schema = dict(tool["outputSchema"])
        usual = validators.validator_for(schema, Draft202012Validator)
        schema.pop("$schema", None)  # or a reference to the root would go back to `usual`
        keywords = dict.fromkeys(_KEYWORDS_OF_FORM, refuse_if_cut)
        strict = validators.extend(usual, keywords)  # type: ignore[no-untyped-call]
        # An empty registry, so that a reference to an address is never fetched.
        return bool(strict(schema, registry=Registry()).is_valid(result["structuredContent"]))
    except Exception:  # a schema that is not valid itself fails in any number of ways
        return False

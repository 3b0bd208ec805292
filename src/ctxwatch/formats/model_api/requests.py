"""Parses a request's body. History that is sent again comes from a cache."""

import json
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Raw

from ctxwatch.core import events as ev
from ctxwatch.formats.model_api.parts import Part, definition_of, is_system, parts_of
from ctxwatch.formats.values import MAX_COUNT, mapping, mappings, name, string

_CACHED_BYTES = 8 << 20
_CACHED_HISTORIES = 32
_ANTHROPIC_TRIGGER = 150_000  # where its compaction starts, unless the request names a size

# The kinds of server-side history. A conversation keeps one id as it grows. A thread (Anthropic's)
# also keeps the system prompt and tools.
KeptAs = Literal["response", "conversation", "thread"]


class Prompt(NamedTuple):
    """What one request sent."""

    model: str
    system: list[Raw]  # the message that holds the system prompt, if there is one
    messages: list[Raw]
    tools: list[Raw]
    preamble: list[Part]  # of `system` and `tools`
    history: list[Part]  # of `messages`
    max_output: int | None
    # The id under which the provider keeps the earlier history, and what kind of id it is.
    continues: str
    kept_as: KeptAs
    compacts_at: int = 0  # the size at which the provider is asked to compact, if it is


class _Body(msgspec.Struct):
    model: Any = None
    system: Any = None
    instructions: Any = None
    messages: list[Raw] | None = None
    input: list[Raw] | str | None = None
    tools: list[Raw] | None = None
    functions: list[Raw] | None = None
    max_tokens: Any = None
    max_completion_tokens: Any = None
    max_output_tokens: Any = None
    previous_response_id: Any = None
    conversation: Any = None
    thread: Any = None
    context_management: Any = None


_decode_body = msgspec.json.Decoder(_Body).decode


def decode(data: bytes | Raw) -> Any:
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        return msgspec.json.decode(_mended(bytes(data)))


def encode(value: Any) -> Raw:
    return Raw(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _mended(data: bytes) -> bytes:
    """Replace lone surrogates, which Python's json writes and both msgspec and SQL reject."""
    return bytes(encode(json.loads(data.decode(errors="replace"), parse_constant=str)))


def _kept_history(body: _Body) -> tuple[str, KeptAs]:
    if message := mapping(body.thread).get("previous_message_id"):
        return name(message), "thread"
    if conversation := mapping(body.conversation).get("id") or body.conversation:
        return name(conversation), "conversation"
    return name(body.previous_response_id), "response"


def _compaction_threshold(management: Any) -> int:
    """OpenAI takes a list of entries, and Anthropic an object with a list of edits."""
    for entry in mappings(mapping(management).get("edits", management)):
        tokens = None
        if entry.get("type") == "compaction":
            tokens = entry.get("compact_threshold")
        elif string(entry.get("type")).startswith("compact_"):
            tokens = mapping(entry.get("trigger")).get("value", _ANTHROPIC_TRIGGER)
        if type(tokens) is int and 0 < tokens < MAX_COUNT:
            return tokens
    return 0


class PromptReader:
    def __init__(self) -> None:
        # A cache in two generations: an entry that is unused for a whole generation is evicted.
        self._recent: dict[tuple[int, int], list[Part]] = {}
        self._older: dict[tuple[int, int], list[Part]] = {}
        self._recent_bytes = 0
        self._histories: dict[int, tuple[list[Raw], list[Part]]] = {}  # by their first message

    def read(self, data: bytes, model: str = "") -> Prompt:
        """`model` is for a request that names it in its path."""
        try:
            body = _decode_body(data)
        except msgspec.DecodeError:
            body = _decode_body(_mended(data))
        if isinstance(body.input, str):
            messages = [encode({"role": "user", "content": body.input})]
        else:
            messages = body.messages or body.input or []
        system = []
        if text := body.system or body.instructions:
            system = [encode({"role": "system", "content": text})]
        elif messages and self._is_system(messages[0]):
            system, messages = messages[:1], messages[1:]
        tools = body.tools or body.functions or []
        preamble = [part._replace(kind=ev.SYSTEM_PROMPT) for part in self._parts(system, parts_of)]
        most = body.max_completion_tokens or body.max_output_tokens or body.max_tokens
        return Prompt(
            name(body.model) or model,
            system,
            messages,
            tools,
            preamble + self._parts(tools, lambda tool: [definition_of(tool)]),
            self._history(messages),
            most if type(most) is int else None,
            *_kept_history(body),
            _compaction_threshold(body.context_management),
        )

    def _history(self, messages: list[Raw]) -> list[Part]:
        """The messages' parts, reusing a cached prefix: comparing is far quicker than hashing."""
        if not messages:
            return []
        key = hash(bytes(messages[0]))
        known, parts = self._histories.pop(key, ([], []))
        if messages[: len(known)] != known:
            known, parts = [], []
        parts = parts + self._parts(messages[len(known) :], parts_of)
        self._histories[key] = (messages, parts)
        if len(self._histories) > _CACHED_HISTORIES:
            del self._histories[next(iter(self._histories))]
        return parts

    def _is_system(self, message: Raw) -> bool:
        parts = self._parts([message], parts_of)
        return parts[0].kind == ev.INSTRUCTIONS if parts else is_system(decode(message))

    def _parts(self, values: Iterable[Raw], read: Callable[[Any], list[Part]]) -> list[Part]:
        if self._recent_bytes > _CACHED_BYTES:
            self._older, self._recent, self._recent_bytes = self._recent, {}, 0
        recent, parts = self._recent, []
        for value in values:
            key = (hash(bytes(value)), len(value))
            if (known := recent.get(key)) is None:
                known = recent[key] = self._older.get(key) or read(decode(value))
                self._recent_bytes += len(value)
            parts += known
        return parts

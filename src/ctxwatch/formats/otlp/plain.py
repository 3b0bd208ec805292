"""A request that a program reports itself, as if a span had told of it."""

import os
import time
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.formats.model_api.requests import decode, encode
from ctxwatch.formats.otlp import messages
from ctxwatch.formats.otlp.content import NO_CHAIN, Sighting
from ctxwatch.formats.otlp.observation import CALL, Observation, digest_of
from ctxwatch.formats.otlp.plain_usage import round_of
from ctxwatch.formats.value_limit import TOO_MANY_VALUES, has_too_many_values
from ctxwatch.formats.values import MAX_COUNT, mapping, mappings, name

CLIENT = "custom"
_LANGCHAINS_TYPES = ("system", "human", "ai", "tool", "AIMessageChunk")
_Name = Annotated[str, Meta(min_length=1, max_length=1_000)]


class Report(Struct, forbid_unknown_fields=True):
    """One request to a model."""

    model: _Name
    usage: dict[str, Any]
    conversation: _Name | None = None
    messages: list[Raw] | None = None
    reply: Any = None
    system: Any = None
    tools: list[Any] | None = None
    label: _Name | None = None
    window: Annotated[int, Meta(gt=0, lt=MAX_COUNT)] | None = None
    id: _Name | None = None


_decode_report = msgspec.json.Decoder(Report).decode


def read_report(body: bytes) -> Sighting:
    try:
        if has_too_many_values(body):
            raise ValueError(TOO_MANY_VALUES)
        try:
            report = _decode_report(body)
        except msgspec.DecodeError:  # it may hold a lone surrogate
            report = _decode_report(encode(decode(body)))
        return _sighting_of(report)
    except (ValueError, RecursionError) as error:
        raise CtxwatchError(f"the request cannot be recorded: {error}") from None


def _sighting_of(report: Report) -> Sighting:
    if not report.conversation and not report.messages:
        raise ValueError("give `conversation` or `messages`, to tell which run it belongs to")
    conversation, at = name(report.conversation), time.time_ns() // 1000
    own_id = digest_of(conversation, report.id) if report.id else os.urandom(8).hex()
    call = Observation(own_id, at, at, CALL, client=CLIENT, service=CLIENT, scope=CLIENT)
    call.model, call.window = name(report.model), report.window or 0
    call.usage = round_of(report.usage)
    call.conversation, call.agent = conversation, name(report.label)
    call.run = conversation
    sighting, preamble, history = Sighting(call), NO_CHAIN, NO_CHAIN
    if type(report.reply) is dict:
        _check_form("reply", report.reply)
    if report.messages:
        _check_form("messages", decode(report.messages[0]))
        preamble, history = messages.chains(report.system, report.tools, report.messages)
    sighting.set_call(preamble, history, messages.reply_in(_as_messages(report.reply)))
    return sighting


def _check_form(field: str, message: Any) -> None:
    """Misread, replies and tool results would count as the user's words.

    A form shows in any message, so a wrong one is refused at a program's very first request.
    """
    if type(message) is not dict:
        return
    if "role" in message:  # Gemini's and Bedrock's blocks have no type
        is_known = all("type" in b for b in mappings(message.get("parts", message.get("content"))))
    else:  # only the items of OpenAI's Responses have no role
        is_known = "type" in message and message["type"] not in _LANGCHAINS_TYPES
    if not is_known:
        raise ValueError(
            f"`{field}` must be in the form of Anthropic, OpenAI, the AI SDK or the GenAI"
            " conventions: convert it, or leave it out and give `conversation`"
        )


def _as_messages(reply: Any) -> Sequence[Any]:
    """Text, a message, Anthropic's list of blocks, or the output items of the Responses API."""
    if type(reply) is str:
        return [{"role": "assistant", "content": reply}]
    if type(reply) is not list:
        return [] if reply is None else [reply]
    return [x if "role" in mapping(x) else {"role": "assistant", "content": [x]} for x in reply]

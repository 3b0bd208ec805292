"""Reads the `usage` of a plain report, as a provider or a framework gave it."""

import re
from typing import Any

from ctxwatch.core.events import Json, Round
from ctxwatch.formats.model_api import converse
from ctxwatch.formats.model_api.answers import GEMINI, read_answer
from ctxwatch.formats.model_api.requests import encode
from ctxwatch.formats.model_api.usage import messages_request
from ctxwatch.formats.otlp.observation import usage_of
from ctxwatch.formats.values import count, mapping

# The names of each figure, in the forms whose input count includes the cache.
_INPUT = ("prompt_tokens", "input_tokens", "inputTokens")
_OUTPUT = ("completion_tokens", "output_tokens", "outputTokens")
_CACHE_READ = (
    "prompt_tokens_details.cached_tokens",  # OpenAI's Chat Completions
    "input_tokens_details.cached_tokens",  # OpenAI's Responses
    "input_token_details.cache_read",  # LangChain
    "cache_read_tokens",  # pydantic-ai
    "inputTokenDetails.cacheReadTokens",  # the AI SDK
)
_CACHE_WRITE = (
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "cache_creation_input_tokens",  # LiteLLM
    "input_token_details.cache_creation",
    "cache_write_tokens",
    "inputTokenDetails.cacheWriteTokens",
)
# LangChain gives these two in place of their sum.
_CACHE_WRITE_5M = "input_token_details.ephemeral_5m_input_tokens"
_CACHE_WRITE_1H = ("input_token_details.ephemeral_1h_input_tokens", "cache_write_1h_tokens")

_ANTHROPICS_KEYS = {"cache_read_input_tokens", "cache_creation_input_tokens"}
_BEDROCKS_KEYS = {"cacheReadInputTokens", "cacheWriteInputTokens"}
_GEMINIS_KEYS = {"promptTokenCount", "prompt_token_count"}


def round_of(usage: Json) -> Round:
    """ValueError says that it has no input count, or a damaged one."""
    if _BEDROCKS_KEYS & usage.keys():
        usage = converse.answer_as_message({"usage": usage})["usage"]
    if _GEMINIS_KEYS & usage.keys():
        answer = {"usageMetadata": {_camel_case(key): value for key, value in usage.items()}}
        request = read_answer(GEMINI, 200, bytes(encode(answer))).usage
    elif _ANTHROPICS_KEYS & usage.keys() and not usage.get("prompt_tokens"):  # LiteLLM has both
        request = messages_request(usage, "", 0, None)
    elif billed := _with_cache_included(usage):
        return billed
    else:
        request = None
    if request is None:
        raise ValueError("`usage` needs `input_tokens` or `prompt_tokens`, above zero")
    return request.rounds()[0]


def _with_cache_included(usage: Json) -> Round | None:
    def first(*paths: str) -> int:
        return next(filter(None, (count(_value_at(usage, path)) for path in paths)), 0)

    long_lived = first(*_CACHE_WRITE_1H)
    written = first(*_CACHE_WRITE) or first(_CACHE_WRITE_5M) + long_lived
    billed = usage_of(first(*_INPUT), first(*_OUTPUT), first(*_CACHE_READ), written)
    return billed and billed._replace(cache_creation_1h_tokens=min(long_lived, written))


def _value_at(usage: Json, path: str) -> Any:
    outer, _, key = path.rpartition(".")
    return (mapping(usage.get(outer)) if outer else usage).get(key)


def _camel_case(key: str) -> str:
    """Google's Python package spells its keys with underscores."""
    return re.sub(r"_(\w)", lambda found: found[1].upper(), key)

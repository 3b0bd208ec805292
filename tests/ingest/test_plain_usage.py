"""The plain way in takes a request's usage in each provider's and framework's own form."""

from dataclasses import dataclass
from decimal import Decimal

import pytest

import ctxwatch
from tests.support.store import stored

pytestmark = pytest.mark.sqlite_only("it is about reading the usage")
COUNTS = "context_tokens, cache_read_tokens, cache_creation_tokens, output_tokens"


@dataclass
class RequestUsage:
    input_tokens: int = 1000
    output_tokens: int = 7
    cache_read_tokens: int = 600
    cache_write_tokens: int = 300
    cost: Decimal = Decimal("0.0017")


# Each is a request of 1,000 tokens, with 600 read from the cache and 300 written to it.
WITH_WRITES = {
    "Bedrock": {
        "inputTokens": 100,
        "outputTokens": 7,
        "cacheReadInputTokens": 600,
        "cacheWriteInputTokens": 300,
    },
    "LiteLLM": {
        "prompt_tokens": 1000,
        "completion_tokens": 7,
        "prompt_tokens_details": {"cached_tokens": 600},
        "cache_read_input_tokens": 600,
        "cache_creation_input_tokens": 300,
    },
    "LangChain": {
        "input_tokens": 1000,
        "output_tokens": 7,
        "input_token_details": {"cache_read": 600, "cache_creation": 300},
    },
    "LangChain, by lifetime": {
        "input_tokens": 1000,
        "output_tokens": 7,
        "input_token_details": {
            "cache_read": 600,
            "cache_creation": 0,
            "ephemeral_5m_input_tokens": 100,
            "ephemeral_1h_input_tokens": 200,
        },
    },
    "pydantic-ai": RequestUsage(),
    "AI SDK": {
        "inputTokens": 1000,
        "outputTokens": 7,
        "inputTokenDetails": {"cacheReadTokens": 600, "cacheWriteTokens": 300},
    },
}


@pytest.mark.parametrize("form", WITH_WRITES)
def test_the_cache_is_found_in_each_form(form):
    ctxwatch.record("claude-sonnet-4-6", WITH_WRITES[form], conversation="order-7")
    assert stored(f"SELECT {COUNTS} FROM requests") == [(1000, 600, 300, 7)]


@pytest.mark.parametrize(
    "keys",
    [
        "promptTokenCount cachedContentTokenCount candidatesTokenCount thoughtsTokenCount",
        "prompt_token_count cached_content_token_count candidates_token_count thoughts_token_count",
    ],
)
def test_geminis_thoughts_are_output(keys):
    usage = dict(zip(keys.split(), (1000, 600, 3, 4), strict=True))
    ctxwatch.record("gemini-2.5-pro", usage, conversation="order-7")
    assert stored(f"SELECT {COUNTS} FROM requests") == [(1000, 600, 0, 7)]

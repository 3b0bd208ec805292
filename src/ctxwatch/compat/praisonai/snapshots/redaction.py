"""Redacts text, and messages at any depth."""

import json
from functools import lru_cache
from typing import Any

from ctxwatch.compat.praisonai.snapshots.assemble import plain_arguments
from ctxwatch.core.settings import load_settings
from ctxwatch.core.wording import Redact
from ctxwatch.formats.values import compact_json
from ctxwatch.redact import REDACTED, Redactor

# The keys of the APIs' own envelopes, which say nothing about their values.
_PLAIN_KEYS = frozenset(("", "content", "id", "name", "output", "role", "text", "type"))
_redactor_of = lru_cache(maxsize=4)(Redactor)


def redactor() -> Redact:
    """With the patterns in the user's settings."""
    return _redactor_of(load_settings().redact_patterns)


def redact_sensitive(text: str) -> str:
    """The text with `[REDACTED]` in place of each secret."""
    return redactor()(text) if text else text


def redact_nested(value: Any, redact: Redact, key: str = "") -> Any:
    """A value is judged with its key, which alone tells that "hunter2" is a password."""
    if type(value) is dict:
        return {
            name if name in _PLAIN_KEYS else redact(name): redact_nested(each, redact, name)
            for name, each in value.items()
        }
    if type(value) is list:
        return [redact_nested(each, redact, key) for each in value]
    if type(value) is str:
        if key == "arguments" and (decoded := plain_arguments(value)) is not value:
            cleaned = redact_nested(decoded, redact)
            return value if cleaned == decoded else compact_json(cleaned)
        value = redact(value)
    elif type(value) is not int:
        return value
    if key in _PLAIN_KEYS or (masked := redact(pair := compact_json({key: value}))) == pair:
        return value
    try:
        return next(iter(json.loads(masked).values()))
    except ValueError:
        return REDACTED

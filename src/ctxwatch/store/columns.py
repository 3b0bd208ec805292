"""JSON in a column. msgspec rejects lone surrogates, which paths may hold, so `json` backs it."""

import json
from typing import Any

import msgspec


def encode(value: Any) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeError:
        return json.dumps(value)


def decode(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(text)

"""Each kind of value that a setting takes. A parser raises ValueError with what it expects."""

import json
import re
from collections.abc import Callable
from typing import Any

from ctxwatch.core.events import Json

LOOP_RULES = ("same-call", "same-tool")
_GROUPED_DIGITS = r"[1-9]\d{0,2}(?:[,'\s]\d{3})+"  # as in 200,000


def _number(value: Any, suffixes: dict[str, int]) -> float:
    if isinstance(value, str):
        text = value.strip().lower()
        if re.fullmatch(_GROUPED_DIGITS, text):
            return float(re.sub(r"\D", "", text))
        if text[-1:] in suffixes:
            return float(text[:-1]) * suffixes[text[-1]]
        return float(text)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError
    return float(value)


def in_range(
    low: float, high: float, expected: str, *, whole: bool = True, **suffixes: int
) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        try:
            number = round(_number(value, suffixes), 6)
        except (ValueError, OverflowError):
            raise ValueError(expected) from None
        if not low <= number <= high or (whole and not number.is_integer()):
            raise ValueError(expected)
        return int(number) if number.is_integer() else number

    return parse


as_tokens = in_range(1_000, 1e8, "a number of tokens from 1000 up, such as 200k", k=1000, m=10**6)
as_percent = in_range(1, 100, "a percentage from 1 to 100", whole=False, **{"%": 1})


def as_switch(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError("true or false")
    return word in ("true", "1", "yes", "on")


def as_text(value: Any) -> str:
    if not isinstance(value, str) or "\0" in value or not value.isprintable():
        raise ValueError("one line of text")
    return value


def as_loop_rule(value: Any) -> str:
    rule = str(value).strip().lower().replace("_", "-")
    if rule not in LOOP_RULES:
        raise ValueError(" or ".join(LOOP_RULES))
    return rule


def as_web_address(value: Any) -> str:
    from urllib.parse import urlsplit

    try:
        address = urlsplit(as_text(value).strip())
        if address.scheme in ("http", "https") and address.hostname and address.port != 0:
            return str(value).strip()
    except ValueError:
        pass
    raise ValueError("an http:// or https:// address")


def as_service_address(value: str) -> str:
    if not re.match(r"[A-Za-z][\w+.-]*://", value):
        raise ValueError("an address that begins with its service, such as ntfy://topic")
    return value


def as_token(value: Any) -> str:
    token = as_text(value).strip()
    if (
        len(token) < 16
        or not token.isascii()
        or not token.replace("-", "").replace("_", "").isalnum()
    ):
        raise ValueError("at least 16 letters, digits, - and _")
    return token


def as_host(value: Any) -> str:
    host = str(value).strip().lower().removeprefix("https://").rstrip("/").removesuffix(":443")
    name, has_port, port = host.partition(":")
    is_name = name.isascii() and name.replace("-", "").replace(".", "").isalnum()
    if not is_name or (has_port and not port.isdecimal()):
        raise ValueError("a host name, such as ctxwatch.example.com, and a port if it is not 443")
    return host


def as_texts(separator: str | None) -> Callable[[Any], tuple[str, ...]]:
    """A list, which a variable gives as JSON or with a separator."""

    def parse(value: Any) -> tuple[str, ...]:
        try:
            if isinstance(value, str) and value.startswith('["'):
                value = json.loads(value)
            elif isinstance(value, str):
                value = value.split(separator)
            if isinstance(value, list | tuple):
                return tuple(as_text(each) for each in value if each != "")
        except (ValueError, RecursionError):
            pass
        raise ValueError("a list of texts")

    return parse


def as_patterns(value: Any) -> tuple[str, ...]:
    patterns = as_texts("\n")(value)
    if patterns:
        from ctxwatch.redact import Redactor

        Redactor(patterns)  # refuses a bad one, with the reason
    return patterns


def as_models(value: Any) -> tuple[tuple[str, Json], ...]:
    if not isinstance(value, dict) or not all(
        isinstance(table, dict) and table.keys() <= {"window", "compacts_at"}
        for table in value.values()
    ):
        raise ValueError('tables such as [models."claude-opus-*"] with window or compacts_at')
    return tuple(
        (name, {k: as_tokens(v) for k, v in table.items()}) for name, table in value.items()
    )

"""The headers of a request to a streamable HTTP server: the user's, and the protocol's."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.formats.values import mapping, string

VERSION = "mcp-protocol-version"
SESSION = "mcp-session-id"
_VERSION_IN_META = "io.modelcontextprotocol/protocolVersion"
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_NAMED_BY |= dict.fromkeys(("tasks/get", "tasks/update", "tasks/cancel"), "taskId")
_HEADER_NAME = r"[\w!#$%&'*+.^`|~-]+"


def users_headers(lines: Sequence[str]) -> dict[str, str]:
    """Errors never quote a value, which is likely a secret."""
    headers = {}
    for line in lines:
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not colon or not re.fullmatch(_HEADER_NAME, name, re.ASCII):
            raise CtxwatchError("--header must have the form 'Name: value'")
        value = re.sub(r"\$\{(\w+)\}", _variable, value).strip()
        if not (value.isascii() and value.isprintable()):
            raise CtxwatchError(f"the value of the header {name} must be one line of ASCII")
        headers[name.lower()] = value
    return headers


def _variable(found: re.Match[str]) -> str:
    if found[1] not in os.environ:
        raise CtxwatchError(f"--header names the variable {found[1]}, which is not set")
    return os.environ[found[1]]


def stateless_version(message: Json) -> str:
    """From 2026-07-28 on there is no handshake, and each request names its revision."""
    return string(mapping(mapping(message.get("params")).get("_meta")).get(_VERSION_IN_META))


def routing_headers(message: Json, tools: dict[str, Json]) -> dict[str, str]:
    """The headers in which stateless revisions of MCP repeat parts of the body."""
    method, params = string(message.get("method")), mapping(message.get("params"))
    headers = {"mcp-method": method}
    if name := string(params.get(_NAMED_BY.get(method, ""))):
        headers["mcp-name"] = name
    if method == "tools/call" and name in tools:
        headers.update(_mirrored(tools[name].get("inputSchema"), params.get("arguments")))
    return {header: encoded(value) for header, value in headers.items()}


def _mirrored(schema: Any, value: Any) -> Iterator[tuple[str, str]]:
    header = string(mapping(schema).get("x-mcp-header"))
    if re.fullmatch(_HEADER_NAME, header, re.ASCII) and type(value) in (str, int, bool):
        yield f"mcp-param-{header}", str(value).lower() if type(value) is bool else str(value)
    for key, inner in mapping(mapping(schema).get("properties")).items():
        if key in mapping(value):
            yield from _mirrored(inner, value[key])


def encoded(value: str) -> str:
    is_plain = value.isascii() and value.isprintable() and value == value.strip()
    if is_plain and not (value.startswith("=?base64?") and value.endswith("?=")):
        return value
    return f"=?base64?{b64encode(value.encode(errors='replace')).decode()}?="

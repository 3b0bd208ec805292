"""How a tool is declared, and how its arguments are checked."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ctxwatch.clients.values import compact_json
from ctxwatch.errors import CtxwatchError
from ctxwatch.events import Json
from ctxwatch.reports.agents.caller import Caller
from ctxwatch.reports.agents.estimates import Conversations
from ctxwatch.reports.workspace import Workspace

MAX_MESSAGE_BYTES = 10_000_000
# Escaped as JSON, a message at the limit can take six times its size.
MAX_REQUEST_BYTES = 7 * MAX_MESSAGE_BYTES
_NAME_BYTES = 256
_MOST_TOKENS = 1_000_000_000
_REQUIRED: Any = object()
_ANY = ["object", "array", "string", "number", "boolean", "null"]


class Call(NamedTuple):
    workspace: Workspace
    caller: Caller
    estimates: Conversations


class Answer(NamedTuple):
    text: str
    data: Json | None = None
    is_error: bool = False


class Parameter(NamedTuple):
    type: str | None  # None takes any value
    description: str = ""
    default: Any = _REQUIRED
    low: float = 0
    high: float = MAX_MESSAGE_BYTES  # of a text, in bytes
    choices: tuple[str, ...] = ()
    is_query: bool = False  # then any text will do
    is_asked_for: bool = False  # listed as required, though its default stands in for it

    def optional(self, default: Any = None) -> "Parameter":
        return self._replace(default=default)

    def schema(self) -> Json:
        schema: Json = {"type": self.type} if self.type else {"anyOf": [{"type": t} for t in _ANY]}
        if self.description:
            schema["description"] = self.description
        if self.choices:
            schema["enum"] = list(self.choices)
        if self.default is not _REQUIRED and self.default:
            schema["default"] = self.default
        return schema

    def check(self, name: str, value: Any) -> Any:
        if value is None or (value == "" and self.type and self.default is not _REQUIRED):
            if self.default is _REQUIRED:
                raise CtxwatchError(f"{name} is required")
            return self.default
        if self.type in ("integer", "number"):
            return self._number(name, value)
        if self.type and type(value) is not {"string": str, "boolean": bool}[self.type]:
            raise CtxwatchError(f"{name} must be a {self.type}, not {compact_json(value)[:40]}")
        if self.choices:
            if value.strip().lower() not in self.choices:
                choices = ", ".join(self.choices)
                raise CtxwatchError(f"{name} must be one of {choices}, not {value[:40]!r}")
            return value.strip().lower()
        if not self.is_query:
            self._check_text(name, value if type(value) is str else compact_json(value), value)
        return value

    def _number(self, name: str, value: Any) -> float:
        is_whole = self.type == "integer"
        is_sound = type(value) is int or (type(value) is float and math.isfinite(value))
        if not is_sound or not self.low <= value <= self.high or (is_whole and value % 1):
            kind = "a whole number" if is_whole else "a number"
            raise CtxwatchError(
                f"{name} must be {kind} from {self.low:,} to {self.high:,},"
                f" not {compact_json(value)[:40]}"
            )
        return int(value) if is_whole else float(value)

    def _check_text(self, name: str, text: str, value: Any) -> None:
        if "\0" in text or (text is not value and "\\u0000" in text.replace("\\\\", "")):
            raise CtxwatchError(f"{name} holds a NUL character, which cannot be stored")
        try:
            size = len(text.encode())
        except UnicodeError:
            raise CtxwatchError(f"{name} holds half of a surrogate pair") from None
        if size > self.high:
            limit = "10 MB" if self.high == MAX_MESSAGE_BYTES else f"{self.high:,} bytes"
            raise CtxwatchError(f"{name} is too large: {size:,} bytes, past the limit of {limit}")
        if self.low and not text.strip():
            raise CtxwatchError(f"{name} must not be empty")
        if self.high == _NAME_BYTES and not text.isprintable():
            raise CtxwatchError(f"{name} must be one line of printable text")


def identifier(description: str = "") -> Parameter:
    return Parameter("string", description, low=1, high=_NAME_BYTES)


def query(description: str = "") -> Parameter:
    return Parameter("string", description, is_query=True)


def whole(low: int, high: int = _MOST_TOKENS, description: str = "") -> Parameter:
    return Parameter("integer", description, low=low, high=high)


def switch(description: str = "") -> Parameter:
    return Parameter("boolean", description, default=False)


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Mapping[str, Parameter]
    handler: Callable[..., Answer]  # takes the Call, then the arguments in order
    writes: bool

    def input_schema(self) -> Json:
        properties = {name: parameter.schema() for name, parameter in self.parameters.items()}
        required = [
            n for n, p in self.parameters.items() if p.default is _REQUIRED or p.is_asked_for
        ]
        return {"type": "object", "properties": properties} | (
            {"required": required} if required else {}
        )

    def run(self, call: Call, arguments: Json) -> Answer:
        """Arguments that it does not know are passed over, as some clients add their own."""
        checked = [each.check(name, arguments.get(name)) for name, each in self.parameters.items()]
        return self.handler(call, *checked)


class ToolSet(list[Tool]):
    def tool(
        self, description: str, *, writes: bool = False, **parameters: Parameter
    ) -> Callable[[Callable[..., Answer]], Callable[..., Answer]]:
        def declare(handler: Callable[..., Answer]) -> Callable[..., Answer]:
            self.append(Tool(handler.__name__, description, parameters, handler, writes))
            return handler

        return declare

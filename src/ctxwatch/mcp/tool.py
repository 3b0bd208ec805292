"""How a tool is declared, and how its arguments are checked."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StrictBool,
    StrictFloat,
    StrictStr,
    TypeAdapter,
    ValidationError,
    create_model,
)

from ctxwatch.actions.agent.caller import Caller
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.formats.values import compact_json
from ctxwatch.ingest.workspace import Workspace

MAX_MESSAGE_BYTES = 10_000_000
# Escaped as JSON, a message at the limit can take six times its size.
MAX_REQUEST_BYTES = 7 * MAX_MESSAGE_BYTES
_NAME_BYTES = 256
_MOST_TOKENS = 1_000_000_000
_REQUIRED: Any = ...  # as pydantic marks a field with no default
_ANY = ["object", "array", "string", "number", "boolean", "null"]
# JSON has one kind of number: 5.0 is a whole one, and neither true nor "5" is any.
_JSON_NUMBER = BeforeValidator(TypeAdapter(StrictFloat).validate_python)
_IN_ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if type(word) is str else word)


class Invocation(NamedTuple):
    workspace: Workspace
    caller: Caller


class ToolResult(NamedTuple):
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
    is_query: bool = False  # never stored, so it has no limits
    is_asked_for: bool = False  # the schema says required, but a call without it still works

    def optional(self, default: Any = None) -> "Parameter":
        return self._replace(default=default)

    def schema(self) -> Json:
        """Shorter than pydantic's own, since the agent pays for it in every request."""
        schema: Json = {"type": self.type} if self.type else {"anyOf": [{"type": t} for t in _ANY]}
        if self.description:
            schema["description"] = self.description
        if self.choices:
            schema["enum"] = list(self.choices)
        if self.default is not _REQUIRED and self.default:
            schema["default"] = self.default
        return schema

    def annotation(self) -> Any:
        """The type by which pydantic checks a value."""
        if self.type in ("integer", "number"):
            number = int if self.type == "integer" else float
            return Annotated[number, Field(ge=self.low, le=self.high), _JSON_NUMBER]
        if self.type == "boolean":
            return StrictBool
        if self.choices:
            return Annotated[Literal[self.choices], _IN_ANY_CASE]
        if self.is_query:
            return StrictStr
        return Annotated[StrictStr if self.type else Any, AfterValidator(self._storable)]

    def is_given(self, value: Any) -> bool:
        """Models send null or "" for an argument that they mean to leave out."""
        return value is not None and (value != "" or not self.type or self.default is _REQUIRED)

    def complaint(self, value: Any) -> str:
        """The error message for a value of the wrong type or range."""
        if self.choices and type(value) is str:
            return f"must be one of {', '.join(self.choices)}, not {value[:40]!r}"
        kind = "whole number" if self.type == "integer" else self.type
        span = f" from {self.low:,} to {self.high:,}" if self.type in ("integer", "number") else ""
        return f"must be a {kind}{span}, not {compact_json(value)[:40]}"

    def _storable(self, value: Any) -> Any:
        text = value if type(value) is str else compact_json(value)
        if "\0" in text or (text is not value and "\\u0000" in text.replace("\\\\", "")):
            raise ValueError("holds a NUL character, which cannot be stored")
        try:
            size = len(text.encode())
        except UnicodeError:
            raise ValueError("holds half of a surrogate pair") from None
        if size > self.high:
            limit = "10 MB" if self.high == MAX_MESSAGE_BYTES else f"{self.high:,} bytes"
            raise ValueError(f"is too large: {size:,} bytes, past the limit of {limit}")
        if self.low and not text.strip():
            raise ValueError("must not be empty")
        if self.high == _NAME_BYTES and not text.isprintable():
            raise ValueError("must be one line of printable text")
        return value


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
    arguments: type[BaseModel]
    handler: Callable[..., ToolResult]  # takes an Invocation, then the arguments in order
    writes: bool

    def input_schema(self) -> Json:
        properties = {name: parameter.schema() for name, parameter in self.parameters.items()}
        required = [
            n for n, p in self.parameters.items() if p.default is _REQUIRED or p.is_asked_for
        ]
        return {"type": "object", "properties": properties} | (
            {"required": required} if required else {}
        )

    def run(self, call: Invocation, arguments: Json) -> ToolResult:
        """Unknown arguments are ignored, because some clients add their own."""
        given = {
            n: arguments[n] for n, p in self.parameters.items() if p.is_given(arguments.get(n))
        }
        try:
            checked = self.arguments.model_validate(given)
        except ValidationError as failure:
            error = failure.errors()[0]
            name = str(error["loc"][0])
            if error["type"] == "missing":
                complaint = "is required"
            elif error["type"] == "value_error":
                complaint = str(error["ctx"]["error"])
            else:
                complaint = self.parameters[name].complaint(given[name])
            raise CtxwatchError(f"{name} {complaint}") from None
        return self.handler(call, *(value for _, value in checked))


class ToolSet(list[Tool]):
    def tool(
        self, description: str, *, writes: bool = False, **parameters: Parameter
    ) -> Callable[[Callable[..., ToolResult]], Callable[..., ToolResult]]:
        def declare(handler: Callable[..., ToolResult]) -> Callable[..., ToolResult]:
            fields: Json = {name: (p.annotation(), p.default) for name, p in parameters.items()}
            model = create_model(handler.__name__, **fields)
            self.append(Tool(handler.__name__, description, parameters, model, handler, writes))
            return handler

        return declare

"""What a test scripts the model to say."""

import threading
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    name: str
    input: Json | str  # text for Codex's free-form tools, such as `exec`
    namespace: str | None = None  # Codex only


@dataclass(frozen=True)
class ApiError:
    status: int
    type: str
    message: str


@dataclass
class Reply:
    text: str = ""
    tools: list[ToolCall] = field(default_factory=list)
    thinking: str = ""
    context_tokens: int | None = None  # cached ones included; by default 100 more than before
    output_tokens: int = 50
    usage: Json = field(default_factory=dict)  # further fields of Anthropic's `usage`
    error: ApiError | None = None  # sent instead of an answer
    held: bool = False  # the client waits for it until `release` is called
    released: threading.Event = field(default_factory=threading.Event, init=False, repr=False)

    def release(self) -> None:
        self.released.set()


@dataclass(frozen=True)
class Exchange:
    """A request that came in, and what it is answered with."""

    number: int
    lane: str
    body: Json
    reply: Reply
    context_tokens: int
    cached_tokens: int

    def id(self, prefix: str) -> str:
        return f"{prefix}_mock{self.number:03d}"

    def tool_calls(self) -> dict[str, ToolCall]:
        return {f"{self.id('toolu')}_{i}": tool for i, tool in enumerate(self.reply.tools)}

"""What a snapshot is made of. The names and their order are PraisonAI's."""

from dataclasses import asdict, dataclass, field, fields, replace
from enum import StrEnum
from typing import Any, Literal, Self

from ctxwatch.core.errors import CtxwatchError

Format = Literal["human", "json"]
Frequency = Literal["turn", "tool_call", "manual", "overflow"]
WriteMode = Literal["sync", "async"]

DEFAULT_LIMIT, DEFAULT_RESERVE = 128_000, 8_000


class ContextError(CtxwatchError, ValueError):
    """A setting, path or argument that cannot be used. The message names what can."""


class ContextSegment(StrEnum):
    SYSTEM_PROMPT = "system_prompt"
    RULES = "rules"
    SKILLS = "skills"
    MEMORY = "memory"
    TOOLS_SCHEMA = "tools_schema"
    HISTORY = "history"
    TOOL_OUTPUTS = "tool_outputs"
    BUFFER = "buffer"


def _field_of(segment: str) -> str:
    name = getattr(segment, "value", segment)  # PraisonAI's own enum will do
    if name not in tuple(ContextSegment):
        raise ContextError(f"segment must be one of {', '.join(ContextSegment)}, not {name!r}")
    return str(name)


@dataclass
class _Figures:
    @classmethod
    def _like(cls, other: object) -> Self:
        """A copy of any object or dict with these fields, such as PraisonAI's own."""
        given = other if isinstance(other, dict) else getattr(other, "__dict__", {})
        values = {each.name: given[each.name] for each in fields(cls) if each.name in given}
        if not values or not all(isinstance(value, int | float) for value in values.values()):
            raise ContextError(f"expected a {cls.__name__}, not {type(other).__name__}")
        return cls(**{name: int(value) for name, value in values.items()})


@dataclass
class ContextLedger(_Figures):
    """The tokens that each segment takes."""

    system_prompt: int = 0
    rules: int = 0
    skills: int = 0
    memory: int = 0
    tools_schema: int = 0
    history: int = 0
    tool_outputs: int = 0
    buffer: int = 0
    turn_count: int = 0
    message_count: int = 0
    tool_call_count: int = 0

    @property
    def total(self) -> int:
        return sum(map(self.get_segment, ContextSegment))

    def get_segment(self, segment: ContextSegment | str) -> int:
        return int(getattr(self, _field_of(segment)))

    def set_segment(self, segment: ContextSegment | str, tokens: int) -> None:
        setattr(self, _field_of(segment), tokens)

    def add_segment(self, segment: ContextSegment | str, tokens: int) -> None:
        self.set_segment(segment, self.get_segment(segment) + tokens)

    def copy(self) -> Self:
        return replace(self)

    def to_dict(self) -> dict[str, int]:
        return {**asdict(self), "total": self.total}


@dataclass
class BudgetAllocation(_Figures):
    """The tokens that each segment may take. History gets the rest, unless it is positive."""

    model_limit: int = DEFAULT_LIMIT
    output_reserve: int = DEFAULT_RESERVE
    system_prompt: int = 2_000
    rules: int = 500
    skills: int = 500
    memory: int = 1_000
    tools_schema: int = 2_000
    history: int = -1
    tool_outputs: int = 20_000
    buffer: int = 1_000

    @property
    def usable(self) -> int:
        return self.model_limit - self.output_reserve

    @property
    def fixed_total(self) -> int:
        fixed = (each for each in ContextSegment if each is not ContextSegment.HISTORY)
        return sum(max(0, self.get_segment_budget(each)) for each in fixed)

    @property
    def history_budget(self) -> int:
        return self.history if self.history > 0 else max(0, self.usable - self.fixed_total)

    def get_segment_budget(self, segment: ContextSegment | str) -> int:
        name = _field_of(segment)
        return self.history_budget if name == ContextSegment.HISTORY else int(getattr(self, name))

    def to_dict(self) -> dict[str, int]:
        return {**asdict(self), "usable": self.usable, "history_budget": self.history_budget}


@dataclass
class ContextSnapshot:
    """A window at one moment. It holds the originals: formatting is what redacts."""

    timestamp: str = ""
    session_id: str = ""
    agent_name: str = ""
    model_name: str = ""
    budget: BudgetAllocation | None = None
    ledger: ContextLedger | None = None
    utilization: float = 0.0
    system_prompt_content: str = ""
    rules_content: str = ""
    skills_content: str = ""
    memory_content: str = ""
    tools_schema_content: str = ""
    history_content: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Whether the ledger adds up to the provider's own count, and is no estimate.
    measured: bool = field(default=False, kw_only=True)

    def to_dict(self) -> dict[str, Any]:
        """The figures, without the contents."""
        return {
            "timestamp": self.timestamp,
            "session_id": self.session_id,
            "agent_name": self.agent_name,
            "model_name": self.model_name,
            "budget": self.budget.to_dict() if self.budget else None,
            "ledger": self.ledger.to_dict() if self.ledger else None,
            "measured": self.measured,
            "utilization": self.utilization,
            "warnings": list(self.warnings),
            "history_turn_count": len(self.history_content),
        }

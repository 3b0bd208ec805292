"""What a snapshot is made of. The names and their order are PraisonAI's."""

from dataclasses import asdict, dataclass, field, fields, replace
from enum import StrEnum
from typing import Any, Literal, Self

from ctxwatch.core import prices
from ctxwatch.core.errors import CtxwatchError

Format = Literal["human", "json"]
Frequency = Literal["turn", "tool_call", "manual", "overflow"]
WriteMode = Literal["sync", "async"]

DEFAULT_LIMIT, DEFAULT_RESERVE = 128_000, 8_000
# What PraisonAI keeps free for the reply. The first family that a model's name holds counts.
_RESERVES = (
    (("gpt-5", "gpt-4.1"), 32_768),
    (("gpt-4o",), 16_384),
    (("gpt-4", "gpt-3.5"), 4_096),
    (("o3", "o4-mini"), 100_000),
    (("claude-3", "gemini"), 8_192),
)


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


def model_limit_of(model: str) -> int:
    bare = model.rpartition("/")[2]  # LiteLLM's names start with the provider
    return (bare and prices.listed_window(bare)) or DEFAULT_LIMIT


def budget_for(limit: int, reserve: int | None = None) -> BudgetAllocation:
    """A reserve that would leave no room gives way to a quarter of the window."""
    reserve = DEFAULT_RESERVE if reserve is None else reserve
    return BudgetAllocation(limit, reserve if reserve < limit * 0.9 else limit // 4)


class ContextBudgeter:
    """Gives each segment its budget. The model's limit comes from genai-prices."""

    def __init__(
        self,
        model: str = "gpt-4o-mini",
        model_limit: int | None = None,
        output_reserve: int | None = None,
        system_prompt_budget: int = 2_000,
        rules_budget: int = 500,
        skills_budget: int = 500,
        memory_budget: int = 1_000,
        tools_schema_budget: int = 2_000,
        tool_outputs_budget: int = 20_000,
        buffer_budget: int = 1_000,
        history_ratio: float | None = None,
    ) -> None:
        self.model = model
        self.model_limit = model_limit or model_limit_of(model)
        if output_reserve is None:
            usual = (n for names, n in _RESERVES if any(each in model.lower() for each in names))
            output_reserve = budget_for(self.model_limit, next(usual, None)).output_reserve
        self.output_reserve = output_reserve
        self.system_prompt_budget = system_prompt_budget
        self.rules_budget = rules_budget
        self.skills_budget = skills_budget
        self.memory_budget = memory_budget
        self.tools_schema_budget = tools_schema_budget
        self.tool_outputs_budget = tool_outputs_budget
        self.buffer_budget = buffer_budget
        self.history_ratio = history_ratio

    @property
    def usable(self) -> int:
        return self.model_limit - self.output_reserve

    def allocate(self) -> BudgetAllocation:
        return BudgetAllocation(
            self.model_limit,
            self.output_reserve,
            self.system_prompt_budget,
            self.rules_budget,
            self.skills_budget,
            self.memory_budget,
            self.tools_schema_budget,
            -1 if self.history_ratio is None else int(self.usable * self.history_ratio),
            self.tool_outputs_budget,
            self.buffer_budget,
        )

    def get_remaining(self, current_tokens: int) -> int:
        return self.usable - current_tokens

    def get_utilization(self, current_tokens: int) -> float:
        return current_tokens / self.usable if self.usable > 0 else 0.0

    def check_overflow(self, current_tokens: int, threshold: float = 0.8) -> bool:
        return current_tokens > threshold * self.usable

    def to_dict(self) -> dict[str, Any]:
        limits = {key: getattr(self, key) for key in ("model_limit", "output_reserve", "usable")}
        return {"model": self.model, **limits, "allocation": self.allocate().to_dict()}

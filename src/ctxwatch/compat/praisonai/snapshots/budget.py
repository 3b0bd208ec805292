"""A model's window, shared out among the segments."""

from typing import Any

from ctxwatch.compat.praisonai.snapshots.models import (
    DEFAULT_LIMIT,
    DEFAULT_RESERVE,
    BudgetAllocation,
)
from ctxwatch.core import prices

# What PraisonAI keeps free for the reply. The first family that a model's name holds counts.
_RESERVES = (
    (("gpt-5", "gpt-4.1"), 32_768),
    (("gpt-4o",), 16_384),
    (("gpt-4", "gpt-3.5"), 4_096),
    (("o3", "o4-mini"), 100_000),
    (("claude-3", "gemini"), 8_192),
)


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

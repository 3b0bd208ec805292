"""Claude Code's window and compaction point: its defaults, and the settings that move them."""

import os
import re
from typing import Any

from ctxwatch.clients.claude_code import settings
from ctxwatch.clients.claude_code.models import FAMILIES, Model, model_named
from ctxwatch.core.events import (
    ASSUMED,
    CONFIGURED,
    DEFAULT,
    REPORTED,
    Facts,
    Trigger,
    Window,
)
from ctxwatch.formats.config_files import positive_number
from ctxwatch.formats.values import mapping, string, version_numbers

STANDARD = 200_000
LARGE = 1_000_000
AUTO = 400_000  # what the client works to on a model that has the large window by default
MIN_CONFIGURED = 100_000
OUTPUT_RESERVE = 20_000
SAFETY_MARGIN = 13_000
EARLY_RESERVE = 45_000  # both together, before LATER_TRIGGER_SINCE
LATER_TRIGGER_SINCE = (2, 1, 21)
# The earliest versions on which these were observed: models that compact only after an API error,
# and AUTO.
WAITS_FOR_ERROR_SINCE = (2, 1, 219)
CURRENT_RULES_SINCE = (2, 1, 358)
# Between the two, the one model with a threshold in its large window.
_SONNET_5, _SONNET_5_WINDOW = Model("sonnet", (5, 0)), 967_000
# A number as the client reads it from a variable: "200k", "0.5m", "250,000" or "2e5".
_TOKENS = r"(?i)\s*(\d+(?:\.\d+)?(?:e\d+)?)\s*([km]?)"


class _Setup:
    """One run's model, and the client's settings as they apply to it."""

    def __init__(self, facts: Facts, cwd: str | None) -> None:
        self._layers = settings.layers(cwd)
        self._requested = facts.requested_model
        self.version = version_numbers(facts.version) or CURRENT_RULES_SINCE
        self.name = (facts.model or facts.requested_model or "").lower()
        self.model = self._resolve(self.name)
        # The client goes by the name that it asked for, which a gateway may not repeat.
        if facts.requested_model and not self.model.family:
            self.model = self._resolve(facts.requested_model)

    def _resolve(self, name: str) -> Model:
        """Through the user's own meaning of an alias, and their provider's names for models."""
        name = self._expand_alias(name).removesuffix("[1m]")
        for layer in self._layers:
            for plain, own in mapping(layer.get("modelOverrides")).items():
                if string(own).lower() == name:
                    return model_named(plain)
        return model_named(name)

    def _expand_alias(self, name: str) -> str:
        alias = name.lower().removesuffix("[1m]")
        meaning = alias in FAMILIES and self.variable(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL")
        return (string(meaning) or name).lower()

    def setting(self, key: str) -> Any:
        return next((layer[key] for layer in self._layers if key in layer), None)

    def variable(self, name: str) -> Any:
        for layer in self._layers:
            if name in mapping(layer.get("env")):
                return layer["env"][name]
        # Ours is most likely started from the same shell profile as the client.
        return os.environ.get(name)

    def switched_on(self, name: str) -> bool:
        return str(self.variable(name)).lower() in ("1", "true", "yes", "on")

    def large_variant_chosen(self) -> str | None:
        """The source that says so, if one does."""
        if self._requested:
            return REPORTED if self._requested.lower().endswith("[1m]") else None
        chosen = string(self.variable("ANTHROPIC_MODEL") or self.setting("model")).lower()
        alias = chosen.removesuffix("[1m]")
        applies = (
            alias in self.name
            or alias in ("default", "opusplan")
            or self._resolve(chosen) == self.model
        )
        if alias != chosen and applies:
            return CONFIGURED
        meaning = self._expand_alias(self.model.family)
        is_meant = meaning.endswith("[1m]") and self._resolve(meaning) == self.model
        return CONFIGURED if is_meant else None

    def compact_window(self) -> int | None:
        if tokens := _token_count(self.variable("CLAUDE_CODE_AUTO_COMPACT_WINDOW")):
            return max(tokens, MIN_CONFIGURED)
        for layer in self._layers:
            by_model = mapping(layer.get("modelSettings"))
            names = [name for name in by_model if self._resolve(name) == self.model]
            names.sort(key=lambda name: name.removesuffix("[1m]") in FAMILIES)  # aliases last
            for place in (*(mapping(by_model[name]) for name in names), layer):
                chosen = place.get("autoCompactWindow")
                if chosen == "auto" and place is not layer:
                    return None
                # The client passes over a text, and a number that is too small.
                if (
                    type(chosen) in (int, float)
                    and (positive_number(chosen) or 0) >= MIN_CONFIGURED
                ):
                    return int(place["autoCompactWindow"])
        return None


def _token_count(value: Any) -> int | None:
    found = value and re.match(_TOKENS, str(value).replace(",", "").replace("_", ""))
    if not found:
        return None
    unit = {"k": 1_000, "m": 1_000_000}.get(found[2].lower(), 1)
    return int(positive_number(float(found[1]) * unit) or 0) or None


def windows(facts: Facts, cwd: str | None) -> list[Window]:
    setup = _Setup(facts, cwd)
    size, source = _model_window(setup, facts)
    found = []
    if chosen := setup.compact_window():
        found.append(Window(min(chosen, size), size, CONFIGURED))
    elif (
        setup.model.is_large_by_default
        and not (setup.model.is_newer_than_tested and setup.version == CURRENT_RULES_SINCE)
        and size > AUTO
        and setup.version >= CURRENT_RULES_SINCE
        and (facts.version or not setup.large_variant_chosen())
        and not positive_number(setup.variable("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"))
    ):
        found.append(Window(AUTO, size, ASSUMED if source == ASSUMED else DEFAULT))
    elif (
        setup.model == _SONNET_5
        and size == LARGE
        and WAITS_FOR_ERROR_SINCE <= setup.version < CURRENT_RULES_SINCE
    ):
        found.append(Window(_SONNET_5_WINDOW, size, ASSUMED if source == ASSUMED else DEFAULT))
    return [*found, Window(size, size, source), Window(LARGE, LARGE, ASSUMED)]


def _model_window(setup: _Setup, facts: Facts) -> tuple[int, str]:
    if facts.window:
        return facts.window, REPORTED
    if setup.switched_on("CLAUDE_CODE_DISABLE_1M_CONTEXT"):
        return STANDARD, CONFIGURED
    if source := setup.large_variant_chosen():
        return LARGE, source
    # A reply's model name never carries "[1m]"; only newer versions log what was asked for.
    source = DEFAULT if facts.requested_model else ASSUMED
    if setup.model.is_newer_than_tested:
        return LARGE, ASSUMED
    if setup.model.family:
        return LARGE if setup.model.is_large_by_default else STANDARD, source
    if chosen := _token_count(setup.variable("CLAUDE_CODE_MAX_CONTEXT_TOKENS")):
        return chosen, CONFIGURED
    is_current = bool(facts.version) and setup.version >= CURRENT_RULES_SINCE
    return LARGE if is_current and "claude-3" not in setup.name else STANDARD, ASSUMED


def triggers(facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
    setup = _Setup(facts, cwd)
    if (
        setup.switched_on("DISABLE_AUTO_COMPACT")
        or setup.switched_on("DISABLE_COMPACT")
        or setup.setting("autoCompactEnabled") is False
    ):
        return [Trigger(None, CONFIGURED)]
    most_output = _token_count(setup.variable("CLAUDE_CODE_MAX_OUTPUT_TOKENS")) or OUTPUT_RESERVE
    reserve = min(most_output, OUTPUT_RESERVE)
    usual = window.tokens - reserve - SAFETY_MARGIN
    found = []
    if percent := positive_number(setup.variable("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE")):
        tokens = min(int((window.tokens - reserve) * percent / 100), usual)
        found.append(Trigger(tokens, CONFIGURED))
    if setup.compact_window() or reserve != OUTPUT_RESERVE:
        found.append(Trigger(usual, CONFIGURED))
    if _waits_for_an_error(setup, facts, window):
        return [*found, Trigger(None, DEFAULT)]
    if setup.version < LATER_TRIGGER_SINCE:
        found.append(Trigger(window.tokens - EARLY_RESERVE, DEFAULT))
    return [*found, Trigger(usual, DEFAULT)]


def _waits_for_an_error(setup: _Setup, facts: Facts, window: Window) -> bool:
    """Some models have no threshold: the client compacts once the API refuses a prompt."""
    model = setup.model
    if not facts.version or setup.version < WAITS_FOR_ERROR_SINCE or not model.family:
        return False
    if model.is_large_by_default and (setup.version >= CURRENT_RULES_SINCE or model == _SONNET_5):
        return False
    return model.generation < (4, 6) or window.model_tokens == LARGE

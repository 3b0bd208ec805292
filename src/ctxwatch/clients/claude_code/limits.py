"""Claude Code's window and compaction point: its defaults, and the settings that move them."""

import os
import re
from typing import Any

from ctxwatch.clients.claude_code.folders import config_folders
from ctxwatch.core.events import (
    ASSUMED,
    CONFIGURED,
    DEFAULT,
    REPORTED,
    Facts,
    Json,
    Trigger,
    Window,
)
from ctxwatch.formats.config_files import home, json_entry, load_json, positive_number
from ctxwatch.formats.values import mapping, string, version_numbers

STANDARD = 200_000
LARGE = 1_000_000
AUTO = 400_000  # what the client works to on a model that has the large window by default
MIN_CONFIGURED = 100_000
OUTPUT_RESERVE = 20_000
SAFETY_MARGIN = 13_000
EARLY_RESERVE = 45_000  # both together, before LATER_TRIGGER_SINCE
LATER_TRIGGER_SINCE = (2, 1, 21)
# The version on which AUTO, and models that compact only after an API error, were observed.
CURRENT_RULES_SINCE = (2, 1, 358)
# The first generation of each family with the large window by default.
_LARGE_SINCE = {"opus": (4, 7), "sonnet": (5, 0), "haiku": (5, 0), "fable": (0, 0)}
_MODEL = re.compile(r"(opus|sonnet|haiku|fable)-(\d{1,2})(?!\d)(?:[-.](\d{1,2})(?!\d))?")


class _Setup:
    """One run's model, and the client's settings as they apply to it."""

    def __init__(self, facts: Facts, cwd: str | None) -> None:
        self.model = (facts.model or facts.requested_model or "").lower().removesuffix("[1m]")
        self.version = version_numbers(facts.version) or CURRENT_RULES_SINCE
        found = _MODEL.search(self.model)
        self.family = found[1] if found else ""
        self.generation = (int(found[2]), int(found[3] or 0)) if found else (0, 0)
        self.large_by_default = bool(found) and self.generation >= _LARGE_SINCE[self.family]
        self._layers = _settings_layers(cwd)
        self._requested = facts.requested_model

    def setting(self, key: str) -> Any:
        for layer in self._layers:
            for_model = mapping(mapping(layer.get("modelSettings")).get(self.model))
            for place in (for_model, layer):
                if key in place:
                    return place[key]
        return None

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
        applies = alias in self.model or alias in ("default", "opusplan")
        return CONFIGURED if alias != chosen and applies else None

    def compact_window(self) -> int | None:
        chosen = self.variable("CLAUDE_CODE_AUTO_COMPACT_WINDOW") or self.setting(
            "autoCompactWindow"
        )
        tokens = positive_number(chosen)
        return max(int(tokens), MIN_CONFIGURED) if tokens else None


def windows(facts: Facts, cwd: str | None) -> list[Window]:
    setup = _Setup(facts, cwd)
    size, source = _model_window(setup, facts)
    found = []
    if chosen := setup.compact_window():
        found.append(Window(min(chosen, size), size, CONFIGURED))
    elif (
        setup.large_by_default
        and size > AUTO
        and setup.version >= CURRENT_RULES_SINCE
        and (facts.version or not setup.large_variant_chosen())
        and not positive_number(setup.variable("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"))
    ):
        found.append(Window(AUTO, size, ASSUMED if source == ASSUMED else DEFAULT))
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
    if setup.family:
        return LARGE if setup.large_by_default else STANDARD, source
    if chosen := positive_number(setup.variable("CLAUDE_CODE_MAX_CONTEXT_TOKENS")):
        return max(1, int(chosen)), CONFIGURED
    is_current = bool(facts.version) and setup.version >= CURRENT_RULES_SINCE
    return LARGE if is_current and "claude-3" not in setup.model else STANDARD, ASSUMED


def triggers(facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
    setup = _Setup(facts, cwd)
    if (
        setup.switched_on("DISABLE_AUTO_COMPACT")
        or setup.switched_on("DISABLE_COMPACT")
        or setup.setting("autoCompactEnabled") is False
    ):
        return [Trigger(None, CONFIGURED)]
    most_output = positive_number(setup.variable("CLAUDE_CODE_MAX_OUTPUT_TOKENS")) or OUTPUT_RESERVE
    reserve = int(min(most_output, OUTPUT_RESERVE))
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
    """Older models have no threshold: the client compacts once the API refuses a prompt."""
    if not facts.version or setup.version < CURRENT_RULES_SINCE:
        return False
    if not setup.family or setup.large_by_default:
        return False
    return setup.generation < (4, 6) or window.model_tokens == LARGE


def _settings_layers(cwd: str | None) -> list[Json]:
    """Strongest first."""
    config = config_folders()[0]
    paths = [os.path.join(config, "settings.json")]
    if cwd:
        local = (os.path.join(cwd, ".claude", f) for f in ("settings.local.json", "settings.json"))
        paths[:0] = local
    # Older versions keep this one switch among their state.
    state = (os.path.join(config, ".claude.json"), home(".claude.json"))
    return [*map(load_json, paths), *(json_entry(path, "autoCompactEnabled") for path in state)]

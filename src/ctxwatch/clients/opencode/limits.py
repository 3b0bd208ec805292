"""OpenCode's window and compaction point, from a model's `limit` and the `compaction` settings."""

import os

from ctxwatch.clients.opencode import settings
from ctxwatch.clients.opencode.folders import cache_folder
from ctxwatch.core.events import CONFIGURED, DEFAULT, REPORTED, Facts, Json, Trigger, Window
from ctxwatch.formats.config_files import json_entry, positive_number
from ctxwatch.formats.values import amount, mapping

_MOST_OUTPUT, _MOST_RESERVED = 32_000, 20_000
_OUTPUT_VARIABLE = "OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX"


def window_of(limit: Json) -> int:
    """The most that a request may send; 0 if unknown."""
    return _tokens(limit.get("input")) or _tokens(limit.get("context"))


def compaction_point(limit: Json, compaction: Json) -> int:
    """0 if it never compacts by itself."""
    if compaction.get("auto") is False or not _tokens(limit.get("context")):
        return 0
    most = _tokens(os.environ.get(_OUTPUT_VARIABLE)) or _MOST_OUTPUT
    room = min(_tokens(limit.get("output")), most) or most
    if _tokens(limit.get("input")):  # only then does `reserved` count
        reserved = amount(compaction.get("reserved"))
        room = min(_MOST_RESERVED, room) if reserved is None else int(reserved)
    return max(1, window_of(limit) - room)


def windows(facts: Facts, cwd: str | None) -> list[Window]:
    if facts.window:
        return [Window(facts.window, facts.window, REPORTED)]
    chosen = _chosen_limit(facts, cwd)
    size = window_of(_listed_limit(facts) | chosen)
    return [Window(size, size, CONFIGURED if chosen else DEFAULT)] if size else []


def triggers(facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
    limit = _listed_limit(facts) | _chosen_limit(facts, cwd)
    if window_of(limit) != window.tokens:
        # Of OpenAI's newer models, the price table has the limit on the input.
        is_input = limit.get("input") or (facts.model or "").startswith(("gpt-5", "gpt-6"))
        limit |= {"context": window.tokens, "input": window.tokens if is_input else 0}
    compaction = settings.section(cwd, "compaction")
    if settings.is_set("OPENCODE_DISABLE_AUTOCOMPACT"):
        compaction["auto"] = False
    usual, chosen = compaction_point(limit, {}), compaction_point(limit, compaction)
    configured = [Trigger(chosen or None, CONFIGURED)] if chosen != usual else []
    return [*configured, Trigger(usual, DEFAULT)]


def _chosen_limit(facts: Facts, cwd: str | None) -> Json:
    provider, _, model = (facts.requested_model or "").partition("/")
    return settings.section(cwd, "provider", provider, "models", model, "limit")


def _listed_limit(facts: Facts) -> Json:
    """From the catalogue of models that OpenCode downloads."""
    provider, _, model = (facts.requested_model or "").partition("/")
    path = os.environ.get("OPENCODE_MODELS_PATH") or os.path.join(cache_folder(), "models.json")
    models = mapping(json_entry(path, provider).get(provider)).get("models") if provider else None
    return mapping(mapping(mapping(models).get(model)).get("limit"))


def _tokens(value: object) -> int:
    return int(positive_number(value) or 0)

"""pi's window and compaction point. A run's `requested_model` is pi's "PROVIDER/MODEL"."""

import re

from ctxwatch.clients.pi import settings
from ctxwatch.core.events import CONFIGURED, DEFAULT, Facts, Json, Trigger, Window
from ctxwatch.formats.config_files import load_json, positive_number
from ctxwatch.formats.values import mapping, mappings

RESERVE_TOKENS = 16_384
CUSTOM_MODEL_WINDOW = 128_000
# From pi's catalogue, which often differs from the provider's list. The first match holds.
_CATALOGUE = (
    (r"anthropic/claude-(haiku|opus)-4-5(-\d{8})?", 200_000),
    (r"anthropic/claude-[a-z]+-(4-[678]|5(-\d)?)", 1_000_000),
    (r"openai-codex/gpt-6\.[12]-(sol|terra)", 500_000),
    (r"openai(-codex)?/gpt-(5\.[45]|(5\.6|6(\.[123])?)-(astra|luna|sol|terra))", 272_000),
    (r"google/gemini-[\d.]+-(flash|pro).*", 1_048_576),
)
_UNDECIDED = (
    "The project's .pi/settings.json has another compaction point, which counts only if you"
    " trusted the project for this session."
)


def windows(facts: Facts) -> list[Window]:
    chosen = facts.requested_model or ""
    configured = _configured_window(*chosen.partition("/")[::2])
    usual = next((size for pattern, size in _CATALOGUE if re.fullmatch(pattern, chosen)), 0)
    found = ((configured, CONFIGURED), (usual, DEFAULT))
    return [Window(size, size, source) for size, source in found if size]


def _configured_window(provider_name: str, model: str) -> int:
    providers = mapping(load_json(settings.own_file("models.json")).get("providers"))
    provider = mapping(providers.get(provider_name))
    override = mapping(mapping(provider.get("modelOverrides")).get(model))
    defined = [each for each in mappings(provider.get("models")) if each.get("id") == model]
    sizes = (positive_number(each.get("contextWindow")) for each in (override, *defined))
    return int(next(filter(None, sizes), CUSTOM_MODEL_WINDOW if defined else 0))


def triggers(facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
    model, user, project = facts.requested_model, settings.of_user(), settings.of_project(cwd)
    usual = Trigger(_below(window, RESERVE_TOKENS), DEFAULT)
    own = _configured([user], model, window)
    merged = _configured([project, user], model, window)
    is_trusted = merged != own and settings.is_trusted(cwd or "")
    chosen = merged if is_trusted else own
    found = [chosen, usual] if chosen else [usual]
    if is_trusted is None:
        found.append((merged or usual)._replace(doubt=_UNDECIDED))
    return found


def _configured(layers: list[Json], model: str | None, window: Window) -> Trigger | None:
    """`layers` are strongest first. A model's own reserve in any of them outranks a general one."""
    general = [mapping(layer.get("compaction")) for layer in layers]
    if next((each["enabled"] for each in general if "enabled" in each), True) is False:
        return Trigger(None, CONFIGURED)
    of_model = [mapping(mapping(each.get("modelOverrides")).get(model or "")) for each in general]
    reserves = (each.get("reserveTokens") for each in (*of_model, *general))
    reserve = next((each for each in reserves if type(each) is int and each >= 0), None)
    return None if reserve is None else Trigger(_below(window, reserve), CONFIGURED)


def _below(window: Window, reserve: int) -> int:
    return max(1, window.tokens - reserve)

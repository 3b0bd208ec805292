"""Reads the `usage` of Anthropic's Messages, which Claude Code logs too, and a request's tier."""

from typing import Any

from ctxwatch.core.events import Json, Request, Round
from ctxwatch.formats.values import count, keyword, mapping, mappings, name

_STANDARD_TIERS = ("standard", "default", "auto")


def tier_of(*named: Any) -> str:
    """The first speed or service tier that is not the standard one, or ""."""
    for each in named:
        if each and (tier := keyword(name(each))) not in _STANDARD_TIERS:
            return tier
    return ""


def messages_request(usage: Json, request_id: str, at: int, model: str | None) -> Request | None:
    """None if it counts no input. ValueError says that a count is damaged.

    The top level sums the answering model's rounds. `iterations` lists those and all others.
    """
    tier = tier_of(usage.get("speed"), usage.get("service_tier"))
    own = _round(usage, model, tier)
    extra: tuple[Round, ...] = ()
    context = own.context_tokens
    if iterations := mappings(usage.get("iterations")):
        context, extra = _context_and_extra_rounds(iterations, own)
    if not context and not extra:
        return None
    size = context or extra[-1].output_tokens  # it paused after a compaction: the summary is left
    return Request(request_id, at, model, size, *own[2:-1], 0, False, 0, tier, extra, not context)


def _context_and_extra_rounds(iterations: list[Json], own: Round) -> tuple[int, tuple[Round, ...]]:
    context, extra = own.context_tokens, []
    served_by = [e.get("model") for e in iterations if keyword(e.get("type")) == "fallback_message"]
    for each in iterations:
        kind, model = keyword(each.get("type")), name(each.get("model")) or own.model
        billed = _round(each, model, "" if kind == "advisor_message" else own.tier)
        if kind not in ("message", "fallback_message", ""):
            extra.append(billed)
        elif not served_by or each.get("model") in (None, served_by[-1]):
            context = billed.context_tokens or context
        elif billed.output_tokens:  # a model that declined before any output is mostly free
            extra.append(billed)
    return context, tuple(extra)


def _round(usage: Json, model: str | None, tier: str) -> Round:
    fresh = count(usage.get("input_tokens"))
    written = count(usage.get("cache_creation_input_tokens"))
    read = count(usage.get("cache_read_input_tokens"))
    long_lived = count(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    output = count(usage.get("output_tokens"))
    context = fresh + written + read
    return Round(model, context, output, fresh, written, read, long_lived, tier)

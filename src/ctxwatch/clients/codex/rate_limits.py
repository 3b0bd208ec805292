"""The limits of a ChatGPT plan, which Codex logs with its token counts."""

from collections.abc import Iterator

from ctxwatch.core.events import Json, PlanUsage
from ctxwatch.formats.values import amount, epoch_time, mapping, name


def plan_usage(limits: Json, at: int) -> Iterator[PlanUsage]:
    # Some models have limits of their own, beside the plan's.
    limit_id = name(limits.get("limit_id"))
    title = "" if limit_id in ("", "codex") else name(limits.get("limit_name")) or limit_id
    for key in ("primary", "secondary"):
        window = mapping(limits.get(key))
        used, resets_at = amount(window.get("used_percent")), epoch_time(window.get("resets_at"))
        if not resets_at and (seconds := amount(window.get("resets_in_seconds"))):  # older versions
            resets_at = epoch_time(at / 1000 + seconds)
        if used is not None and resets_at:
            minutes = int(amount(window.get("window_minutes")) or 0)
            yield PlanUsage(at, title or ("" if minutes else key), minutes, used, resets_at)

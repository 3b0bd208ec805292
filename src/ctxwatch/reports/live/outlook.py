"""What lies ahead of a live run, in the dashboard's words. It holds no text of a transcript."""

from ctxwatch.analysis.forecast import LIKELY_TO_FIT
from ctxwatch.core.events import Json, now
from ctxwatch.core.gauge import CacheClock, Gauge
from ctxwatch.core.gauge_words import chance, countdown, no_answer_for
from ctxwatch.core.wording import money, request_range, short_count, time_left, time_of
from ctxwatch.reports.urgency import needs_attention


def outlook_of(entry: Json) -> Json:
    run, gauge = entry["run"], entry["gauge"]
    call, clock = run["waiting_on"], run["cache_clock"]
    return {
        "needs_attention": needs_attention(entry),
        "countdown": _capitalised(countdown(gauge, with_requests=False)),
        "countdown_notes": _countdown_notes(gauge),
        "forecasts": list(filter(None, [_next_turn(gauge), clock and _cache(clock)])),
        "no_answer": _capitalised(no_answer_for(call)) if call else None,
    }


def _countdown_notes(gauge: Gauge) -> list[str]:
    if gauge["tokens_left"] <= 0:
        return []
    notes = [request_range(*gauge["requests_left"])] if gauge["requests_left"] else []
    return [*notes, "the limit is a guess"] if gauge["limit_is_guess"] else notes


def _next_turn(gauge: Gauge) -> str | None:
    fits = gauge["next_turn_fits"]
    if fits is None or fits >= LIKELY_TO_FIT:
        return None
    return f"Chance that a compaction interrupts the next task: {chance(1 - fits)}"


def _cache(clock: CacheClock) -> str:
    left_ms = time_of(clock["expires_at"]) - now()
    cold, warm = clock["cold_cost_usd"], clock["warm_cost_usd"]
    if cold is None or warm is None:
        price = f"sends {short_count(clock['tokens'])} tokens uncached"
    else:
        price = f"costs about {money(cold)}" + (f" instead of {money(warm)}" if left_ms > 0 else "")
    if left_ms > 0:
        return f"Cache goes cold in {time_left(left_ms)}; the next prompt then {price}"
    return f"Cache is cold: the next prompt {price}"


def _capitalised(words: str) -> str:
    """Not `str.capitalize`, which would turn 1.2M into 1.2m."""
    return words[:1].upper() + words[1:]

"""A gauge in words, the same in the terminal, the desktop bar and the dashboard."""

from ctxwatch.core.events import CUT_VALUES, DROPPED_ATTRIBUTES, NO_USAGE
from ctxwatch.core.gauge import AwaitedCall, CacheClock, Gauge, Loop
from ctxwatch.core.loop_words import loop_summary
from ctxwatch.core.wording import money, request_range, short_count, time_left, time_of, token_count

# Where a window or a compaction point comes from.
SOURCE_WORDS = {
    "settings": "from your settings",
    "reported": "reported by the client",
    "configured": "from the client's settings",
    "learned": "learned from your earlier compactions",
    "default": "the client's default",
    "listed": "from the price table, so a guess",
    "inferred": "inferred from requests that succeeded",
    "assumed": "assumed",
}
GAP_NOTES = {
    DROPPED_ATTRIBUTES: (
        "The sender's limit on a span's attributes dropped token counts or messages."
        " Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000 for the agent."
    ),
    CUT_VALUES: (
        "The sender cut the messages short, so the ledger, loops and search miss some. Unset"
        " the agent's OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT or OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT."
    ),
    NO_USAGE: (
        "A model call came without token counts. When streaming from an OpenAI-compatible API,"
        " set `stream_options.include_usage`."
    ),
}


def figure(gauge: Gauge) -> str:
    """`~` marks an estimate, and `?` a window that is a guess."""
    used = ("" if gauge["measured"] else "~") + short_count(gauge["used"])
    doubt = "?" if gauge["window_is_guess"] else ""
    return f"{used} / {short_count(gauge['window'])}{doubt}"


def percent(gauge: Gauge) -> str:
    return f"{int(gauge['percent'] + 0.5)}%"


def countdown(gauge: Gauge, *, with_requests: bool = True) -> str:
    left = gauge["tokens_left"]
    if left <= 0:
        return "about to compact" if gauge["compacts_at"] else "the window is full"
    words = f"{'compacts' if gauge['compacts_at'] else 'full'} in {token_count(left)}"
    if with_requests and gauge["requests_left"]:
        words += f" ({request_range(*gauge['requests_left'])})"
    return words


def ending(gauge: Gauge) -> str:
    """In place of the countdown, for a run that is no longer live."""
    limit = "its compaction point" if gauge["compacts_at"] else "a full window"
    left = gauge["tokens_left"]
    return f"Stopped {token_count(left)} short of {limit}" if left > 0 else f"Stopped at {limit}"


def chance(probability: float) -> str:
    """To the nearest 5%, and never certain: a forecast is no finer."""
    rounded = 5 * int(20 * probability + 0.5)
    return "over 95%" if rounded > 95 else "under 5%" if rounded < 5 else f"about {rounded}%"


def cache_words(clock: CacheClock, at: int, *, brief: bool = False) -> str:
    left_ms, cost = time_of(clock["expires_at"]) - at, clock["cold_cost_usd"]
    when = f"cold in {time_left(left_ms)}" if left_ms > 0 else "cold"
    price = f"{short_count(clock['tokens'])} uncached" if cost is None else money(cost)
    if brief:
        return f"{when}: {price}"
    return f"cache {when}{', then' if left_ms > 0 else ':'} next prompt {price}"


def loop_words(loop: Loop) -> str:
    call = " ".join(_short(part) for part in (loop["tool"], loop["label"]) if part)
    return loop_summary(loop["rule"], loop["count"], call)


def no_answer_for(call: AwaitedCall) -> str:
    minutes = call["minutes"]
    return f"no answer for {minutes} min" if minutes < 120 else f"no answer for {minutes // 60} h"


def waiting_words(call: AwaitedCall) -> str:
    return f"{no_answer_for(call)} from {_short(call['label'] or call['tool'])}"


def _short(call: str) -> str:
    return call if len(call) <= 40 else call[:39] + "…"

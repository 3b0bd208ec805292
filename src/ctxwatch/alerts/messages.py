"""What an alert says, to a person and to a webhook."""

from hashlib import blake2b

from ctxwatch.clients import client_named
from ctxwatch.core.events import Json
from ctxwatch.core.gauge import CacheClock
from ctxwatch.core.loop_words import REPEATS, loop_summary, wording_of
from ctxwatch.core.projects import ProjectNames
from ctxwatch.core.wording import (
    Redact,
    iso_time,
    money,
    request_range,
    short_count,
    snippet,
    time_left,
    time_of,
)
from ctxwatch.store.alerts import Alert

# While it holds, and afterwards.
_HEADLINES = {
    "warning": ("is filling up", "was filling up"),
    "critical": ("is nearly full", "was nearly full"),
    "overflow": ("has overflowed", "overflowed"),
    "loop": ("is looping", "was looping"),
    "cache": (
        "waits for you, and its cache is about to expire",
        "waited for you, and its cache was about to expire",
    ),
}


def title_of(alert: Alert, redact: Redact, *, is_past: bool = False) -> str:
    return f"{subject_of(alert, redact)}: {headline_of(alert, redact, is_past=is_past)}"


def subject_of(alert: Alert, redact: Redact) -> str:
    project = snippet(alert.place or ProjectNames().name(alert.project), redact, 60)
    if alert.user:
        project += f" ({snippet(alert.user, redact, 40)})"
    if alert.run_title:
        project += f" · {snippet(alert.run_title, redact, 60)}"
    return project


def headline_of(alert: Alert, redact: Redact, *, is_past: bool) -> str:
    tenses = _HEADLINES.get(alert.kind)
    headline = tenses[is_past] if tenses else f"raised {snippet(alert.kind, redact, 40)}"
    return f"{client_named(alert.client).title} {headline}"


def text_of(alert: Alert, redact: Redact, *, is_past: bool = False) -> str:
    """In the past tense, it has no forecast."""
    details = alert.details
    if alert.kind not in _HEADLINES:
        return "A newer ctxwatch raised this alert: upgrade to read it."
    if alert.kind == "loop":
        call = snippet(f"{details['tool']} {details['label']}".strip(), redact, 100)
        rule, count = details.get("rule", ""), details["count"]
        is_one_call = wording_of(rule).badge == REPEATS
        summary = f"{count} calls" if is_one_call else loop_summary(rule, count)
        spent = f"{summary}, {short_count(details['tokens'])} tokens spent."
        return f"{call}: {spent}" if call else spent[0].upper() + spent[1:]
    if alert.kind == "cache":
        return _cache_text(details["clock"], alert.at, is_past)
    left = details["limit"] - details["used"]
    goal = "compaction" if details["compacts_at"] else "the window is full"
    # This includes pending tokens, so it is above the gauge's measured figure.
    text = f"About {short_count(details['used'])} tokens {'were ' if is_past else ''}in use"
    if left > 0 and is_past:
        limit = "compaction" if details["compacts_at"] else "a full window"
        text += f", {short_count(left)} short of {limit}"
    elif left > 0:
        text += f", {short_count(left)} left until {goal}"
        if countdown := details["requests_left"]:
            text += f" ({request_range(*countdown)})"
    else:
        text += f", past the limit of {short_count(details['limit'])}"
    return text + (". The limit is a guess." if details["limit_is_guess"] else ".")


def _cache_text(clock: CacheClock, at: int, is_past: bool) -> str:
    left = time_left(time_of(clock["expires_at"]) - at)
    if is_past:
        return f"{short_count(clock['tokens'])} cached tokens had {left} left."
    text = f"{short_count(clock['tokens'])} cached tokens go cold in {left}."
    cold, warm = clock["cold_cost_usd"], clock["warm_cost_usd"]
    if cold is None or warm is None:
        return text
    return f"{text} The next prompt then costs about {money(cold)} instead of {money(warm)}."


def idempotency_key(alert: Alert) -> str:
    """The same on every attempt, in every process, and after a rebuild of the store."""
    place = f"{alert.run_id}\n{alert.kind}\n{alert.episode}"
    return blake2b(place.encode(), digest_size=16).hexdigest()


def webhook_body(alert: Alert, redact: Redact) -> Json:
    """ContextPulse's body, so that receivers written for that tool keep working."""
    details = alert.details
    if alert.kind == "loop":
        kind = "loop_detected"
        fields = {"toolName": redact(details["tool"]), "count": details["count"]}
    elif alert.kind == "cache":
        kind = "cache_expiring"
        fields = {"tokensUsed": details["used"], "expiresAt": details["clock"]["expires_at"]}
    elif alert.kind not in _HEADLINES:
        kind, fields = alert.kind, {}
    else:
        used, limit = details["used"], details["limit"]
        kind = f"budget_{alert.kind}"
        fields = {"tokensUsed": used, "tokenLimit": limit, "percentUsed": 100 * used / limit}
    return {
        "source": "contextpulse",
        "type": kind,
        "runId": alert.run_id,
        "sessionId": alert.session_id,
        **({"runTitle": redact(alert.run_title)} if alert.run_title else {}),
        **fields,
        "firedAt": iso_time(alert.at),
    }

"""The configured destinations, and how an alert is sent to each kind."""

import json
import math
import re
from collections.abc import Mapping
from hashlib import blake2b
from typing import TYPE_CHECKING

from ctxwatch.alerts import desktop
from ctxwatch.alerts.messages import idempotency_key, text_of, title_of, webhook_body
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, now
from ctxwatch.core.extras import needs_extra
from ctxwatch.core.origin import own_origin
from ctxwatch.core.settings import Settings
from ctxwatch.redact import Redactor
from ctxwatch.store.alerts import Alert
from ctxwatch.store.outbox import LONGEST_PAUSE_S, Destination

if TYPE_CHECKING:
    from apprise import Apprise

TIMEOUT_S = 5
WEBHOOK, DESKTOP, APPRISE = "webhook", "desktop", "apprise"


class RetryAfterError(CtxwatchError):
    """The destination refused an alert, and said how long to leave it alone."""

    def __init__(self, reason: str, wait_s: int) -> None:
        super().__init__(f"{reason}, with Retry-After: pausing for {wait_s:,} s")
        self.wait_s = wait_s


def destinations_of(settings: Settings) -> list[Destination]:
    def single(channel: str, address: str) -> Destination:
        """Only a team keys it by address. Elsewhere, a corrected address inherits the backlog."""
        return Destination(channel, target_of(address) if settings.database_url else "")

    found = [single(WEBHOOK, settings.webhook_url)] if settings.webhook_url else []
    if settings.desktop_notifications and desktop.is_available():
        found.append(single(DESKTOP, "@".join(own_origin(settings))))
    return found + [
        Destination(APPRISE, target_of(url)) for url in dict.fromkeys(settings.notify_urls)
    ]


def send(alert: Alert, destination: Destination, settings: Settings) -> None:
    """Raises CtxwatchError on failure. Its message omits the address, which may be a secret."""
    redact = Redactor(settings.redact_patterns)
    if not settings.alert_titles:  # a title is the user's own words
        alert = alert._replace(run_title=None)
    if destination.channel == DESKTOP:
        own = alert._replace(user=None)  # a desktop shows only its own user's alerts
        desktop.notify(title_of(own, redact), text_of(alert, redact), TIMEOUT_S)
    elif destination not in destinations_of(settings):
        raise CtxwatchError("its address is not in the settings of the process that took it")
    elif destination.channel == WEBHOOK:
        _post(json.dumps(webhook_body(alert, redact)).encode(), idempotency_key(alert), settings)
    else:
        url = next(url for url in settings.notify_urls if target_of(url) == destination.target)
        _notify(url, title_of(alert, redact), text_of(alert, redact))


def send_test_alert(settings: Settings) -> list[tuple[Destination, str | None]]:
    """Send a made-up warning to every destination at once. Each comes back with its error."""
    details: Json = {"used": 120_000, "limit": 167_000, "compacts_at": 167_000}
    details |= {"limit_is_guess": False, "requests_left": None}
    run = "ctxwatch-test"
    alert = Alert(0, run, run, "test alert", "claude-code", "warning", str(now()), now(), details)
    outcomes: list[tuple[Destination, str | None]] = []
    for destination in destinations_of(settings):
        try:
            send(alert, destination, settings)
        except CtxwatchError as error:
            outcomes.append((destination, str(error)))
        else:
            outcomes.append((destination, None))
    return outcomes


def target_of(url: str) -> str:
    """Stands for an address, which may be a secret."""
    return blake2b(url.encode(), digest_size=6).hexdigest()


def _post(body: bytes, key: str, settings: Settings) -> None:
    import hmac

    import httpx2

    headers = {"Content-Type": "application/json", "User-Agent": "ctxwatch", "Idempotency-Key": key}
    if settings.webhook_secret:
        signature = hmac.new(settings.webhook_secret.encode(), body, "sha256").hexdigest()
        headers["X-Ctxwatch-Signature"] = f"sha256={signature}"
    url = settings.webhook_url or ""
    try:
        # Streamed, so that a slow response body, which is never read, cannot delay delivery.
        with httpx2.stream("POST", url, content=body, headers=headers, timeout=TIMEOUT_S) as answer:
            status, answer_headers = answer.status_code, answer.headers
    except httpx2.TimeoutException as error:
        raise CtxwatchError(f"no answer within {TIMEOUT_S} s") from error
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        raise CtxwatchError(f"cannot connect ({type(error).__name__})") from error
    if not 200 <= status < 300:
        reason, wait_s = f"answered HTTP {status}", _retry_after_s(answer_headers)
        raise RetryAfterError(reason, wait_s) if wait_s else CtxwatchError(reason)


def _retry_after_s(headers: Mapping[str, str]) -> int:
    """0 if the header is missing, malformed or in the past."""
    value = headers.get("retry-after", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        wait_s = float(value)
    else:  # a date, which goes by the receiver's clock
        wait_s = _timestamp(value) - (_timestamp(headers.get("date", "")) or now() / 1000)
    return math.ceil(max(0, min(wait_s, LONGEST_PAUSE_S)))


def _timestamp(http_date: str) -> float:
    from datetime import UTC
    from email.utils import parsedate_to_datetime

    try:
        moment = parsedate_to_datetime(http_date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return 0


def apprise_for(url: str) -> "Apprise":
    try:
        import apprise
    except ImportError as error:
        raise CtxwatchError(needs_extra("Apprise", "notify")) from error
    service = apprise.Apprise()
    if not service.add(url):
        raise CtxwatchError("Apprise does not understand the address")
    return service


def _notify(url: str, title: str, text: str) -> None:
    if not apprise_for(url).notify(text, title, body_format="text"):
        raise CtxwatchError("the service did not take it")

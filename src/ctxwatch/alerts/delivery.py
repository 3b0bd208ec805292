"""Takes alerts out of the outbox: to their destinations, or to the queue of a team's workers."""

import logging

from ctxwatch.alerts.causes import FRESH_MS
from ctxwatch.alerts.destinations import DESKTOP, destinations_of, send
from ctxwatch.alerts.messages import text_of, title_of
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.core.settings import Settings
from ctxwatch.redact import Redactor
from ctxwatch.store import outbox
from ctxwatch.store.database import Database
from ctxwatch.store.identity import identity_of
from ctxwatch.store.outbox import COURIER, Delivery, Destination

FIRST_RETRY_MS = 1_000
LONGEST_RETRY_MS = 300_000
# If the process dies while sending, another one tries again after this.
_CLAIM_MS = 30_000
# An alert stays in the outbox while it is queued, and is queued anew if Redis has lost it by then.
_QUEUE_CHECK_MS = 5_000
_BATCH = 100


def deliver_all_due(db: Database, settings: Settings) -> None:
    for destination in destinations_of(settings):
        deliver_due(db, destination, settings)


def deliver_due(db: Database, destination: Destination, settings: Settings) -> None:
    """Send what is due, oldest first, until none is left or one fails."""
    while batch := outbox.due(db, destination, now(), _BATCH):
        outage = None
        if settings.redis_url and destination.channel != DESKTOP:
            try:
                batch = _left_by_queue(db, batch, settings.redis_url)
            except CtxwatchError as error:
                outage = error
        for delivery in batch:
            if outage and not delivery.attempts:
                _log(delivery, outage, settings)
            if attempt(db, delivery, settings, COURIER):
                return


def attempt(db: Database, delivery: Delivery, settings: Settings, holder: str) -> str | None:
    """Send one, unless another process is doing so. Returns why it failed."""
    if not outbox.claim(db, delivery, holder, now(), now() + _CLAIM_MS):
        return None
    is_fleeting = delivery.destination.channel == DESKTOP  # of no use later
    try:
        if not is_fleeting or delivery.alert.at > now() - FRESH_MS:
            send(delivery.alert, delivery.destination, settings)
    except CtxwatchError as error:
        if not is_fleeting:
            wait = min(FIRST_RETRY_MS << min(delivery.attempts, 20), LONGEST_RETRY_MS)
            outbox.release(db, delivery, now() + wait, str(error))
            return str(error)
    outbox.remove(db, delivery)
    return None


def _left_by_queue(db: Database, batch: list[Delivery], redis_url: str) -> list[Delivery]:
    """Queue them. Returns those that the workers have given up on."""
    from ctxwatch.alerts.queue import offer

    given_up = offer(redis_url, identity_of(db), batch)
    for delivery in batch:
        if delivery not in given_up:
            outbox.postpone(db, delivery, now() + _QUEUE_CHECK_MS)
    return given_up


def _log(delivery: Delivery, outage: CtxwatchError, settings: Settings) -> None:
    redact, alert = Redactor(settings.redact_patterns), delivery.alert
    logging.getLogger("ctxwatch").warning(
        "%s. Delivering directly: %s. %s", outage, title_of(alert, redact), text_of(alert, redact)
    )

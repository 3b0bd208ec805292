"""Empties the outbox: sends each alert to its destination, or queues it for a team's workers."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import closing, suppress

from ctxwatch.alerts.causes import FRESH_MS
from ctxwatch.alerts.destinations import (
    APPRISE,
    DESKTOP,
    WEBHOOK,
    RetryAfterError,
    destinations_of,
    send,
)
from ctxwatch.alerts.messages import text_of, title_of
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.core.settings import Settings
from ctxwatch.redact import Redactor
from ctxwatch.store import outbox
from ctxwatch.store.database import Database, identity_of
from ctxwatch.store.opening import Place
from ctxwatch.store.outbox import SENDER, Delivery, Destination

_POLL_S = 1.0
_RENEW_AFTER_POLLS = 3_600
FIRST_RETRY_MS = 1_000
LONGEST_RETRY_MS = 300_000
# If the process dies while sending, another one tries again after this.
_CLAIM_MS = 30_000
# A queued alert stays in the outbox. After this long it is queued again, if Redis has lost it.
_QUEUE_CHECK_MS = 5_000
_BATCH = 100


class AlertSender:
    """Sends alerts in the background, with a thread per channel so that none blocks another.

    With `subscribes`, it also sends the alerts of everyone who records in a team's store.
    """

    def __init__(
        self, place: Place, settings: Callable[[], Settings], *, subscribes: bool = False
    ) -> None:
        self._place = place
        self._settings = settings
        self._subscribes = subscribes and bool(place.url)
        self._stopping = threading.Event()
        self._news = {channel: threading.Event() for channel in (WEBHOOK, DESKTOP, APPRISE)}
        self._first_wake = threading.Lock()  # taken once, and never released

    @property
    def has_woken(self) -> bool:
        return self._first_wake.locked()

    def stand_by(self) -> None:
        """Have this process's recorders wake it. Until then it has no thread and no connection."""
        _senders[self] = os.getpid(), self._place

    def start(self) -> None:
        self.stand_by()
        self.wake()

    def wake(self) -> None:
        """Look at the outbox now, and from then on at every poll."""
        is_first = self._first_wake.acquire(blocking=False)
        for channel, news in self._news.items():
            news.set()
            if is_first and threading.main_thread().is_alive():  # none can start during the exit
                # Daemon threads: an interrupted delivery is still in the outbox.
                threading.Thread(target=self._run, args=[channel], daemon=True).start()

    def stop(self) -> None:
        _senders.pop(self, None)
        self._stopping.set()

    def send_rest(self) -> None:
        """One last try after `stop`. What fails stays in the outbox."""
        with suppress(CtxwatchError), closing(self._place.open()) as db:
            deliver_all_due(db, self._settings())

    def _run(self, channel: str) -> None:
        idle_settings = None
        while not self._stopping.is_set():
            if (settings := self._settings()) != idle_settings:
                destinations = [d for d in destinations_of(settings) if d.channel == channel]
                idle_settings = None if destinations else settings
                if destinations:
                    with suppress(CtxwatchError):  # the watcher reports store errors
                        self._serve(destinations, settings, self._news[channel])
            self._stopping.wait(_POLL_S)

    def _serve(
        self, destinations: list[Destination], settings: Settings, news: threading.Event
    ) -> None:
        with closing(self._place.open()) as db:
            for destination in destinations:
                if self._subscribes and destination.channel != DESKTOP:
                    outbox.subscribe(db, destination, now())
            for _ in range(_RENEW_AFTER_POLLS):
                news.clear()
                for destination in destinations:
                    deliver_due(db, destination, settings)
                news.wait(_POLL_S)
                if self._stopping.is_set() or self._settings() != settings:
                    return


# With the process that each belongs to, since a fork inherits them without their threads.
_senders: dict[AlertSender, tuple[int, Place]] = {}


def wake_senders(place: Place) -> None:
    """Tell this process's senders that a store has new alerts. Other processes poll."""
    for sender, owner in _senders.copy().items():
        if owner == (os.getpid(), place):
            sender.wake()


def deliver_all_due(db: Database, settings: Settings) -> None:
    for destination in destinations_of(settings):
        deliver_due(db, destination, settings)


def deliver_due(db: Database, destination: Destination, settings: Settings) -> None:
    """Send what is due, oldest first, until none is left or one fails."""
    while batch := outbox.due(db, destination, now(), _BATCH):
        outage = None
        if settings.redis_url and destination.channel != DESKTOP:
            try:
                batch = _enqueue(db, batch, settings.redis_url)
            except CtxwatchError as error:
                outage = error
        for delivery in batch:
            if outage and not delivery.attempts:
                _log(delivery, outage, settings)
            if attempt(db, delivery, settings, SENDER):
                return


def attempt(db: Database, delivery: Delivery, settings: Settings, holder: str) -> str | None:
    """Send one, unless it is being sent or its destination is paused. Returns why it failed."""
    if not outbox.claim(db, delivery, holder, now(), now() + _CLAIM_MS):
        return None
    is_desktop = delivery.destination.channel == DESKTOP  # never retried: a late one is of no use
    try:
        if not is_desktop or delivery.alert.at > now() - FRESH_MS:
            send(delivery.alert, delivery.destination, settings)
    except CtxwatchError as error:
        if not is_desktop:
            wait = min(FIRST_RETRY_MS << min(delivery.attempts, 20), LONGEST_RETRY_MS)
            if isinstance(error, RetryAfterError):
                outbox.pause(db, delivery, now() + wait, str(error), now() + error.wait_s * 1000)
            else:
                outbox.release(db, delivery, now() + wait, str(error))
            return str(error)
    outbox.remove(db, delivery)
    return None


def _enqueue(db: Database, batch: list[Delivery], redis_url: str) -> list[Delivery]:
    """Queue the batch. Returns the deliveries that the workers have given up on."""
    from ctxwatch.alerts.queue import offer

    given_up = offer(redis_url, identity_of(db), batch)
    for delivery in batch:
        if delivery not in given_up:
            outbox.postpone(db, delivery, now() + _QUEUE_CHECK_MS)
    return given_up


def _log(delivery: Delivery, outage: CtxwatchError, settings: Settings) -> None:
    redact, alert = Redactor(settings.redact_patterns), delivery.alert
    logging.getLogger("ctxwatch").warning(
        "%s. Delivering directly: %s. %s",
        outage,
        title_of(alert._replace(run_title=None), redact),
        text_of(alert, redact),
    )

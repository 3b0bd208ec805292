"""Empties the outbox, beside the watcher and never in its way."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress

from ctxwatch.alerts.causes import FRESH_MS
from ctxwatch.alerts.destinations import APPRISE, DESKTOP, WEBHOOK, destinations_of, send
from ctxwatch.errors import CtxwatchError
from ctxwatch.events import now
from ctxwatch.settings import Settings
from ctxwatch.store import alerts
from ctxwatch.store.alerts import Alert, Destination
from ctxwatch.store.database import Database

FIRST_RETRY_MS = 1_000
LONGEST_RETRY_MS = 300_000
# If the process dies while sending, another one tries again after this.
_CLAIM_MS = 30_000
_LOOK_EVERY_S = 1.0


def deliver_due(db: Database, destination: Destination, settings: Settings) -> None:
    """Send what is due, oldest first, until none is left or one fails."""
    while delivery := alerts.claim(db, destination, now(), now() + _CLAIM_MS):
        is_fleeting = destination.channel == DESKTOP  # of no use later
        try:
            if not is_fleeting or delivery.alert.at > now() - FRESH_MS:
                send(delivery.alert, destination, settings)
        except CtxwatchError as error:
            if not is_fleeting:
                wait = FIRST_RETRY_MS << min(delivery.attempts - 1, 20)
                alerts.postpone(db, delivery, now() + min(wait, LONGEST_RETRY_MS), str(error))
                return
        alerts.remove(db, delivery)


def send_test_alert(settings: Settings) -> list[tuple[Destination, str | None]]:
    """Send a made-up warning to every destination at once. Each comes back with its error."""
    details = {"used": 120_000, "limit": 167_000, "compacts_at": 167_000}
    details_of_test = {**details, "limit_is_guess": False, "requests_left": None}
    run = "ctxwatch-test"
    alert = Alert(
        0, run, run, "test alert", "claude-code", "warning", str(now()), now(), details_of_test
    )
    outcomes: list[tuple[Destination, str | None]] = []
    for destination in destinations_of(settings):
        try:
            send(alert, destination, settings)
        except CtxwatchError as error:
            outcomes.append((destination, str(error)))
        else:
            outcomes.append((destination, None))
    return outcomes


class Courier:
    """A thread for each channel, so that a slow webhook holds up nothing else."""

    def __init__(self, store_path: str, settings: Callable[[], Settings]) -> None:
        self._store_path = store_path
        self._settings = settings
        self._stopping = threading.Event()

    def start(self) -> None:
        for channel in (WEBHOOK, DESKTOP, APPRISE):
            # Daemons: what a stop interrupts is still in the outbox.
            threading.Thread(target=self._run, args=[channel], daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self, channel: str) -> None:
        settings, destinations = None, []
        with closing(Database(self._store_path)) as db:
            while not self._stopping.is_set():
                if settings != (settings := self._settings()):
                    destinations = [d for d in destinations_of(settings) if d.channel == channel]
                for destination in destinations:
                    with suppress(CtxwatchError):  # a failing store is the watcher's to report
                        deliver_due(db, destination, settings)
                self._stopping.wait(_LOOK_EVERY_S)

"""Empties the outbox, beside the watcher and never in its way."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress

from ctxwatch.alerts.delivery import deliver_due
from ctxwatch.alerts.destinations import APPRISE, DESKTOP, WEBHOOK, destinations_of
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.core.settings import Settings
from ctxwatch.store import outbox
from ctxwatch.store.opening import Place
from ctxwatch.store.outbox import Destination

_LOOK_EVERY_S = 1.0
_RENEW_AFTER_LOOKS = 3_600


class Courier:
    """A thread for each channel, so that a slow webhook holds up nothing else.

    One that `subscribes` gets the alerts of all who record in a team's store.
    """

    def __init__(
        self, place: Place, settings: Callable[[], Settings], *, subscribes: bool = False
    ) -> None:
        self._place = place
        self._settings = settings
        self._subscribes = subscribes and bool(place.url)
        self._stopping = threading.Event()

    def start(self) -> None:
        for channel in (WEBHOOK, DESKTOP, APPRISE):
            # Daemons: what a stop interrupts is still in the outbox.
            threading.Thread(target=self._run, args=[channel], daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self, channel: str) -> None:
        idle_settings = None
        while not self._stopping.is_set():
            if (settings := self._settings()) != idle_settings:
                destinations = [d for d in destinations_of(settings) if d.channel == channel]
                idle_settings = None if destinations else settings
                if destinations:
                    with suppress(CtxwatchError):  # a failing store is the watcher's to report
                        self._serve(destinations, settings)
            self._stopping.wait(_LOOK_EVERY_S)

    def _serve(self, destinations: list[Destination], settings: Settings) -> None:
        with closing(self._place.open()) as db:
            for destination in destinations:
                if self._subscribes and destination.channel != DESKTOP:
                    outbox.subscribe(db, destination, now())
            for _ in range(_RENEW_AFTER_LOOKS):
                for destination in destinations:
                    deliver_due(db, destination, settings)
                if self._stopping.wait(_LOOK_EVERY_S) or self._settings() != settings:
                    return

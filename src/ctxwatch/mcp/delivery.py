"""Sends the alerts of runs that an agent reports, also when no watcher is running."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ctxwatch.alerts.sender import AlertSender
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.store.opening import place_of

_LAST_TRY_S = 1.0


@contextmanager
def delivering_alerts(settings: SettingsWatch, has_written: threading.Event) -> Iterator[None]:
    """From the first write on, so that a server that is never used never opens the store."""
    sender = AlertSender(place_of(settings.current()), settings.current)
    sender.stand_by()

    def wake_after_first_write() -> None:
        has_written.wait()
        sender.wake()  # an earlier process may have left alerts in the outbox

    threading.Thread(target=wake_after_first_write, daemon=True).start()
    try:
        yield
    finally:
        sender.stop()
        if has_written.is_set() or sender.has_woken:
            last = threading.Thread(target=sender.send_rest, daemon=True)
            last.start()
            last.join(_LAST_TRY_S)

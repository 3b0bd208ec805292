"""Sends the alerts of runs that an agent reports, also when no watcher is running."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ctxwatch.alerts.sender import AlertSender, deliver_all_due
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store.opening import place_of

_LAST_TRY_S = 1.0


@contextmanager
def delivering_alerts(settings: SettingsWatch, has_written: threading.Event) -> Iterator[None]:
    """From the first write on, so that a server that is never used never opens the store."""
    courier = AlertSender(place_of(settings.current()), settings.current)

    def start() -> None:
        has_written.wait()
        courier.start()

    def try_once_more() -> None:
        with suppress(CtxwatchError), Workspace(settings.current()) as workspace:
            deliver_all_due(workspace.db, workspace.settings)

    threading.Thread(target=start, daemon=True).start()
    try:
        yield
    finally:
        courier.stop()
        if has_written.is_set():  # what a slow destination has not taken stays in the outbox
            last = threading.Thread(target=try_once_more, daemon=True)
            last.start()
            last.join(_LAST_TRY_S)

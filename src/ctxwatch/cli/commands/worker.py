import signal
import threading
from typing import Literal

from ctxwatch.alerts.destinations import DESKTOP, destinations_of
from ctxwatch.alerts.queue import check_reachable, name_of
from ctxwatch.alerts.sender import AlertSender
from ctxwatch.alerts.worker import work
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.core.settings.contextpulse import adopt_environment
from ctxwatch.core.wording import one_line, plural, utc_minute
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.alerts import failed_deliveries
from ctxwatch.store.opening import place_of


def worker(
    *, failed: bool = False, compat: Literal["contextpulse"] | None = None, as_json: AsJson = False
) -> None:
    """Deliver the alerts in the queue at `redis_url`, until stopped. Run as many as you like.

    Parameters
    ----------
    failed
        Instead, list the alerts whose delivery has failed so far. They are still being retried.
    compat
        Also read ContextPulse's variables, such as REDIS_URL and ALERT_WEBHOOK_URL.
    """
    if compat:
        adopt_environment()
    if failed:
        _list_failures(as_json)
        return
    watch, stopping = SettingsWatch(), threading.Event()
    settings = watch.current()
    if not settings.redis_url:
        raise CtxwatchError("a worker needs a queue: set CTXWATCH_REDIS_URL")
    if all(each.channel == DESKTOP for each in destinations_of(settings)):
        raise CtxwatchError("a worker needs a destination: set webhook_url or notify_urls")
    check_reachable(settings.redis_url)
    with Workspace(settings) as workspace:
        store = workspace.db.name
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: stopping.set())
    # It queues the alerts of recorders that cannot, and delivers while Redis is away.
    AlertSender(place_of(settings), watch.current, subscribes=True).start()
    print(
        one_line(f"Delivering the alerts of {store} from {name_of(settings.redis_url)}"), flush=True
    )
    work(settings.redis_url, place_of(settings), watch.current, stopping, output.remark)


def _list_failures(as_json: bool) -> None:
    with Workspace() as workspace:
        failures = failed_deliveries(workspace)
    if as_json:
        output.print_json(failures)
    elif not failures:
        print("No delivery is failing.")
    else:
        for each in failures:
            when, tries = utc_minute(each["at"]), plural(each["attempts"], "attempt")
            print(one_line(f"{when} {each['title']}. {each['channel']}, {tries}: {each['error']}"))

"""Delivers the alerts in the queue. The outbox says whether each is still to be sent."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from ctxwatch.alerts.queue import QUEUE, client_of
from ctxwatch.alerts.sender import attempt
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.core.settings import Settings
from ctxwatch.store import outbox
from ctxwatch.store.database import identity_of
from ctxwatch.store.opening import Place
from ctxwatch.store.outbox import WORKER, Destination

# The job of a worker that was killed goes to another within about ten seconds.
_OPTIONS = {
    "concurrency": 5,
    "lockDuration": 6_000,
    "stalledInterval": 2_000,
    "maxStalledCount": 10,
    "runRetryDelay": 1_000,
}
_LONGEST_ANSWER_S = 20  # BullMQ waits up to 10 s for a job
_FINISH_S = 8
_CHECK_S = 0.2
_RESTART_S = 1


def work(
    url: str,
    place: Place,
    settings: Callable[[], Settings],
    stopping: threading.Event,
    on_failure: Callable[[str], None],
) -> None:
    """Deliver queued alerts until `stopping` is set, then finish those in progress."""

    async def process(job: Any, _token: str) -> None:
        try:
            await asyncio.to_thread(_deliver, place, settings(), job.data)
        except CtxwatchError as error:
            on_failure(f"Attempt {job.attemptsMade + 1} of job {job.id} failed: {error}")
            raise

    async def run_worker() -> None:
        from bullmq import Worker
        from redis.exceptions import RedisError

        connection = client_of(url, _LONGEST_ANSWER_S)
        worker = Worker(QUEUE, process, {**_OPTIONS, "connection": connection, "autorun": False})
        running = asyncio.create_task(worker.run())
        while not stopping.is_set() and not running.done():
            await asyncio.wait([running], timeout=_CHECK_S)
        # BullMQ's graceful close hangs while Redis is down, and cannot be cancelled.
        await worker.pause(do_not_wait_active=True)
        deadline = time.monotonic() + _FINISH_S
        while worker.jobs and time.monotonic() < deadline:
            await asyncio.sleep(_CHECK_S)
        await worker.close(force=True)
        running.cancel()
        with suppress(asyncio.CancelledError, RedisError, OSError):
            await running

    while not stopping.is_set():  # BullMQ's worker exits if Redis is down at its start
        asyncio.run(run_worker())
        # Not `stopping.wait`: a signal handler that sets the event would deadlock on its lock.
        time.sleep(0 if stopping.is_set() else _RESTART_S)


def _deliver(place: Place, settings: Settings, job: Json) -> None:
    with closing(place.open()) as db:
        if job.get("store") != identity_of(db):
            raise CtxwatchError(f"it is from another store than this worker's, {db.name}")
        delivery = outbox.find(db, job["alert"], Destination(job["channel"], job["target"]))
        # While its destination is paused, the job just ends. A sender queues it again when due.
        if delivery and (error := attempt(db, delivery, settings, WORKER)):
            raise CtxwatchError(f"the {delivery.destination.channel}: {error}")

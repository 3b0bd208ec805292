"""The BullMQ queue through which alerts reach a team's workers."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ctxwatch.alerts.messages import idempotency_key
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.extras import needs_extra
from ctxwatch.store.outbox import Delivery

if TYPE_CHECKING:
    from redis.asyncio import Redis

QUEUE = "ctxwatch-alerts"
_ANSWER_S = 2
_JOB_OPTIONS = {
    "attempts": 5,
    "backoff": {"type": "exponential", "delay": 1_000},
    "removeOnComplete": True,
    "removeOnFail": 1_000,
}
_MALFORMED = (
    "the Redis URL is malformed: its form is redis://:PASSWORD@HOST:PORT/NUMBER, with any"
    " % @ / ? # in the password written as %25 %40 %2F %3F %23"
)


def offer(url: str, store: str, deliveries: Sequence[Delivery]) -> list[Delivery]:
    """Enqueue the deliveries, idempotently. Returns those whose attempts have all failed."""
    return asyncio.run(_offer(url, store, deliveries))


def check_reachable(url: str) -> None:
    async def ping() -> None:
        async with _connected(url) as redis:
            await redis.ping()

    asyncio.run(ping())


def name_of(url: str) -> str:
    """The URL without its password. A malformed one is never quoted, as it may hold one."""
    try:
        parts = urlsplit(url.strip())
        is_tcp = parts.scheme in ("redis", "rediss") and re.fullmatch(r"/?\d*", parts.path)
        if (is_tcp or parts.scheme == "unix") and "@" not in parts.query + parts.fragment:
            port = f":{parts.port}" if parts.port else ""
            return f"{parts.scheme}://{parts.hostname or ''}{port}{parts.path}"
    except ValueError:
        pass
    raise CtxwatchError(_MALFORMED)


def client_of(url: str, timeout_s: float) -> "Redis":
    """A Redis client with timeouts. BullMQ's default client would retry for minutes."""
    if not find_spec("bullmq"):
        raise CtxwatchError(needs_extra("redis_url", "team"))
    from redis.asyncio import Redis

    name_of(url)
    try:
        client: Redis = Redis.from_url(
            url.strip(),
            decode_responses=True,
            socket_connect_timeout=_ANSWER_S,
            socket_timeout=timeout_s,
        )
    except ValueError:
        raise CtxwatchError(_MALFORMED) from None
    return client


@asynccontextmanager
async def _connected(url: str) -> AsyncIterator["Redis"]:
    client = client_of(url, _ANSWER_S)
    from redis.exceptions import RedisError

    try:
        yield client
    except (RedisError, OSError, TypeError) as error:  # TypeError: an unknown URL parameter
        raise CtxwatchError(f"cannot reach {name_of(url)}: {str(error).rstrip('.')}") from None
    finally:
        await client.aclose()


async def _offer(url: str, store: str, deliveries: Sequence[Delivery]) -> list[Delivery]:
    async with _connected(url) as redis:
        from bullmq import Queue

        queue, given_up = Queue(QUEUE, {"connection": redis}), []
        for delivery in deliveries:
            alert, destination = delivery.alert, delivery.destination
            job_id = "-".join([idempotency_key(alert), *destination])
            data = {"store": store, "alert": alert.key, **destination._asdict()}
            await queue.add(alert.kind, data, {**_JOB_OPTIONS, "jobId": job_id})
            if await queue.getJobState(job_id) == "failed":
                given_up.append(delivery)
        return given_up

"""What all taps share: marking an object as watched, and handing its calls to the Watcher."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.sdk.background import at_exit, complain, harmless, reader
from ctxwatch.sdk.watcher import Exchange, Watcher

WATCHER = "_ctxwatch_watcher"  # the attribute of whatever is watched
IS_COPY = "_ctxwatch_is_copy"  # and of what has that only from its original

_unfinished: "weakref.WeakSet[Call]" = weakref.WeakSet()
# Filled during a recorded call, and then emptied, also for any task that has inherited it.
_outer_call: ContextVar[list[bool] | None] = ContextVar("ctxwatch_outer_call", default=None)


def watcher_of(owner: object) -> Watcher | None:
    watcher: Watcher | None = getattr(owner, "__dict__", {}).get(WATCHER)
    return watcher


def watcher_for_call(owner: object) -> Watcher | None:
    """None also if the watcher is closed, or if a tap further out records this call."""
    watcher = watcher_of(owner)
    if watcher is None or watcher._is_closed:
        return None
    watcher._note_use()
    return None if _outer_call.get() else watcher


@contextmanager
def recorded_here() -> Iterator[None]:
    """Keeps the taps on the layers below from recording the same call."""
    under_way = [True]
    token = _outer_call.set(under_way)
    try:
        yield
    finally:
        under_way.clear()
        _outer_call.reset(token)


def wrap_method(owner_type: type, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` gets the original, then the call's arguments. Objects that are not watched skip it.

    It goes on the class, since a closure on the instance would keep that from being freed.
    """
    original = getattr(owner_type, name)
    if getattr(original, WATCHER, None) is wrapper:
        return

    @wraps(original)
    def method(owner: object, /, *args: Any, **kwargs: Any) -> Any:
        if watcher_of(owner):
            return wrapper(original, owner, *args, **kwargs)
        return original(owner, *args, **kwargs)

    setattr(method, WATCHER, wrapper)
    setattr(owner_type, name, method)


def say_unrecorded(what: str) -> None:
    complain(CtxwatchError(f"{what} cannot be recorded, so the gauge and the costs leave them out"))


async def wait_for_reader() -> None:
    from anyio import to_thread

    with harmless():
        await to_thread.run_sync(reader.wait)


class Call:
    """An answer that is being read, and handed over once: at its end, when dropped, or at exit.

    The exchange must not refer to the Call or to the stream that holds it.
    """

    def __init__(self, watcher: Watcher, exchange: Exchange) -> None:
        self._hand_over = weakref.finalize(self, watcher._answered, exchange)
        self._hand_over.atexit = False
        _unfinished.add(self)

    def end(self) -> None:
        if self._hand_over():
            reader.wait()

    async def end_async(self) -> None:
        if self._hand_over():
            await wait_for_reader()


def failure(exchange: Exchange, error: Exception) -> Exchange:
    """The error's words tell whether the request was too long."""
    words = str(error).encode(errors="replace")
    return exchange._replace(status=500, read_body=lambda: words)


@at_exit
def _hand_over_unfinished() -> None:
    for call in list(_unfinished):
        if found := call._hand_over.detach():  # a finalizer no longer runs during the exit
            _, answered, arguments, _ = found
            answered(*arguments)

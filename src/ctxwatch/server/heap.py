"""Keeps a long-running process small where glibc would let it swell. Elsewhere it does nothing."""

import sys
from contextlib import suppress

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_LARGE_BYTES = 1 << 18


def keep_heap_small() -> None:
    """Call it before any thread starts, as each would get a heap of its own."""
    _call("mallopt", _M_ARENA_MAX, 1)
    _call("mallopt", _M_MMAP_THRESHOLD, _LARGE_BYTES)  # these go back when they are freed


def return_free_memory() -> None:
    _call("malloc_trim", 0)


def _call(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError, OSError):  # another C library
            getattr(ctypes.pythonapi, function)(*arguments)

"""Keeps a long-running process small where the C library would let it swell."""

import sys
from contextlib import suppress

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_LARGE_BYTES = 1 << 20


def keep_heap_small() -> None:
    """Call it before any thread starts.

    glibc gives each thread a heap of its own, which stays as large as the thread ever made it.
    """
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError, OSError):  # another C library
            library = ctypes.CDLL(None)
            library.mallopt(_M_ARENA_MAX, 1)
            library.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)  # these go back when they are freed

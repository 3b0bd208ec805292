"""Gives back the memory that a server no longer needs.

The command line lets the collector run only rarely, which speeds up reading. In a server, the
cycles that reports leave behind would then pile up for hours.
"""

import asyncio
import ctypes
import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from ctxwatch.reports.live.cache import ReportCache

_EVERY_S = 20
_LEAST_NEW_OBJECTS = 5_000  # so that an idle server never collects


@asynccontextmanager
async def sweeping(cache: ReportCache) -> AsyncIterator[None]:
    task = asyncio.create_task(_keep_sweeping(cache))
    try:
        yield
    finally:
        task.cancel()


async def _keep_sweeping(cache: ReportCache) -> None:
    libc: Any = ctypes.CDLL(None) if sys.platform == "linux" else None
    while True:
        await asyncio.sleep(_EVERY_S)
        new_objects, *collections = gc.get_count()
        if cache.trim() or new_objects >= _LEAST_NEW_OBJECTS or any(collections):
            gc.collect()
            if hasattr(libc, "malloc_trim"):  # glibc keeps freed memory until told to release it
                libc.malloc_trim(0)

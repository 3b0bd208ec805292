"""`datetime` for hooks. Python 3.11 would first run a pure-Python copy, for a millisecond."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from datetime import UTC, datetime, timedelta
else:
    from _datetime import UTC, datetime, timedelta

__all__ = ["EPOCH", "MILLISECOND", "UTC", "datetime"]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)

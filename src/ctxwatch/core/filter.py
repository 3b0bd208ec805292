"""Which runs a query is about."""

from typing import NamedTuple


class Filter(NamedTuple):
    project: str | None = None  # its path, or the last part of that
    client: str | None = None
    since: int | None = None
    until: int | None = None
    user: str | None = None
    host: str | None = None

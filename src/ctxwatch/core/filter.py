"""Which runs a query is about."""

from typing import NamedTuple


class Filter(NamedTuple):
    project: str | None = None  # its path, or the last parts of that, or NO_PROJECT
    client: str | None = None
    since: int | None = None
    until: int | None = None
    user: str | None = None
    host: str | None = None
    words: str | None = None  # each in its title, branch, project or worktree; or its id's start

"""Which store the settings name, and opening it."""

import os
from importlib.util import find_spec
from typing import NamedTuple

from ctxwatch.core.extras import needs_extra
from ctxwatch.core.files import data_folder
from ctxwatch.core.settings import Settings
from ctxwatch.store.database import BUSY_TIMEOUT_S, Database, StoreError
from ctxwatch.store.salvage import salvage
from ctxwatch.store.schema import MIGRATIONS
from ctxwatch.store.sqlite import Rebuild, Sqlite


class Place(NamedTuple):
    """A file, or else a team's database."""

    path: str = ""
    url: str = ""

    @property
    def name(self) -> str:
        """Without the password."""
        if not self.url:
            return self.path
        need_team_extra()
        from ctxwatch.store.postgres_link import Link

        return Link(self.url).name

    def open(self, wait_s: float = BUSY_TIMEOUT_S) -> Database:
        """`wait_s` is for a caller that cannot wait long for another writer."""
        if not self.url:
            return Sqlite(self.path, MIGRATIONS, wait_s, Rebuild("The store", salvage))
        need_team_extra()
        from ctxwatch.store.postgres import Postgres

        return Postgres(self.url, MIGRATIONS, wait_s)


def place_of(settings: Settings) -> Place:
    if settings.database_url:
        return Place(url=settings.database_url)
    return Place(os.path.join(data_folder(), "store.db"))


def need_team_extra() -> None:
    if not find_spec("psycopg"):
        raise StoreError(needs_extra("PostgreSQL", "team"))

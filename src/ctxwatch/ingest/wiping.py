"""Wiping deleted text from the store's files: at once, or else at the next chance.

A marker file says that a wipe is owed. It is written before the rows go, so a kill leaves it.
"""

import os
from contextlib import suppress

from ctxwatch.core.files import data_folder, write_private
from ctxwatch.store.database import WIPE_WAITS_S, Database, RebuiltError, StoreError


def owe_wipe() -> None:
    write_private(_marker(), "")


def is_wipe_owed() -> bool:
    return os.path.exists(_marker())


def wipe(db: Database, *, with_index: bool = True, waits: bool = True) -> str | None:
    """Returns why it could not be done, if so."""
    from ctxwatch.store.index import index_of  # every report imports this module, and few wipe

    try:
        db.wipe_deleted(WIPE_WAITS_S if waits else 0)
        if with_index:
            index_of(db).erase()
    except RebuiltError:
        raise
    except StoreError as error:
        owe_wipe()  # again, since another process may have finished its own meanwhile
        return str(error)
    with suppress(FileNotFoundError):
        os.unlink(_marker())
    return None


def finish_owed_wipe(db: Database) -> None:
    if is_wipe_owed() and not db.is_shared:
        wipe(db, waits=False)


def _marker() -> str:
    return os.path.join(data_folder(), "state", "wipe-owed")

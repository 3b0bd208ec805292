"""Builds the text index in the background."""

import threading
from contextlib import closing

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.index.embeddings import embed_batch, has_model
from ctxwatch.ingest.index.update import BATCH_CHARS, index_batch
from ctxwatch.store import runs, texts
from ctxwatch.store.database import Database
from ctxwatch.store.index import index_of
from ctxwatch.store.opening import Place

_IDLE_S = 1
_RETRY_S = 5
_PAUSE_S = 0.05  # between batches, so that a waiting search can take the lock
# In a team, recording comes first, and a search indexes its own runs anyway.
_TEAM_IDLE_S = 10
_FLEET = 20  # changes of runs from one batch to the next
_IN_A_TEAM = (1 << 20, _PAUSE_S)  # a batch's characters, and the pause after it
_BESIDE_A_FLEET = (1 << 17, 0.3)


class Indexer:
    """Indexes whatever any process stores, in a thread. Idle, it reads two numbers a second."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.error: str | None = None

    def __enter__(self) -> "Indexer":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with closing(self._place.open()) as db:
                    self._follow(db)
            except CtxwatchError as error:  # such as a full disk, which may pass
                self.error = str(error)
                self._stopping.wait(_RETRY_S)

    def _follow(self, db: Database) -> None:
        done, change, idle_s = None, 0, _TEAM_IDLE_S if db.is_shared else _IDLE_S
        while not self._stopping.is_set():
            version = (db.version_of_data(), index_of(db).generation())
            room, pause_s = BATCH_CHARS, _PAUSE_S
            if db.is_shared and version != done:
                before, change = change, runs.last_change(db)
                room, pause_s = _BESIDE_A_FLEET if change - before > _FLEET else _IN_A_TEAM
            has_more = version != done and (
                index_batch(db, room=room)
                or (has_model() and embed_batch(db, texts.last_keys(db, None, Filter())))
            )
            done, self.error = None if has_more else version, None
            self._stopping.wait(pause_s if has_more else idle_s)

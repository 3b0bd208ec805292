"""Brings the text index up to date with the store, a batch at a time.

A batch is prepared outside the index's write lock; if another process was quicker, it is dropped.
A team's servers would all prepare the same one, so they prepare it under the lock.
"""

import threading
import time
from contextlib import closing, nullcontext
from typing import NamedTuple

from ctxwatch.core import events as ev
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.index.embeddings import embed_batch, has_model
from ctxwatch.search.own_answers import is_own_answer, is_own_call
from ctxwatch.search.terms import indexable
from ctxwatch.store import runs, texts
from ctxwatch.store.database import Database, DeniedError
from ctxwatch.store.index import Index, IndexCursor, IndexedItem, index_of, number_of
from ctxwatch.store.opening import Place

_ALL = Filter()
_BATCH_CHARS = 4 << 20
_HURRIED_BATCH_CHARS = 1 << 20
_RUNS_AT_ONCE = 200
_EMBEDDING_S = 5
_OPEN_CALLS = 20
_LONGEST_QUESTION = 2_000
_IDLE_S = 1
_REST_S = 5  # after catching up: small batches would make FTS5 write each word many times
_RETRY_S = 5
_PAUSE_S = 0.05  # between batches, so that a waiting search can take the lock
# In a team, recording comes first, and a search indexes its own runs anyway.
_TEAM_IDLE_S = 10
_FLEET = 20  # changes of runs from one batch to the next
_IN_A_TEAM = (1 << 20, _PAUSE_S)  # a batch's characters, and the pause after it
_BESIDE_A_FLEET = (1 << 17, 0.3)


class _Batch(NamedTuple):
    run: int
    before: IndexCursor
    after: IndexCursor
    entries: list[tuple[IndexedItem, str]]


def update_index(
    db: Database, run: int | None = None, where: Filter = _ALL, deadline: float | None = None
) -> bool:
    """Index a run, or else all that fit. False if the deadline, a monotonic time, came first."""
    most_chars = _BATCH_CHARS if deadline is None else _HURRIED_BATCH_CHARS
    newest = texts.last_keys(db, run, where)
    waiting = list(_unindexed(index_of(db), newest))
    while waiting:  # some runs at a time, or each batch would look through them all
        if not _index_among(db, {key: newest[key] for key in waiting[:_RUNS_AT_ONCE]}, most_chars):
            del waiting[:_RUNS_AT_ONCE]
        if waiting and deadline is not None and time.monotonic() > deadline:
            return False
    return True


def index_for_search(
    db: Database,
    run: int | None = None,
    where: Filter = _ALL,
    deadline: float | None = None,
    favoured: int | None = None,
) -> bool:
    """`update_index`, then a moment for embeddings, those of the `favoured` run first.

    False also for a read-only database role, which searches what others have indexed.
    """
    try:
        is_indexed = update_index(db, run, where, deadline)
        if has_model():
            runs = texts.last_keys(db, run, where)
            # For many runs, a watcher embeds the rest.
            end = time.monotonic() + (_EMBEDDING_S if len(runs) == 1 else _EMBEDDING_S / 10)
            in_order = [favoured, *runs] if favoured else list(runs)
            while embed_batch(db, in_order) and time.monotonic() < end:
                pass
    except DeniedError:
        return False
    return is_indexed


def _index_among(db: Database, newest: dict[int, int], room: int) -> bool:
    """Index some of what is new, the latest active runs first. True if more may be left."""
    index = index_of(db)
    generation = index.generation()
    newest = {key: newest[key] for key in _unindexed(index, newest)}
    if not newest:
        return False
    with index.writing() if db.is_shared else nullcontext():
        return _index_some(db, generation, newest, room)


def _unindexed(index: Index, newest: dict[int, int]) -> dict[int, IndexCursor]:
    """The runs that have new text, and how far each is indexed."""
    known, nothing = index.progress(newest), IndexCursor()
    progress = ((run, known.get(run, nothing)) for run in newest)
    return {run: each for run, each in progress if newest[run] > each.last_text}


def _index_some(db: Database, generation: int, newest: dict[int, int], room: int) -> bool:
    index, batches = index_of(db), []
    for key, before in _unindexed(index, newest).items():
        if room > 0:
            batches.append(_prepare(db, key, before, room))
            room -= sum(entry.chars for entry, _ in batches[-1].entries)
    with index.writing():
        known = index.progress([batch.run for batch in batches])
        is_same_index = index.generation() == generation
        sound = [
            b for b in batches if is_same_index and known.get(b.run, IndexCursor()) == b.before
        ]
        # Sorted, as FTS5 starts a new segment whenever the numbers fall.
        index.add([(batch.run, batch.after, batch.entries) for batch in sorted(sound)])
    return room <= 0 or len(sound) < len(batches)


def _prepare(db: Database, run: int, before: IndexCursor, room: int) -> _Batch:
    entries: list[tuple[IndexedItem, str]] = []
    last_text, own_calls = before.last_text, list(before.own_calls)
    for text in texts.after(db, run, last_text):
        last_text, kind, body = text.key, text.kind, text.body
        if kind == ev.TOOL_INPUTS and is_own_call(text.tool, body):
            own_calls += filter(None, [text.call_id])
            continue
        is_own = kind == ev.TOOL_RESULTS and (text.call_id in own_calls or is_own_answer(body))
        if is_own or kind in ev.PREAMBLE:  # which is the same in every run
            continue
        is_talk = kind in (ev.USER, ev.ASSISTANT) and len(body) <= _LONGEST_QUESTION
        asks = kind == ev.TOOL_INPUTS or (is_talk and ("?" in body or "？" in body))
        number = number_of(run, before.items + len(entries))
        entries.append((IndexedItem(number, text.key, kind, len(body), asks), indexable(body)))
        room -= len(body)
        if room <= 0:
            break
    after = IndexCursor(last_text, before.items + len(entries), tuple(own_calls[-_OPEN_CALLS:]))
    return _Batch(run, before, after, entries)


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
            room, pause_s = _BATCH_CHARS, _PAUSE_S
            if db.is_shared and version != done:
                before, change = change, runs.last_change(db)
                room, pause_s = _BESIDE_A_FLEET if change - before > _FLEET else _IN_A_TEAM
            has_more = version != done and (
                _index_among(db, texts.last_keys(db, None, _ALL), room)
                or (has_model() and embed_batch(db, texts.last_keys(db, None, _ALL)))
            )
            rest_s = idle_s if version == done else max(idle_s, _REST_S)
            done, self.error = None if has_more else version, None
            self._stopping.wait(pause_s if has_more else rest_s)

"""Runs, each with the checkpoint from which its gauge comes."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ctxwatch.analysis.wordless import checkpoint_without_words, run_without_words
from ctxwatch.core.errors import ForbiddenError
from ctxwatch.core.events import Json, Run, now
from ctxwatch.core.filter import Filter
from ctxwatch.core.names import Names
from ctxwatch.core.origin import Origin
from ctxwatch.core.projects import Place
from ctxwatch.store.database import Database, Row, encode
from ctxwatch.store.filters import condition_of

_SELECT = """SELECT key, id, session_id, client, started_at, parent_id, cwd, label, project, source,
    updated_at, events, text_pruned_before, changed, checkpoint, user_name, host, reading,
    title, title_rank, titled_at, branch, worktree, COALESCE(folder, project) FROM runs"""
RUNLESS_SPANS_MS = 86_400_000  # how long spans are kept that belong to no run
_EARLIER_RUNS = 10
_AT_ONCE = 32


class StoredRun(NamedTuple):
    key: int
    run: Run
    project: str | None
    source: str | None
    updated_at: int
    events: int
    text_pruned_before: int
    changed: int
    checkpoint: Json
    origin: Origin
    generation: str  # the column `reading`: new whenever the run is read from its start
    names: Names
    worktree: str | None
    folder: str | None  # its project on its own machine: see repositories.py
    is_withheld: bool = False  # the viewer gets its numbers only

    def check_readable(self) -> None:
        """For a report that is nothing without the run's words."""
        if self.is_withheld:
            raise ForbiddenError(
                f"the text of this run is withheld: it belongs to {self.origin.user},"
                " who has not opened this project's text to the team"
            )

    @property
    def place(self) -> Place:
        return Place(self.project, self.worktree)


class RunUpdate(NamedTuple):
    """What new events change of a run."""

    key: int
    events: int
    updated_at: int
    startup_load: int | None
    has_unfinished_output: bool
    checkpoint: Json


def _select(db: Database, condition: str, values: Sequence[Any]) -> list[StoredRun]:
    return [_from_row(db, row) for row in db.rows(f"{_SELECT} WHERE {condition}", values)]


def _from_row(db: Database, row: Row) -> StoredRun:
    source = None if row[9] is None else os.fsdecode(row[9])
    rest = (*row[10:14], db.decode(row[14]), Origin(*row[15:17]), row[17])
    named = (Names(*row[18:22]), *row[22:24])
    stored = StoredRun._make([row[0], Run(*row[1:8]), row[8], source, *rest, *named, False])
    return stored if db.viewer.may_read(stored.origin.user, stored.project) else _withheld(stored)


def _withheld(stored: StoredRun) -> StoredRun:
    """Also without its source, so that no report reads the transcript instead."""
    return stored._replace(
        run=run_without_words(stored.run),
        source=None,
        names=Names(),
        checkpoint=checkpoint_without_words(stored.checkpoint),
        is_withheld=True,
    )


def get(db: Database, run_id: str) -> StoredRun | None:
    return next(iter(_select(db, "id = ?", [run_id])), None)


def by_id(db: Database, run_ids: Iterable[str]) -> dict[str, StoredRun]:
    """Those of them that exist."""
    return {
        row[1]: _from_row(db, row) for row in db.rows_among(f"{_SELECT} WHERE id IN", [*run_ids])
    }


def by_key(db: Database, key: int) -> StoredRun | None:
    return next(iter(_select(db, "key = ?", [key])), None)


def of_session(db: Database, session_id: str, client: str) -> list[StoredRun]:
    return _select(db, "session_id = ? AND client = ? ORDER BY key", [session_id, client])


def names(db: Database) -> dict[int, tuple[str, str]]:
    """Each run's id and client, by its key."""
    return {
        key: (name, client) for key, name, client in db.rows("SELECT key, id, client FROM runs")
    }


def by_source(db: Database) -> dict[str, tuple[Run, str | None]]:
    """The first run of each transcript that has been read, with its project's folder."""
    rows = db.rows(
        """SELECT source, COALESCE(folder, project),
            id, session_id, client, started_at, parent_id, cwd, label
        FROM runs WHERE source IS NOT NULL AND (? OR user_name = ?) ORDER BY key DESC""",
        [db.viewer.is_admin, db.viewer.user],
    )
    return {os.fsdecode(row[0]): (Run(*row[2:]), row[1]) for row in rows}


def owner_of(db: Database, run_id: str) -> str | None:
    owner: str | None = db.value("SELECT user_name FROM runs WHERE id = ?", [run_id])
    return owner


def ids(db: Database) -> list[str]:
    return [run_id for (run_id,) in db.rows("SELECT id FROM runs ORDER BY updated_at DESC")]


def children(db: Database, run_id: str) -> list[StoredRun]:
    return _select(db, "parent_id = ? AND id <> parent_id ORDER BY started_at, id", [run_id])


def with_children(db: Database, run_ids: Sequence[str]) -> set[str]:
    query = "SELECT DISTINCT parent_id FROM runs WHERE parent_id IN"
    return {run_id for (run_id,) in db.rows_among(query, run_ids)}


def family(db: Database, root: StoredRun) -> list[StoredRun]:
    """A run and all its descendants."""
    found = {root.key: root}
    waiting = [root]
    while waiting:
        new = [child for child in children(db, waiting.pop().run.id) if child.key not in found]
        found.update((child.key, child) for child in new)
        waiting += new
    return list(found.values())


def active_since(db: Database, at: int, also_ids: Iterable[str] = ()) -> list[StoredRun]:
    found = {stored.key: stored for stored in _select(db, "updated_at >= ?", [at])}
    found.update((s.key, s) for run_id in also_ids if (s := get(db, run_id)))
    return list(found.values())


def ids_active_since(db: Database, at: int) -> set[str]:
    return {run_id for (run_id,) in db.rows("SELECT id FROM runs WHERE updated_at >= ?", [at])}


def changed_after(db: Database, change: int, limit: int) -> list[StoredRun]:
    """Without their checkpoints, which are most of their size."""
    query = _SELECT.replace("checkpoint", "'{}'") + " WHERE changed > ? ORDER BY changed LIMIT ?"
    return [_from_row(db, row) for row in db.rows(query, [change, limit])]


def count_changed_after(db: Database, change: int) -> int:
    return int(db.value("SELECT COUNT(*) FROM runs WHERE changed > ?", [change]))


def last_change(db: Database) -> int:
    return db.value("SELECT MAX(changed) FROM runs") or 0


def text_pruned_before(db: Database) -> int:
    """The latest time up to which any run's text was dropped, or 0."""
    return db.value("SELECT MAX(text_pruned_before) FROM runs") or 0


def newest(db: Database, where: Filter, limit: int | None, offset: int = 0) -> list[StoredRun]:
    condition, values = condition_of(db, where)
    order = "ORDER BY updated_at DESC, id LIMIT ? OFFSET ?"
    return _select(
        db, f"{condition} {order}", [*values, 1 << 62 if limit is None else limit, offset]
    )


def each_newest(db: Database, where: Filter) -> Iterator[StoredRun]:
    """All that `newest` gives, with only a few of their checkpoints in memory at a time."""
    condition, values = condition_of(db, where)
    rows = db.rows(f"SELECT id FROM runs WHERE {condition} ORDER BY updated_at DESC, id", values)
    for start in range(0, len(rows), _AT_ONCE):
        some = [run_id for (run_id,) in rows[start : start + _AT_ONCE]]
        yield from filter(None, map(by_id(db, some).get, some))


def without_checkpoints(db: Database, where: Filter) -> list[StoredRun]:
    """The latest active first."""
    condition, values = condition_of(db, where)
    select = _SELECT.replace("checkpoint", "'{}'")
    query = f"{select} WHERE {condition} ORDER BY updated_at DESC, id"
    return [_from_row(db, row) for row in db.rows(query, values)]


def count(db: Database, where: Filter) -> int:
    condition, values = condition_of(db, where)
    return int(db.value(f"SELECT COUNT(*) FROM runs WHERE {condition}", values))


def newest_main_run(
    db: Database, place: Place, user: str | None, not_of: str = ""
) -> StoredRun | None:
    """Of the project, if it has none in this worktree. The client `not_of` is passed over."""
    condition = "? IN (project, folder) AND user_name = COALESCE(?, user_name) AND client <> ?"
    order = "ORDER BY parent_id IS NOT NULL, COALESCE(worktree, '') <> ?, updated_at DESC LIMIT 1"
    values = [place.project, user, not_of, place.worktree or ""]
    return next(iter(_select(db, f"{condition} {order}", values)), None)


def earlier_startups(db: Database, stored: StoredRun, by_ms: int = 0) -> list[tuple[int, int]]:
    """When the project's latest runs before this one began, and with what load. Latest first."""
    if stored.run.parent_id:
        return []
    rows = db.rows(
        """SELECT started_at, startup_load FROM runs
        WHERE project = ? AND client = ? AND parent_id IS NULL AND started_at < ?
            AND startup_load IS NOT NULL
        ORDER BY started_at DESC LIMIT ?""",
        [stored.project, stored.run.client, stored.run.at - by_ms, _EARLIER_RUNS],
    )
    return [(at, load) for at, load in rows]


def begin(db: Database, run: Run, place: Place, source: str | None, origin: Origin) -> StoredRun:
    """Create a run, or empty it for its transcript to be read anew."""
    path = source and os.fsencode(source)
    db.execute(
        """INSERT INTO runs (id, session_id, client, started_at, parent_id, cwd, label, project,
            source, updated_at, user_name, host, reading, worktree, events, changed, checkpoint)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, '{}')
        ON CONFLICT (id) DO UPDATE SET session_id = excluded.session_id, client = excluded.client,
            started_at = excluded.started_at, parent_id = excluded.parent_id, cwd = excluded.cwd,
            label = excluded.label, project = excluded.project, source = excluded.source,
            user_name = excluded.user_name, host = excluded.host, reading = excluded.reading,
            worktree = excluded.worktree, events = 0, checkpoint = excluded.checkpoint,
            title = NULL, title_rank = 0, titled_at = 0, branch = NULL, folder = NULL""",
        [*run, place.project, path, run.at, *origin, os.urandom(8).hex(), place.worktree],
    )
    stored = _select(db, "id = ?", [run.id])[0]
    db.execute("DELETE FROM events WHERE run = ?", [stored.key])
    return stored


def set_names(db: Database, by_key: Mapping[int, Names]) -> None:
    query = "UPDATE runs SET title = ?, title_rank = ?, titled_at = ?, branch = ? WHERE key = ?"
    db.execute_many(query, [(*names, key) for key, names in by_key.items()])


def names_by_id(db: Database, run_ids: Sequence[str]) -> dict[str, tuple[Names, Place]]:
    """Quicker than `by_id`, which decodes checkpoints."""
    query = """SELECT id, user_name, project, worktree, title, title_rank, titled_at, branch
        FROM runs WHERE id IN"""
    return {
        row[0]: (Names(*row[4:]) if db.viewer.may_read(*row[1:3]) else Names(), Place(*row[2:4]))
        for row in db.rows_among(query, run_ids)
    }


def titles(db: Database) -> list[Row]:
    """The id, parent's id and title of each run that has one, the latest active first."""
    rows = db.rows(
        """SELECT id, parent_id, title, user_name, project FROM runs WHERE title IS NOT NULL
        ORDER BY updated_at DESC"""
    )
    return [row[:3] for row in rows if db.viewer.may_read(*row[3:])]


def hand_project_down(db: Database, parent: StoredRun) -> None:
    """To the subagents that were read before it."""
    for each in family(db, parent)[1:] if parent.project else ():
        if each.project != parent.project and each.origin.user == parent.origin.user:
            db.execute(
                """UPDATE runs SET project = ?, folder = NULLIF(?, ?), worktree = NULL,
                moved_from = (SELECT moved_from FROM runs WHERE key = ?) WHERE key = ?""",
                [parent.project, parent.folder, parent.project, parent.key, each.key],
            )
            db.mark_changed(each.key)


def save(db: Database, updates: Sequence[RunUpdate]) -> None:
    db.execute_many(
        """UPDATE runs SET events = ?, updated_at = ?, startup_load = ?,
            has_unfinished_output = ?, checkpoint = ?
        WHERE key = ?""",
        (
            (*each[1:4], int(each.has_unfinished_output), encode(each.checkpoint), each.key)
            for each in updates
        ),
    )
    db.mark_changed(*(each.key for each in updates))


def delete(db: Database, stored: StoredRun) -> None:
    db.viewer.check_change(stored.origin.user, stored.run.id)
    with db.writing(stored.run.id):
        key = [stored.key]
        db.execute("DELETE FROM outbox WHERE alert IN (SELECT key FROM alerts WHERE run = ?)", key)
        db.execute("DELETE FROM visits WHERE run = ?", key)
        for table in ("alerts", "texts", "events", "requests", "copies", "batch_ids", "charges"):
            db.execute(f"DELETE FROM {table} WHERE run = ?", key)
        release_spans(db, stored.key)
        db.execute("DELETE FROM runs WHERE key = ?", key)


def release_spans(db: Database, key: int) -> None:
    """Their checksums stay for a day, so that a forgotten conversation is known as it goes on."""
    db.execute(
        """UPDATE span_groups SET held = '{}', expires_at = ?
        WHERE id IN (SELECT grp FROM span_runs WHERE run = ?)""",
        [now() + RUNLESS_SPANS_MS, key],
    )
    db.execute("DELETE FROM span_runs WHERE run = ?", [key])

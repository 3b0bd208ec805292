"""What is kept of spans, so that a late one can be put in its place. None of it is their text.

Spans that bear on each other form a group. A span's key and a link are 63-bit digests.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ctxwatch.store import runs
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

_EXPIRED_AT_ONCE = 2_000


class GroupRow(NamedTuple):
    id: int
    revision: int  # random, and new at each change
    written: str  # what its runs were last written from
    held: str  # the items of tools that no run has yet: the only text here
    expires_at: int | None  # None while it has a run


def known(db: Database, keys: Sequence[int]) -> set[int]:
    return {key for (key,) in db.rows_among("SELECT id FROM spans WHERE id IN", keys)}


def linked(db: Database, links: Sequence[int]) -> list[tuple[int, int]]:
    """Each link that is offered, with the group that offers it."""
    rows = db.rows_among("SELECT link, grp FROM span_links WHERE link IN", links)
    return [(link, group) for link, group in rows]


def groups(db: Database, ids: Sequence[int]) -> dict[int, GroupRow]:
    query = "SELECT id, revision, written, held, expires_at FROM span_groups WHERE id IN"
    return {row[0]: GroupRow._make(row) for row in db.rows_among(query, ids)}


def group_of(db: Database, key: int) -> GroupRow | None:
    group = db.value("SELECT grp FROM spans WHERE id = ?", [key])
    return None if group is None else groups(db, [group]).get(group)


def bodies(db: Database, group: int) -> Iterator[str]:
    return (body for (body,) in db.stream("SELECT body FROM spans WHERE grp = ?", [group]))


def add(
    db: Database, spans: Iterable[tuple[int, int, str]], links: Iterable[tuple[int, int]]
) -> None:
    """Spans are given as key, group and body; links as link and group."""
    db.execute_many("INSERT INTO spans (id, grp, body) VALUES (?, ?, ?)", spans)
    db.execute_many(
        "INSERT INTO span_links (link, grp) VALUES (?, ?) ON CONFLICT DO NOTHING", links
    )


def save(db: Database, rows: Iterable[GroupRow]) -> None:
    db.execute_many(
        """INSERT INTO span_groups (id, revision, written, held, expires_at) VALUES (?, ?, ?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, written = excluded.written,
            held = excluded.held, expires_at = excluded.expires_at""",
        rows,
    )


def merge(db: Database, group: int, into: int) -> None:
    for table in ("spans", "span_runs"):
        db.execute(f"UPDATE {table} SET grp = ? WHERE grp = ?", [into, group])
    db.execute(
        """INSERT INTO span_links (link, grp) SELECT link, ? FROM span_links WHERE grp = ?
        ON CONFLICT DO NOTHING""",
        [into, group],
    )
    _delete_group(db, group)


def close(db: Database, group: int) -> None:
    """No span joins it any more. The keys of its own stay, so that a repeat is still known."""
    db.execute("UPDATE spans SET body = '' WHERE grp = ?", [group])
    _delete_group(db, group)


def expire(db: Database, at: int) -> None:
    """Delete some of the groups that have had no run for their time."""
    query = "SELECT id FROM span_groups WHERE expires_at < ? LIMIT ?"
    due = [group for (group,) in db.rows(query, [at, _EXPIRED_AT_ONCE])]
    in_use = {group for (group,) in db.rows_among("SELECT grp FROM span_runs WHERE grp IN", due)}
    db.execute_many("UPDATE span_groups SET expires_at = NULL WHERE id = ?", [*zip(in_use)])
    for table, column in (("spans", "grp"), ("span_links", "grp"), ("span_groups", "id")):
        db.execute_many(f"DELETE FROM {table} WHERE {column} = ?", [*zip(set(due) - in_use)])


def drop_held_text(db: Database) -> None:
    db.execute("UPDATE span_groups SET held = '{}' WHERE held <> '{}'")


def mark_runs(db: Database, marks: Iterable[tuple[int, str, str, str]]) -> None:
    """As made from spans. Each is a group, a conversation, a member or "", and the run's id."""
    db.execute_many(
        """INSERT INTO span_runs (run, grp, conversation, member)
        SELECT key, ?, ?, ? FROM runs WHERE id = ?
        ON CONFLICT (run) DO UPDATE SET conversation = excluded.conversation""",
        marks,
    )


def marked(db: Database, run_keys: Collection[int]) -> set[int]:
    """Those of these runs that were made from spans."""
    return {key for (key,) in db.rows_among("SELECT run FROM span_runs WHERE run IN", [*run_keys])}


def has_runs(db: Database) -> bool:
    return db.row("SELECT 1 FROM span_runs LIMIT 1") is not None


def standing_in_for(db: Database, run_id: str, user: str, is_session: bool) -> list[StoredRun]:
    """The run from spans that has this id and, for an agent's session, all that show it."""
    rows = db.rows(
        """SELECT run FROM span_runs WHERE conversation = ? AND member IN ('', ?)
        UNION SELECT run FROM span_runs JOIN runs ON key = run WHERE id = ?""",
        [run_id if is_session else None, user, run_id],
    )
    return [stored for (key,) in rows if (stored := runs.by_key(db, key))]


def _delete_group(db: Database, group: int) -> None:
    db.execute("DELETE FROM span_links WHERE grp = ?", [group])
    db.execute("DELETE FROM span_groups WHERE id = ?", [group])

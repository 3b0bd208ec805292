"""A `Filter` as SQL, and the projects that one can name."""

from typing import Any

from ctxwatch.core.filter import Filter
from ctxwatch.core.names import has_words
from ctxwatch.core.projects import NO_PROJECT, Place, ProjectNames, is_named
from ctxwatch.store.database import Database

_LEAST_ID_CHARS = 4  # a shorter word would begin some id by chance


def projects(db: Database) -> list[str]:
    rows = db.rows("SELECT DISTINCT project FROM runs WHERE project IS NOT NULL ORDER BY project")
    return [project for (project,) in rows]


def condition_of(
    db: Database, where: Filter, last: str = "updated_at", first: str = "started_at"
) -> tuple[str, list[Any]]:
    """For a query on `runs`. Its times are tested against the columns `last` and `first`."""
    condition, values = _project_condition(db, where.project) if where.project else ("1 = 1", [])
    tests = ("client = ?", f"{last} >= ?", f"{first} < ?", "user_name = ?", "host = ?")
    for test, value in zip(tests, where[1:6], strict=True):
        if value is not None:
            condition += f" AND {test}"
            values.append(value)
    if where.words:
        condition += f" AND runs.key IN ({_keys_with_words(db, where.words)})"
    return condition, values


def _project_condition(db: Database, project: str) -> tuple[str, list[Any]]:
    named = [each for each in projects(db) if is_named(each, project)]
    if db.is_shared:  # a member may have it in another folder
        folders = db.rows("SELECT DISTINCT folder, project FROM runs WHERE folder <> project")
        named += (name for folder, name in folders if is_named(folder, project))
    condition = f"project IN ({', '.join('?' * len(named)) or 'NULL'})"
    return f"({condition} OR project IS NULL)" if project == NO_PROJECT else condition, list(named)


def _keys_with_words(db: Database, words: str) -> str:
    """As a list for SQL. It is done here because SQLite folds the case of ASCII letters only."""
    places = ProjectNames(projects(db))
    rows = db.rows("SELECT key, project, worktree, id, user_name, title, branch FROM runs")
    keys = []
    for key, project, worktree, run_id, user, *names in rows:
        names = names if db.viewer.may_read(user, project) else []
        text = " ".join(filter(None, (*names, places.place(Place(project, worktree)))))
        if has_words(text, words) or (len(words) >= _LEAST_ID_CHARS and run_id.startswith(words)):
            keys.append(str(key))
    return ", ".join(keys) or "NULL"

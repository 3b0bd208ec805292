"""Runs whose project's folder has been renamed. Paths mean something only on their own machine."""

from ctxwatch.core.origin import Origin
from ctxwatch.store.database import Database

_OWN = "user_name = ? AND host = ?"
_FOLDER = "COALESCE(folder, project)"  # see repositories.py


def set_mark(db: Database, key: int, mark: str | None) -> None:
    db.execute(
        "UPDATE runs SET project_mark = COALESCE(?, project_mark) WHERE key = ?", [mark, key]
    )


def mark_of_run(db: Database, key: int) -> str | None:
    mark: str | None = db.value("SELECT project_mark FROM runs WHERE key = ?", [key])
    return mark


def former_project(db: Database, key: int) -> str | None:
    former: str | None = db.value("SELECT moved_from FROM runs WHERE key = ?", [key])
    return former


def others_marked(db: Database, origin: Origin, project: str, mark: str) -> list[str]:
    """The other folders that this repository has been seen in."""
    query = f"""SELECT DISTINCT {_FOLDER} FROM runs
        WHERE project_mark = ? AND {_FOLDER} <> ? AND {_OWN}"""
    return [other for (other,) in db.rows(query, [mark, project, *origin])]


def known(db: Database, origin: Origin) -> dict[str, str]:
    """By each former folder, the project's present one."""
    query = f"SELECT DISTINCT moved_from, {_FOLDER} FROM runs WHERE moved_from > '' AND {_OWN}"
    return dict(db.rows(query, origin))


def note(db: Database, key: int, former: str) -> None:
    query = "UPDATE runs SET moved_from = COALESCE(moved_from, ?) WHERE key = ?"
    db.execute(query, [former, key])


def move(db: Database, origin: Origin, old: str, new: str, mark: str | None) -> None:
    """All runs of a project, or with `mark` those of one repository that was in its folder."""
    query = f"SELECT key, project_mark FROM runs WHERE {_FOLDER} = ? AND {_OWN} ORDER BY key"
    with db.writing(f"project {old}"):
        for key, own_mark in db.rows(query, [old, *origin]):
            if mark in (None, own_mark):
                note(db, key, old)
                db.execute(
                    "UPDATE runs SET project = ? WHERE key = ? AND folder IS NULL", [new, key]
                )
                db.execute(
                    "UPDATE runs SET folder = ? WHERE key = ? AND folder IS NOT NULL", [new, key]
                )
                db.mark_changed(key)

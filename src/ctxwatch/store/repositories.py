"""In a team's store, one repository is one project, whatever folder each member has it in.

The project is called after the first folder in which the repository was seen. Each run keeps its
own in `runs.folder`.
"""

import os

from ctxwatch.store.database import Database

_LOOKUP = "SELECT project FROM repositories WHERE address = ?"


def project_for(db: Database, folder: str, repository: str | None) -> str:
    if repository is None or os.path.isabs(repository):  # a path is a project's name already
        return repository or folder
    if (project := db.value(_LOOKUP, [repository])) is None:
        with db.writing("repositories"):
            # In CI, every repository is checked out into the same folder.
            is_taken = db.row("SELECT 1 FROM repositories WHERE project = ?", [folder])
            db.execute(
                "INSERT INTO repositories VALUES (?, ?) ON CONFLICT DO NOTHING",
                [repository, repository if is_taken else folder],
            )
            project = db.value(_LOOKUP, [repository])
    return str(project)


def place(db: Database, key: int, folder: str, project: str) -> None:
    db.execute("UPDATE runs SET project = ?, folder = ? WHERE key = ?", [project, folder, key])


def gather(db: Database, user: str, folder: str, project: str) -> None:
    """Places a user's runs from before their folder's repository was known."""
    query = "SELECT key FROM runs WHERE project = ? AND user_name = ? AND folder IS NULL"
    if db.row(query, [folder, user]) is None:
        return
    with db.writing(f"runs of {user}"):
        # One that is being written waits for the next call, as waiting for it could deadlock.
        for (key,) in db.rows(f"{query} FOR UPDATE SKIP LOCKED", [folder, user]):
            place(db, key, folder, project)
            db.mark_changed(key)

"""Steps of migrations that SQL alone cannot take. They query only what their format has."""

from ctxwatch.core.events import USER, Item, Run
from ctxwatch.core.names import Names
from ctxwatch.core.projects import Place, place_of_folder
from ctxwatch.redact import Redactor
from ctxwatch.store.database import Database

_EARLY_PROMPTS = """SELECT at, SUBSTR(body, 1, 8000) FROM texts WHERE kind = ? AND part = 0
    AND key IN (SELECT key FROM texts WHERE run = ? ORDER BY key LIMIT 200) ORDER BY key LIMIT 3"""


def name_stored_runs(db: Database) -> None:
    """From what is stored, since not every run has a transcript that can be read again."""
    redact = Redactor(())
    places: dict[str | None, Place] = {}
    for key, at, label, project in db.rows("SELECT key, started_at, label, project FROM runs"):
        names = Names.of(Run("", "", "", at, label=label))
        for said_at, text in () if label else db.rows(_EARLY_PROMPTS, [USER, key]):
            names = names.after(Item("", "", said_at, USER, 0, text))
        if project not in places:
            # A team's store has the folders of other machines, which cannot be looked at.
            is_local = project and not db.is_shared
            places[project] = place_of_folder(project) if is_local else Place(project)
        db.execute(
            """UPDATE runs SET title = ?, title_rank = ?, titled_at = ?, branch = ?,
            project = ?, worktree = ? WHERE key = ?""",
            [*names.shown(redact), *places[project], key],
        )

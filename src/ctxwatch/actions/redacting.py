"""Applying today's rules and patterns to what a team's store already holds."""

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.redact import Redactor
from ctxwatch.store import runs
from ctxwatch.store.index import index_of
from ctxwatch.store.rewriting import rewrite_words


def redact_store(workspace: Workspace) -> Json:
    db = workspace.db
    if not db.is_shared:
        raise CtxwatchError(
            "this is your own store, which keeps text whole and masks it when it is shown;"
            " for a team's, set CTXWATCH_DATABASE_URL"
        )
    run_ids, changed = [run_id for run_id, _ in runs.names(db).values()], 0
    redact = Redactor(workspace.settings.redact_patterns)
    for run_id in run_ids:
        with db.writing(run_id):
            if stored := runs.get(db, run_id):
                changed += rewrite_words(db, stored, redact)
    index_of(db).erase()
    return {"runs": len(run_ids), "changed_runs": changed}

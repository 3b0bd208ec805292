"""The handoff of the run that a person names."""

import os
from collections.abc import Callable

from ctxwatch.errors import CtxwatchError
from ctxwatch.events import Item, Json
from ctxwatch.memory.handoff import Recollection, compose
from ctxwatch.reports.inside.handoff import recollect_file
from ctxwatch.reports.lookup import find_run, is_path
from ctxwatch.reports.workspace import Workspace
from ctxwatch.store import history, texts
from ctxwatch.store.runs import StoredRun


def handoff_report(workspace: Workspace, name: str | None, catch_up: Callable[[], object]) -> Json:
    if name and is_path(name):
        path = os.path.abspath(os.path.expanduser(name))
        if os.path.exists(path) and not os.path.isfile(path):
            raise CtxwatchError(f"cannot read {path}: not a regular file")
        recollection = recollect_file(path)
    else:
        catch_up()
        stored = find_run(workspace, name)
        if stored.source and os.path.isfile(stored.source):
            recollection = recollect_file(stored.source, stored.run.id)
        else:
            recollection = _recollect_stored(workspace, stored)
    run_id = recollection.run.id
    pins = [pin.text for pin in workspace.state.pins(run_id)]
    # The summary of the next compaction is unknown, and a fresh conversation has none.
    return {"run_id": run_id, "text": compose(recollection, pins, "", workspace.redact)}


def _recollect_stored(workspace: Workspace, stored: StoredRun) -> Recollection:
    db, recollection = workspace.db, Recollection(stored.run)
    with db.reading():
        for event in history.events_of(db, stored):
            if type(event) is Item:
                event = event._replace(text=texts.text_of(db, stored, event.handle))
            recollection.feed(event)
    return recollection

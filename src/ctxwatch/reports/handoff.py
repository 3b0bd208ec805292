"""The handoff of the run that a person names."""

import os
from collections.abc import Callable

from ctxwatch.core.events import Item, Json
from ctxwatch.handoff import Pins, RunLog, compose
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import find_run, is_path
from ctxwatch.sources.opening import exists, read_log
from ctxwatch.store import history, texts
from ctxwatch.store.runs import StoredRun


def handoff_report(workspace: Workspace, name: str | None, catch_up: Callable[[], object]) -> Json:
    if name and is_path(name):
        path = os.path.abspath(os.path.expanduser(name))
        log = read_log(path)
    else:
        catch_up()
        stored = find_run(workspace, name)
        if stored.source and exists(stored.source):
            log = read_log(stored.source, stored.run.id)
        else:
            log = _stored_log(workspace, stored)
    pins = Pins.of(log.run, workspace.state)
    # The summary of the next compaction is unknown, and a fresh conversation has none.
    return {"run_id": log.run.id, "text": compose(log, pins, "", workspace.redact)}


def _stored_log(workspace: Workspace, stored: StoredRun) -> RunLog:
    db, log = workspace.db, RunLog(stored.run)
    with db.reading():
        for event in history.events_of(db, stored):
            if type(event) is Item:
                event = event._replace(text=texts.text_of(db, stored, event.handle))
            log.feed(event)
    return log

"""The handoff of the run that a person names."""

import os

from ctxwatch.core.events import Item, Json
from ctxwatch.handoff import Pins, RunLog, compose
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.sources.opening import exists, read_log
from ctxwatch.store import history, texts
from ctxwatch.store.runs import StoredRun


def handoff_in_file(workspace: Workspace, path: str) -> Json:
    return _report(workspace, read_log(os.path.abspath(os.path.expanduser(path))))


def handoff_of(workspace: Workspace, stored: StoredRun) -> Json:
    stored.check_readable()
    if stored.source and exists(stored.source):
        log = read_log(stored.source, stored.run.id)
        if log.run.at <= stored.run.at:  # else the run began in another file, which is gone
            return _report(workspace, log)
    return _report(workspace, _stored_log(workspace, stored))


def _report(workspace: Workspace, log: RunLog) -> Json:
    pins = Pins.of(log, workspace.state)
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

"""The plain way in: one request that a program reports itself."""

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.formats.otlp.content import Sighting
from ctxwatch.ingest.telemetry.intake import Intake
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import runs
from ctxwatch.store.runs import StoredRun


def record_request(workspace: Workspace, intake: Intake, report: Sighting) -> StoredRun:
    """Returns the run that it belongs to."""
    run_id = intake.store_one(workspace, report)
    if run_id and (stored := runs.get(workspace.db, run_id)):
        return stored
    raise CtxwatchError(
        "the request is not recorded: its conversation was forgotten,"
        " or has the id of another client's run"
    )

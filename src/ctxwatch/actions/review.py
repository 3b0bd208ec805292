"""Saves each run's charges, so that a review only has to add them up."""

from contextlib import suppress

from ctxwatch.core.filter import Filter
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.review.breakdowns import RunsUnderReview
from ctxwatch.store import charges
from ctxwatch.store.database import DeniedError

_RUNS_AT_ONCE = 100


def catch_up_charges(workspace: Workspace, where: Filter, least_events: int = 0) -> None:
    reviewed, saved = RunsUnderReview(workspace, where), charges.stamps(workspace.db)
    outdated = [
        (stored, stamp)
        for stored in reviewed.runs
        if stored.events >= least_events and not stored.is_withheld
        if saved.get(stored.key) != (stamp := reviewed.stamp_of(stored))
    ]
    with suppress(DeniedError):  # a team's mere reader works them out for each review
        for start in range(0, len(outdated), _RUNS_AT_ONCE):
            some = outdated[start : start + _RUNS_AT_ONCE]
            rows = [(stored.run.id, stamp, reviewed.work_out(stored)) for stored, stamp in some]
            charges.save(workspace.db, rows)

"""Saves each run's charges, so that a review only has to add them up."""

from contextlib import suppress

from ctxwatch.core.filter import Filter
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.review.breakdowns import RunsUnderReview
from ctxwatch.store import charges
from ctxwatch.store.database import DeniedError


def catch_up_charges(workspace: Workspace, where: Filter) -> None:
    reviewed, saved = RunsUnderReview(workspace, where), charges.stamps(workspace.db)
    with suppress(DeniedError):  # a team's mere reader works them out for each review
        for stored in reviewed.runs:
            stamp = reviewed.stamp_of(stored)
            if not stored.is_withheld and saved.get(stored.key) != stamp:
                charges.save(workspace.db, stored.run.id, stamp, reviewed.work_out(stored))

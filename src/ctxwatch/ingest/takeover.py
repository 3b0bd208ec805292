"""A transcript says more than the spans of its session, so its run takes the place of theirs."""

from ctxwatch.clients import agent_named
from ctxwatch.core.viewer import Viewer
from ctxwatch.store import runs, spans, spending, texts
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun


def take_over_from_spans(db: Database, begun: StoredRun, viewer: Viewer) -> None:
    """For a run that has just begun, from a transcript or another store."""
    is_session = agent_named(begun.run.client) is not None
    for lesser in spans.standing_in_for(db, begun.run.id, begun.origin.user, is_session):
        if lesser.key == begun.key:  # its alerts stay, or they would be sent again
            spending.clear(db, begun.key)
            texts.clear(db, begun)
            runs.release_spans(db, begun.key)
        elif viewer.may_change(lesser.origin.user):
            db.mark_changed(begun.key)  # first, so that the deleted run's number is not used again
            runs.delete(db, lesser)

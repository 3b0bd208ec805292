"""The sessions of the `cp_*` tools: `id`, `label`, `limit`, `started_at`, `ended_at`, `run_ids`.

Times are ISO 8601. A session has ended while it has runs and all of them have.
"""

from ctxwatch.clients.self_reported import BUDGET
from ctxwatch.core.events import Json
from ctxwatch.core.wording import iso_time
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import budget_sessions, runs
from ctxwatch.store.budget_sessions import BudgetSession


def newest_sessions(workspace: Workspace, limit: int = 50) -> list[Json]:
    return [_describe(workspace, each) for each in budget_sessions.newest(workspace.db, limit)]


def find_session(workspace: Workspace, session_id: str) -> Json | None:
    session = budget_sessions.get(workspace.db, session_id)
    return _describe(workspace, session) if session else None


def _describe(workspace: Workspace, session: BudgetSession) -> Json:
    return {
        "id": session.id,
        "label": workspace.show(session.label or "") or None,
        "limit": session.limit,
        "started_at": iso_time(session.started_at),
        "ended_at": iso_time(session.ended_at) if session.ended_at else None,
        "run_ids": [each.run.id for each in runs.of_session(workspace.db, session.id, BUDGET)],
    }

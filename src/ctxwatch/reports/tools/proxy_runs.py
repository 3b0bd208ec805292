"""What only a proxy's run has: a reset, and tokens saved by shortening results."""

from ctxwatch.clients import client_named
from ctxwatch.clients.proxy import PROXY
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import End, Json, now
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import find_run
from ctxwatch.reports.runs import describe_stored
from ctxwatch.reports.tools.survey import Survey
from ctxwatch.store.runs import StoredRun


def reset(workspace: Workspace, name: str) -> Json:
    """End the run. The next call through one of its proxies begins another."""
    with workspace.db.writing(find_run(workspace, name).run.session_id):
        stored = find_run(workspace, name)
        if stored.run.client != PROXY:
            title = client_named(stored.run.client).title
            raise CtxwatchError(f"only a proxy's run can be reset, and this is one of {title}")
        if not workspace.monitor_of(stored).tracker.ended_at:
            workspace.recorder.write(stored.run.id, [End(now())])
    return describe_stored(workspace, [find_run(workspace, stored.run.id)])[0]


def saved_tokens(workspace: Workspace, stored: StoredRun) -> int:
    if stored.run.client != PROXY:
        return 0
    survey = Survey(workspace, stored, since=0, is_latest=False)
    return sum(facts.saved_tokens for facts in survey.tools.values())

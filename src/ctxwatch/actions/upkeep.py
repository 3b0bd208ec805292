"""Filling the store, and ending a proxy's run."""

from collections.abc import Callable

from ctxwatch.actions.review import catch_up_charges
from ctxwatch.alerts.sender import deliver_all_due
from ctxwatch.clients import client_named
from ctxwatch.clients.proxy import PROXY
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import End, Json, now
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.backlog import Backlog
from ctxwatch.ingest.share import sync_shares, take_backs
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import find_run
from ctxwatch.reports.problems import transcript_problems
from ctxwatch.reports.runs import describe_stored
from ctxwatch.store import runs

_WORTH_SAVING_EVENTS = 10  # a shorter run's charges wait for a review, which replays it in no time


def sync(workspace: Workspace, with_text: bool, on_progress: Callable[[Backlog], None]) -> Json:
    change = runs.last_change(workspace.db)
    found = workspace.catch_up(with_text=with_text, with_titles=with_text, on_progress=on_progress)
    if with_text:
        from ctxwatch.ingest.index.update import update_index

        workspace.db.cache_few_pages()  # the next steps read each page once
        update_index(workspace.db)
        catch_up_charges(workspace, Filter(user=workspace.own_user), _WORTH_SAVING_EVENTS)
    remains = take_backs.settle(workspace.settings)
    deliver_all_due(workspace.db, workspace.settings)
    return {
        "transcripts": len(found),
        "runs": runs.count(workspace.db, Filter()),
        "updated_runs": runs.count_changed_after(workspace.db, change),
        "problems": transcript_problems(workspace),
        "shares": sync_shares(workspace.db, workspace.settings),
        "remains": remains,
    }


def reset(workspace: Workspace, name: str) -> Json:
    """End a proxy's run. The next call through one of its proxies begins another."""
    with workspace.db.writing(find_run(workspace, name).run.session_id):
        stored = find_run(workspace, name)
        workspace.viewer.check_change(stored.origin.user, stored.run.id)
        if stored.run.client != PROXY:
            title = client_named(stored.run.client).title
            raise CtxwatchError(f"only a proxy's run can be reset, and this is one of {title}")
        if not workspace.monitor_of(stored).tracker.ended_at:
            workspace.recorder.write(stored.run.id, [End(now())])
    return describe_stored(workspace, [find_run(workspace, stored.run.id)])[0]

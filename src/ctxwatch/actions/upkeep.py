"""Filling the store, and taking things out of it."""

from collections.abc import Callable

from ctxwatch.actions.review import catch_up_charges
from ctxwatch.alerts.sender import deliver_all_due
from ctxwatch.clients import client_named
from ctxwatch.clients.proxy import PROXY
from ctxwatch.clients.self_reported import BUDGET, SELF_REPORTED
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import End, Json, now
from ctxwatch.core.filter import Filter
from ctxwatch.core.proxy_state import ProxyState
from ctxwatch.core.wording import iso_time
from ctxwatch.ingest.backlog import Backlog
from ctxwatch.ingest.share import sync_shares
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import find_run, history_in_file, is_path
from ctxwatch.reports.problems import transcript_problems
from ctxwatch.reports.runs import describe_stored
from ctxwatch.store import budget_sessions, damage, runs, texts
from ctxwatch.store.index import index_of

_NOTES_WITH_TEXT = ("checkpoint", "summary")  # of those that hooks leave


def sync(workspace: Workspace, with_text: bool, on_progress: Callable[[Backlog], None]) -> Json:
    change = runs.last_change(workspace.db)
    found = workspace.catch_up(with_text=with_text, on_progress=on_progress)
    if with_text:
        from ctxwatch.ingest.index.update import update_index

        update_index(workspace.db)
        catch_up_charges(workspace, Filter(user=workspace.own_user))
    deliver_all_due(workspace.db, workspace.settings)
    return {
        "transcripts": len(found),
        "runs": runs.count(workspace.db, Filter()),
        "updated_runs": runs.count_changed_after(workspace.db, change),
        "problems": transcript_problems(workspace),
        "shares": sync_shares(workspace.db, workspace.settings),
    }


def reminders() -> list[str]:
    """Of the files that may hold what was just deleted."""
    return [
        f"A damaged store that was set aside may still hold this text: delete {folder} too."
        for folder in damage.notes()
    ]


def to_forget(workspace: Workspace, name: str) -> Json:
    """What `forget` would delete: the ids, the named run's first, and that run's title."""
    if is_path(name):
        run_id = history_in_file(workspace, name).replay.monitor.run.id
    else:
        run_id = find_run(workspace, name).run.id
    root = runs.get(workspace.db, run_id)
    ids = [each.run.id for each in runs.family(workspace.db, root)] if root else [run_id]
    title = root.names.shown(workspace.redact).title if root else None
    is_id = name.lower() in run_id.lower() or is_path(name)
    # One word may be a script's id of a run that is gone, and must not hit another by chance.
    is_guess = not is_id and len(name.split()) == 1 and name != title
    return {"forgotten": ids, "title": title, "is_guess": is_guess}


def forget(workspace: Workspace, run_id: str) -> Json:
    """Delete a run and its subagents for good. Their transcripts stay, and are passed over."""
    db = workspace.db
    root = runs.get(db, run_id)
    # All locks at once: a recorder may hold a subagent's, and wait for its parent's.
    with db.writing(run_id, *(each.run.id for each in (runs.family(db, root) if root else []))):
        root = runs.get(db, run_id)
        family = runs.family(db, root) if root else []
        forgotten = list(dict.fromkeys([run_id, *(each.run.id for each in family)]))
        # No transcript can bring back what an agent reported itself, so its id is free again.
        is_reported = root is not None and root.run.client in SELF_REPORTED
        for each_id in forgotten:
            (workspace.state.clear if is_reported else workspace.state.forget)(each_id)
        for stored in family:
            runs.delete(db, stored)
            if (
                not runs.of_session(db, stored.run.session_id, BUDGET)
                and stored.run.client == BUDGET
            ):
                budget_sessions.delete(db, stored.run.session_id)
    db.wipe_deleted()
    index_of(db).erase()
    return {"forgotten": forgotten}


def prune(workspace: Workspace, age_ms: int, dry_run: bool) -> Json:
    """Drop the text of older items. All numbers stay."""
    db, before = workspace.db, max(0, now() - age_ms)
    items = texts.count_before(db, before)
    if not dry_run:
        texts.prune(db, before)
        db.wipe_deleted()
        ProxyState().prune(before)
        workspace.state.drop_notes_before(before, _NOTES_WITH_TEXT)
        index = index_of(db)
        if items or not index.runs() <= runs.names(db).keys():  # a cleared session's words
            index.erase()
    return {"before": iso_time(before), "items": items, "dry_run": dry_run}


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

"""Imports what one question needs. A surface calls these first, since a report only reads."""

import os
import time
from collections.abc import Callable, Sequence

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.backlog import Backlog
from ctxwatch.ingest.catch_up import heads, heads_in, read_transcripts
from ctxwatch.ingest.importer import Importer
from ctxwatch.ingest.index.update import index_for_search
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import History, find_run, history_in_file, is_path, stored_history
from ctxwatch.sources.discovery import folders_of, is_within, key_for
from ctxwatch.store import runs
from ctxwatch.store.runs import StoredRun

_INDEXING_S = 1.0


def run_with_text(workspace: Workspace, name: str | None) -> StoredRun:
    """By id or the start of one. Never by path: the name may come from another machine."""
    stored = find_run(workspace, name)
    if stored.source:
        workspace.catch_up_text(stored.source)
    return stored


def history_named(workspace: Workspace, name: str | None) -> History:
    return stored_history(workspace, run_with_text(workspace, name).run.id)


def history_of(workspace: Workspace, name: str | None, catch_up: Callable[[], object]) -> History:
    """By path, id or unique start of an id; with no name, the current project's newest run."""
    if name and is_path(name):
        return history_in_file(workspace, name)
    catch_up()
    stored = run_with_text(workspace, name)
    workspace.db.cache_few_pages()  # a replay reads each once
    return stored_history(workspace, stored.run.id)


def catch_up_run(
    workspace: Workspace, name: str, on_progress: Callable[[Backlog], None] | None = None
) -> StoredRun:
    """A run with all its text, by its id, the start of one, or the path of its transcript."""
    if is_path(name) and runs.get(workspace.db, name) is None:
        path = key_for(os.path.realpath(os.path.expanduser(name)))
        name = history_in_file(workspace, path).replay.monitor.run.id
        if workspace.db.is_shared and not is_within(path, folders_of(workspace.settings)):
            raise CtxwatchError(
                f"{path} is outside CTXWATCH_TRANSCRIPTS, so it is not read into a team's store"
            )
        importer = Importer(workspace.db, workspace.settings, workspace.state)
        while importer.read_batch(path, True):
            pass
    else:
        workspace.catch_up(on_progress=on_progress)
    return run_with_text(workspace, name)


def catch_up_for_export(
    workspace: Workspace,
    names: Sequence[str],
    project: str | None,
    on_progress: Callable[[Backlog], None],
) -> list[str]:
    """Returns the named runs with their subagents, else a project's, else all. Oldest first."""
    db = workspace.db
    if names:
        roots = [catch_up_run(workspace, name, on_progress) for name in names]
        chosen = [each for root in roots for each in runs.family(db, root)]
    else:
        workspace.catch_up(on_progress=on_progress)
        chosen = runs.newest(db, Filter(project=project), None)
    for source in {stored.source for stored in chosen if stored.source}:
        workspace.catch_up_text(source)
    return list(
        dict.fromkeys(run.id for run in sorted((s.run for s in chosen), key=lambda r: r.at))
    )


def catch_up_for_search(
    workspace: Workspace,
    run: str | None,
    project: str | None,
    all_users: bool,
    on_progress: Callable[[Backlog], None],
) -> tuple[str | None, bool]:
    """Import and index with no deadline. Returns the run's id, and whether all is indexed."""
    if run:
        stored = catch_up_run(workspace, run, on_progress)
        return stored.run.id, index_for_search(workspace.db, stored.key)
    workspace.catch_up_spool()
    files = heads_in(workspace, project) if project else heads(workspace)
    read_transcripts(workspace, files, on_progress=on_progress)
    return None, index_for_search(workspace.db, None, _scope(workspace, project, all_users))


def index_briefly(
    workspace: Workspace, run: str | None, project: str | None, all_users: bool
) -> None:
    """For a server's search: one run whole, or many for a moment. Its Indexer does the rest."""
    key = find_run(workspace, run).key if run else None
    deadline = None if run else time.monotonic() + _INDEXING_S
    index_for_search(workspace.db, key, _scope(workspace, project, all_users), deadline)


def _scope(workspace: Workspace, project: str | None, all_users: bool) -> Filter:
    return Filter(project, user=None if all_users else workspace.own_user)

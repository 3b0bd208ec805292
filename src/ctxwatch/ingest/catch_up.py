"""Reads just the transcripts that a question concerns, so that none waits for a whole history."""

import json
import time
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from ctxwatch.core.events import Run
from ctxwatch.core.origin import own_origin
from ctxwatch.core.projects import is_gone, is_named
from ctxwatch.formats.source import Found
from ctxwatch.ingest.backlog import Backlog
from ctxwatch.ingest.importer import Importer
from ctxwatch.ingest.moves import follow_rename_here, present_folder
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.sources.discovery import folders_of, scan
from ctxwatch.sources.opening import ending_of, first_run_in
from ctxwatch.sources.projects import project_of_run, with_parents_projects
from ctxwatch.store import moves, runs, sources

_ENDING_BYTES = 1 << 16


class Head(NamedTuple):
    """A transcript with its first run and that run's project."""

    file: Found
    run: Run
    project: str | None


def heads(workspace: Workspace) -> list[Head]:
    """Of all transcripts, the latest changed first. Of an unread one, only the start is read."""
    known, read = runs.by_source(workspace.db), sources.progress(workspace.db)
    found, moved = [], moves.known(workspace.db, own_origin(workspace.settings))
    for file in scan(folders_of(workspace.settings)):
        if file.path in known:
            found.append(Head(file, *known[file.path]))
        elif file.path in read and read[file.path].stamp == file.stamp:
            continue  # it was read to its end, and gave no run
        elif run := _first_run(file):
            project = project_of_run(run)
            found.append(Head(file, run, project and present_folder(moved, project)))
    projects = with_parents_projects((head.run, head.project) for head in found)
    return [head._replace(project=projects[head.run.id]) for head in found]


def heads_in(workspace: Workspace, project: str) -> list[Head]:
    """Of a project's transcripts, also from before its folder was renamed."""
    follow_rename_here(workspace.db, workspace.state, own_origin(workspace.settings))
    found, read = heads(workspace), sources.progress(workspace.db)
    spelled = json.dumps(project, ensure_ascii=False)[:-1].encode(errors="replace")
    resumed_here = [
        head
        for head in found
        if head.project and is_gone(head.project) and not head.run.parent_id
        if head.file.path not in read or read[head.file.path].stamp != head.file.stamp
        if spelled in ending_of(head.file.path, _ENDING_BYTES)
    ]
    if resumed_here:
        read_transcripts(workspace, resumed_here)
        found = heads(workspace)
    return [head for head in found if is_named(head.project, project)]


def is_watched(workspace: Workspace, run_id: str) -> bool:
    """Whether a transcript holds this run, read or not, and whatever its file is called."""
    return any(head.run.id == run_id for head in heads(workspace))


def read_transcripts(
    workspace: Workspace,
    files: list[Head],
    deadline: float | None = None,
    on_progress: Callable[[Backlog], None] | None = None,
) -> bool:
    """Store what is new in them, text included. False if the deadline came first."""
    importer = Importer(workspace.db, workspace.settings, workspace.state)
    if deadline is None:
        backlog = Backlog(importer, with_text=True)
        backlog.add(head.file for head in files)
        while backlog.step():
            if on_progress:
                on_progress(backlog)
        return True
    read = sources.progress(workspace.db)
    for file, _, _ in files:  # one by one, so that the latest are whole when time is up
        stamp, read_bytes, text_bytes = read.get(file.path, ("", 0, 0))
        is_behind = stamp != file.stamp or text_bytes < read_bytes
        while is_behind:
            if time.monotonic() > deadline:
                return False
            is_behind = importer.read_batch(file.path, True) or importer.read_text(file.path)
    return True


@lru_cache(maxsize=1 << 14)
def _first_run(file: Found) -> Run | None:
    return first_run_in(file.path)

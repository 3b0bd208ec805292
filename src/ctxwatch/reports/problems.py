"""What ctxwatch itself could not do: transcripts it skipped, alerts it has not delivered."""

import os

from ctxwatch.alerts.destinations import destinations_of
from ctxwatch.core.events import Json
from ctxwatch.core.wording import one_line, plural
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.tools.proxy_drops import recent_drops
from ctxwatch.sources.discovery import Folder
from ctxwatch.store import outbox, sources

_NAMED_FILES = 3


def transcript_problems(workspace: Workspace) -> list[Json]:
    """`unread` marks a file that gave no run at all, and so is missing from every figure."""
    return [
        {
            "path": one_line(path),
            "problems": list(map(workspace.show, found)),
            "unread": not has_run,
        }
        for path, found, has_run in sources.with_problems(workspace.db)
        if os.path.exists(path)
    ]


def alert_backlog(workspace: Workspace) -> list[Json]:
    waiting = outbox.backlog(workspace.db, destinations_of(workspace.settings))
    return [each._asdict() for each in waiting]


def searched_folders(folders: list[Folder]) -> list[Json]:
    return [
        {
            "client": folder.title,
            "path": one_line(folder.path),
            "exists": os.path.exists(folder.path),
        }
        for folder in folders
    ]


def trouble_lines(workspace: Workspace) -> list[str]:
    """Lines on what is missing from the figures, and on alerts that wait."""
    unread = [each for each in transcript_problems(workspace) if each["unread"]]
    lines = [f"Not read: {each['path']}: {each['problems'][0]}" for each in unread[:_NAMED_FILES]]
    if len(unread) > _NAMED_FILES:
        lines.append(f"Not read: {len(unread) - _NAMED_FILES} more; `ctxwatch sync` lists them.")
    lines += recent_drops(workspace)
    for waiting in alert_backlog(workspace):
        reason = waiting["error"] or "`ctxwatch` or `ctxwatch sync` delivers them"
        count = plural(waiting["alerts"], "alert")
        lines.append(f"Backlog: {count} waiting for the {waiting['channel']}: {reason}")
    return lines

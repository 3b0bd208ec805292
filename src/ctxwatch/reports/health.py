"""What ctxwatch itself could not do: transcripts it skipped, alerts it has not delivered."""

import os

from ctxwatch.alerts.destinations import destinations_of
from ctxwatch.events import Json
from ctxwatch.ingest.discovery import Folder
from ctxwatch.reports.workspace import Workspace
from ctxwatch.store import outbox, sources
from ctxwatch.wording import one_line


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

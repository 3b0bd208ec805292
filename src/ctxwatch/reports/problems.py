"""What ctxwatch itself could not do: read a transcript, record a message, deliver an alert."""

import os

from ctxwatch.alerts.destinations import destinations_of
from ctxwatch.clients.proxy import PROXY, idle_ms
from ctxwatch.core.events import Json, now
from ctxwatch.core.proxy_state import ProxyState
from ctxwatch.core.wording import one_line, plural
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.sources.discovery import Folder
from ctxwatch.store import outbox, sources
from ctxwatch.store.runs import StoredRun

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


def drops_since(workspace: Workspace, since: int) -> list[str]:
    """Messages that a proxy passed on and could not record."""
    return [workspace.show(drop.describe(), 400) for drop in ProxyState().drops(since)]


def recent_drops(workspace: Workspace) -> list[str]:
    """The drops within the proxy's idle timeout, for views of live runs."""
    since = now() - idle_ms(workspace.settings)
    return [f"Missing: {drop}" for drop in drops_since(workspace, since)]


def drops_of(workspace: Workspace, stored: StoredRun) -> list[str]:
    if stored.run.client != PROXY:
        return []
    ended_at = workspace.monitor_of(stored).tracker.ended_at
    until = ended_at or stored.updated_at + idle_ms(workspace.settings)
    return [
        workspace.show(drop.describe(), 400)
        for drop in ProxyState().drops(stored.run.at)
        if drop.session_id == stored.run.session_id and drop.since <= until
    ]

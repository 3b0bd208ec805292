"""What ctxwatch itself could not do: read a transcript, record a message, deliver an alert."""

import os

from ctxwatch.alerts.destinations import destinations_of
from ctxwatch.clients.proxy import PROXY, idle_ms
from ctxwatch.core.events import Json, now
from ctxwatch.core.proxy_state import SDK, ProxyState
from ctxwatch.core.spool_files import SpoolFolder, amount_in, store_key
from ctxwatch.core.wording import one_line, plural
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.sources.discovery import Folder, is_there
from ctxwatch.store import outbox, sources
from ctxwatch.store.runs import StoredRun

_NAMED_FILES = 3
_SDK_DROPS_SHOWN_MS = 86_400_000  # a program may have run overnight


def transcript_problems(workspace: Workspace) -> list[Json]:
    """`unread` marks a file that gave no run at all, and so is missing from every figure."""
    return [
        {
            "path": one_line(path),
            "problems": list(map(workspace.show, found)),
            "unread": not has_run,
        }
        for path, found, has_run in sources.with_problems(workspace.db)
        if is_there(path)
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
    lines += recent_drops(workspace) + _spool_lines(workspace)
    for waiting in alert_backlog(workspace):
        reason = waiting["error"] or "`ctxwatch` or `ctxwatch sync` delivers them"
        count = plural(waiting["alerts"], "alert")
        lines.append(f"Backlog: {count} waiting for the {waiting['channel']}: {reason}")
    return lines


def drops_since(workspace: Workspace, since: int) -> list[str]:
    """Messages that a proxy passed on and could not record."""
    drops = (drop for drop in ProxyState().drops(since) if drop.session_id != SDK)
    return [workspace.show(drop.describe(), 400) for drop in drops]


def recent_drops(workspace: Workspace) -> list[str]:
    """For views of live runs: a proxy's within its idle timeout, and the SDK's within a day."""
    proxied = drops_since(workspace, now() - idle_ms(workspace.settings))
    recent = ProxyState().drops(now() - _SDK_DROPS_SHOWN_MS)
    called = [workspace.show(drop.describe(), 400) for drop in recent if drop.session_id == SDK]
    return [f"Missing: {drop}" for drop in (*proxied, *called)]


def _spool_lines(workspace: Workspace) -> list[str]:
    folder, own = SpoolFolder(), store_key(workspace.settings.database_url)
    files = folder.files()
    amounts = {
        "`ctxwatch sync` stores them": amount_in([each for each in files if each.store == own]),
        "they are for another store, so run `ctxwatch sync` with that one's settings": amount_in(
            [each for each in files if each.store != own]
        ),
    }
    place = one_line(folder.path)
    return [
        f"Waiting: {amount} in {place}: {remedy}" for remedy, amount in amounts.items() if amount
    ]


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

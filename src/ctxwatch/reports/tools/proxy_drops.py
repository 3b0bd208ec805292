"""Messages that a proxy passed on and could not record."""

from ctxwatch.clients.proxy import PROXY, idle_ms
from ctxwatch.core.events import now
from ctxwatch.core.proxy_state import ProxyState
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store.runs import StoredRun


def drops_since(workspace: Workspace, since: int) -> list[str]:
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

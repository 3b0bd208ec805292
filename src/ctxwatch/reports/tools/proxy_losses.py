"""Messages that a proxy passed on and could not record."""

from ctxwatch.clients.proxy import PROXY, idle_ms
from ctxwatch.core.events import now
from ctxwatch.core.proxy_state import ProxyState
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store.runs import StoredRun


def losses_since(workspace: Workspace, since: int) -> list[str]:
    return [workspace.show(loss.describe(), 400) for loss in ProxyState().losses(since)]


def recent_losses(workspace: Workspace) -> list[str]:
    """For views of what is live."""
    since = now() - idle_ms(workspace.settings)
    return [f"Missing: {loss}" for loss in losses_since(workspace, since)]


def losses_of(workspace: Workspace, stored: StoredRun) -> list[str]:
    if stored.run.client != PROXY:
        return []
    ended_at = workspace.monitor_of(stored).tracker.ended_at
    until = ended_at or stored.updated_at + idle_ms(workspace.settings)
    return [
        workspace.show(loss.describe(), 400)
        for loss in ProxyState().losses(stored.run.at)
        if loss.session_id == stored.run.session_id and loss.since <= until
    ]

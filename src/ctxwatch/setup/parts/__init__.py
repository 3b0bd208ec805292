"""What `install` puts into a client."""

from ctxwatch.clients.install import Host
from ctxwatch.setup.parts.base import InstallChoices, InstallPart
from ctxwatch.setup.parts.hooks import Hooks, Plugin
from ctxwatch.setup.parts.servers import Proxies, Server
from ctxwatch.setup.parts.status_line import StatusLine

__all__ = ["Hooks", "InstallChoices", "InstallPart", "Server", "parts_by_file"]


def parts_by_file(host: Host, project: str | None) -> dict[str, list[InstallPart]]:
    by_file: dict[str, list[InstallPart]] = {}
    for part in (kind(host, project) for kind in (Hooks, Plugin, StatusLine, Server, Proxies)):
        if part.path:
            by_file.setdefault(part.path, []).append(part)
    return by_file

"""What `install` puts into a client. A new part is a module here and a line in PARTS."""

from ctxwatch.clients.install import Host
from ctxwatch.setup.parts.base import Choices, Part
from ctxwatch.setup.parts.hooks import Hooks
from ctxwatch.setup.parts.proxies import Proxies
from ctxwatch.setup.parts.server import Server
from ctxwatch.setup.parts.status_line import StatusLine

__all__ = ["Choices", "Hooks", "Part", "Server", "parts_by_file"]

PARTS: tuple[type[Part], ...] = (Hooks, StatusLine, Server, Proxies)


def parts_by_file(host: Host, project: str | None) -> dict[str, list[Part]]:
    by_file: dict[str, list[Part]] = {}
    for part in (kind(host, project) for kind in PARTS):
        if part.path:
            by_file.setdefault(part.path, []).append(part)
    return by_file

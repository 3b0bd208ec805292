"""Where Cursor keeps its settings."""

import os

from ctxwatch.clients.install import Host, Places
from ctxwatch.formats.config_files import home


class CursorHost(Host):
    name, title = "cursor", "Cursor"
    tools = "all"
    to_do = "Restart it, and check that ctxwatch is switched on in its MCP settings."

    def folder(self) -> str:
        return home(".cursor")

    def places(self, project: str | None) -> Places:
        folder = os.path.join(project, ".cursor") if project else self.folder()
        return Places(os.path.join(folder, "mcp.json"))

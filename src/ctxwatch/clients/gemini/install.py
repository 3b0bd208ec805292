"""Where Gemini CLI keeps its settings."""

import os

from ctxwatch.clients.gemini import homes
from ctxwatch.clients.install import Host, Places


class GeminiHost(Host):
    name, title, program = "gemini", "Gemini CLI", "gemini"
    to_do = "Restart it. It starts MCP servers only in folders that you trust."

    def folder(self) -> str:
        return homes()[0]

    def places(self, project: str | None) -> Places:
        folder = os.path.join(project, ".gemini") if project else self.folder()
        settings = os.path.join(folder, "settings.json")
        return Places(settings, hooks=settings)

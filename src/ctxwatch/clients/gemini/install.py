"""Where Gemini CLI keeps its settings."""

import os
import shutil

from ctxwatch.clients.gemini import homes, settings
from ctxwatch.clients.install import Host, Places
from ctxwatch.formats.config_files import folders_above, load_json
from ctxwatch.formats.values import name


class GeminiHost(Host):
    name, title, program = "gemini", "Gemini CLI", "gemini"
    tested_version = "0.72.0"
    to_do = "Restart it. It starts MCP servers only in folders that you trust."

    def folder(self) -> str:
        return homes()[0]

    def installed_version(self) -> str | None:
        """From its npm package. On Windows, that lies beside the command and not above it."""
        if not (program := shutil.which("gemini")):
            return None
        beside = os.path.join(os.path.dirname(program), "node_modules", "@google", "gemini-cli")
        for folder in (*folders_above(os.path.realpath(program))[1:3], beside):
            package = load_json(os.path.join(folder, "package.json"))
            if package.get("name") == "@google/gemini-cli":
                return name(package.get("version")) or None
        return None

    def hook_blockers(self, cwd: str) -> list[tuple[str, str]]:
        is_on, path = settings.lookup(settings.layers(self.folder(), cwd), "hooksConfig", "enabled")
        return [("hooksConfig.enabled", path)] if is_on is False else []

    def places(self, project: str | None) -> Places:
        folder = os.path.join(project, ".gemini") if project else self.folder()
        settings = os.path.join(folder, "settings.json")
        return Places(settings, hooks=settings)

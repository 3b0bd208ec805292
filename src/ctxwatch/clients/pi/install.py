"""Where pi keeps its extensions and MCP servers."""

import os
from typing import ClassVar

from ctxwatch.clients.install import Host, Places
from ctxwatch.clients.pi import settings
from ctxwatch.formats.values import name, names

_EXTENSION = "ctxwatch.js"


class PiHost(Host):
    name = title = program = "pi"
    tested_version = "1.11.0"
    to_do = "Restart it, or run /reload. It loads a project's own files only if you trust it."
    server_fields: ClassVar = {"exposure": "direct"}  # else only a script could call the tools

    def folder(self) -> str:
        return settings.homes()[0]

    def is_found(self) -> bool:
        """By its folder alone: other programs are named `pi` too."""
        return os.path.isdir(self.folder())

    def installed_version(self) -> str | None:
        return name(settings.of_user().get("lastChangelogVersion")) or None

    def hook_blockers(self, cwd: str) -> list[tuple[str, str]]:
        """`pi config` switches an extension off by listing its path after a minus."""
        listed = names(settings.of_user().get("extensions"))
        is_off = any(each.startswith(("-", "!")) and each.endswith(_EXTENSION) for each in listed)
        return [("extensions", settings.own_file("settings.json"))] if is_off else []

    def places(self, project: str | None) -> Places:
        folder = os.path.join(project, ".pi") if project else self.folder()
        extension = os.path.join(folder, "extensions", _EXTENSION)
        return Places(os.path.join(folder, "mcp.json"), plugin=extension)

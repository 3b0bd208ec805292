"""Where Cursor keeps its settings."""

import os
from typing import ClassVar

from ctxwatch.clients.install import HookCommand, Host, Places
from ctxwatch.core.events import Json
from ctxwatch.formats.config_files import home


class CursorHost(Host):
    name, title = "cursor", "Cursor"
    tools = "all"
    to_do = "Restart it, and check that ctxwatch is switched on in its MCP settings."
    has_hook_groups = refreshes_status_line = has_shell_for_status_line = False
    hook_file_fields: ClassVar = {"version": 1}

    def folder(self) -> str:
        return home(".cursor")

    def places(self, project: str | None) -> Places:
        folder = os.path.join(project, ".cursor") if project else self.folder()
        servers, hooks = (os.path.join(folder, file) for file in ("mcp.json", "hooks.json"))
        return Places(servers, hooks=hooks, status_line=None if project else self._cli_settings())

    def hook_entry(self, event: str, command: HookCommand) -> Json:
        return {"command": command.native, "timeout": command.timeout}

    def _cli_settings(self) -> str | None:
        """None until the CLI has made the file, which must hold more than a status line."""
        xdg = os.environ.get("XDG_CONFIG_HOME")
        folders = (os.environ.get("CURSOR_CONFIG_DIR"), xdg and f"{xdg}/cursor", self.folder())
        paths = (os.path.join(folder, "cli-config.json") for folder in folders if folder)
        return next(filter(os.path.isfile, paths), None)

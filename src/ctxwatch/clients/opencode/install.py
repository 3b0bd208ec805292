"""Where OpenCode keeps its settings."""

import os
from typing import Any, ClassVar

from ctxwatch.clients.install import Host, Places
from ctxwatch.clients.opencode import settings
from ctxwatch.clients.opencode.folders import config_folder, databases
from ctxwatch.clients.opencode.tools import OWN_SERVER
from ctxwatch.core.events import Json
from ctxwatch.formats.config_files import load_jsonc
from ctxwatch.formats.values import mapping, sequence


class OpenCodeHost(Host):
    name, title, program = "opencode", "OpenCode", "opencode"
    tested_version = "1.19.5"
    to_do = "Restart it."
    server_fields: ClassVar = {"type": "local"}
    server_variables_key = "environment"
    allows_trailing_commas = True

    def folder(self) -> str:
        return config_folder()

    def is_found(self) -> bool:
        """Also by its sessions, which are not in the folder of its settings."""
        return super().is_found() or any(map(os.path.isfile, databases()))

    def places(self, project: str | None) -> Places:
        folder = os.path.join(project, ".opencode") if project else self.folder()
        paths = [os.path.join(project or folder, file) for file in settings.FILES]
        chosen = max(reversed(paths), key=_fitness)
        return Places(chosen, ("mcp",), plugin=os.path.join(folder, "plugins", "ctxwatch.js"))

    def server_command(self, words: list[str]) -> Json:
        return {"command": words}

    def server_words(self, entry: Json) -> list[Any]:
        return sequence(entry.get("command"))

    def hook_blockers(self, cwd: str) -> list[tuple[str, str]]:
        return [("OPENCODE_PURE", "the environment")] if settings.is_set("OPENCODE_PURE") else []


def _fitness(path: str) -> tuple[bool, bool, bool]:
    """Both files are merged. Our server stays where it is, or else joins the user's others."""
    servers = mapping(load_jsonc(path).get("mcp"))
    return OWN_SERVER in servers, bool(servers), os.path.exists(path)

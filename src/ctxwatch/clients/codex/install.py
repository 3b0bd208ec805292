"""Where Codex keeps its settings."""

import os

from ctxwatch.clients.codex.folders import homes
from ctxwatch.clients.install import Host, Places


class CodexHost(Host):
    name, title, program = "codex", "Codex", "codex"
    to_do = (
        "Start `codex` and trust the hooks when it asks, or in /hooks. Until then it skips them."
    )

    def folder(self) -> str:
        return homes()[0]

    def places(self, project: str | None) -> Places:
        folder = os.path.join(project, ".codex") if project else self.folder()
        config, hooks = (os.path.join(folder, file) for file in ("config.toml", "hooks.json"))
        return Places(config, ("mcp_servers",), hooks)

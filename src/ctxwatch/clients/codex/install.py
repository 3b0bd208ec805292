"""Where Codex keeps its settings."""

import os

from ctxwatch.clients.codex import settings
from ctxwatch.clients.codex.folders import homes
from ctxwatch.clients.install import Host, Places
from ctxwatch.formats.config_files import load_toml
from ctxwatch.formats.values import mapping


class CodexHost(Host):
    name, title, program = "codex", "Codex", "codex"
    tested_version = "0.177.3"
    to_do = (
        "Start `codex` and trust the hooks when it asks, or in /hooks. Until then it skips them."
    )

    def folder(self) -> str:
        return homes()[0]

    def hook_blockers(self, cwd: str) -> list[tuple[str, str]]:
        policy = settings.system_file("requirements.toml")
        if load_toml(policy).get("allow_managed_hooks_only") is True:
            return [("allow_managed_hooks_only", policy)]
        for path in (policy, *settings.layers(cwd)):
            features = mapping(load_toml(path).get("features"))
            for key in ("hooks", "codex_hooks"):  # the second is the older name
                if key in features:
                    return [(f"features.{key}", path)] if features[key] is False else []
        return []

    def places(self, project: str | None) -> Places:
        folder = os.path.join(project, ".codex") if project else self.folder()
        config, hooks = (os.path.join(folder, file) for file in ("config.toml", "hooks.json"))
        return Places(config, ("mcp_servers",), hooks)

"""A plugin in JavaScript, for a client that has no command hooks. The whole file is ours."""

import json
import re
from importlib.resources import files
from typing import Any

from ctxwatch.clients import client_named
from ctxwatch.clients.hooks import CLIENT_TIMEOUT_S
from ctxwatch.clients.install import Keys
from ctxwatch.formats.values import mapping
from ctxwatch.setup.documents import Document
from ctxwatch.setup.shells import Launcher

ENDINGS = (".js", ".mjs", ".ts")
_HEADER = "// Written by `ctxwatch install`. `ctxwatch uninstall` removes it."
_HOOK = re.compile(r"^const HOOK = (\{.*\});\r?$", re.MULTILINE)


def plugin_text(client: str, launcher: Launcher) -> str:
    """How to run the hook, then the shared `ask`, then the `plugin.js` of the client's folder."""
    hook = {
        "command": [*launcher.words, "hook", client],
        "env": launcher.variables,
        "timeout_ms": CLIENT_TIMEOUT_S * 1000,
    }
    packages = ("ctxwatch.clients", client_named(client).__module__)
    code = [files(package).joinpath("plugin.js").read_text("utf-8") for package in packages]
    return "\n".join([_HEADER, f"const HOOK = {json.dumps(hook)};\n", *code])


class PluginDocument(Document):
    """Its data is the `HOOK` that it runs: none in another's file. It is only replaced whole."""

    def replace(self, text: str) -> None:
        self._use(text)

    def _parse(self, text: str) -> dict[str, Any]:
        found = _HOOK.search(text) if text.startswith(_HEADER) else None
        try:
            return mapping(json.loads(found[1])) if found else {}
        except ValueError:
            return {}

    def _with(self, keys: Keys, value: Any) -> str:
        raise TypeError("a plugin has no keys to set")

    def _without(self, keys: Keys) -> str:
        raise TypeError("a plugin has no keys to remove")

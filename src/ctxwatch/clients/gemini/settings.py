"""Gemini CLI's settings files, in the order in which it applies them."""

import os
import sys
from typing import Any

from ctxwatch.formats.config_files import folders_above, load_json, system_path
from ctxwatch.formats.values import mapping

_SYSTEM_FILES = {
    "darwin": "/Library/Application Support/GeminiCli/settings.json",
    "win32": r"C:\ProgramData\gemini-cli\settings.json",
}


def layers(user_folder: str, cwd: str | None) -> list[str]:
    """Strongest first. A project's file counts only in the folder where the client started."""
    usual = system_path(_SYSTEM_FILES.get(sys.platform, "/etc/gemini-cli/settings.json"))
    system = os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or usual
    beside = os.path.join(os.path.dirname(system), "system-defaults.json")
    defaults = os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or beside
    paths = [system, os.path.join(user_folder, "settings.json"), defaults]
    if cwd and not _is_distrusted(user_folder, cwd):
        paths.insert(1, os.path.join(cwd, ".gemini", "settings.json"))
    return paths


def lookup(paths: list[str], section: str, key: str) -> tuple[Any, str]:
    """A setting's value, and the file that decides it."""
    for path in paths:
        if key in (values := mapping(load_json(path).get(section))):
            return values[key], path
    return None, ""


def _is_distrusted(user_folder: str, cwd: str) -> bool:
    """Only where the user said so: trust can also come from an editor or a flag, unseen."""
    rules = load_json(os.path.join(user_folder, "trustedFolders.json"))
    return next((rules[f] for f in folders_above(cwd) if f in rules), None) == "DO_NOT_TRUST"

"""Claude Code's settings files, in the order in which it applies them."""

import os
import sys

from ctxwatch.clients.claude_code.folders import config_folders
from ctxwatch.core.events import Json
from ctxwatch.formats.config_files import (
    files_in,
    home,
    json_entry,
    load_json,
    main_checkout,
    system_path,
)

_MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}


def managed_files() -> list[str]:
    """An organisation's settings, strongest first: those from its server, then the machine's."""
    folder = system_path(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"))
    return [
        os.path.join(config_folders()[0], "remote-settings.json"),
        *reversed(files_in(os.path.join(folder, "managed-settings.d"), ".json")),
        os.path.join(folder, "managed-settings.json"),
    ]


def own_files(cwd: str | None) -> list[str]:
    """Strongest first. Only the local file is also read from the repository's root."""
    paths = [os.path.join(config_folders()[0], "settings.json")]
    if cwd:
        root = main_checkout(cwd)
        folders = [cwd] if root in (cwd, home()) else [root, cwd]
        local = (os.path.join(folder, ".claude", "settings.local.json") for folder in folders)
        paths[:0] = [*local, os.path.join(cwd, ".claude", "settings.json")]
    return paths


def layers(cwd: str | None) -> list[Json]:
    """Strongest first."""
    found = [load_json(path) for path in (*managed_files(), *own_files(cwd))]
    # Its state file can hold variables too, and in older versions one switch.
    for state in (os.path.join(config_folders()[0], ".claude.json"), home(".claude.json")):
        found += [json_entry(state, "autoCompactEnabled"), json_entry(state, "env", "_COMPACT")]
    return found

"""Codex's settings files, in the order in which it applies them."""

import os
import sys
from typing import Any

from ctxwatch.clients.codex.folders import homes
from ctxwatch.formats.config_files import (
    files_in,
    folders_above,
    load_toml,
    main_checkout,
    system_path,
    toml_value,
)
from ctxwatch.formats.values import mapping, string

_PROFILE_ENDING = ".config.toml"


def system_file(name: str) -> str:
    on_windows = os.path.join(os.environ.get("PROGRAMDATA", r"C:\ProgramData"), "OpenAI", "Codex")
    return os.path.join(system_path(on_windows if sys.platform == "win32" else "/etc/codex"), name)


def profiles() -> dict[str, str]:
    """The file of each profile, by the name that `codex --profile` takes."""
    paths = files_in(homes()[0], _PROFILE_ENDING)
    return {os.path.basename(path).removesuffix(_PROFILE_ENDING): path for path in paths}


def layers(cwd: str | None, profile: str | None = None) -> list[str]:
    """Strongest first. `profile` is a profile's file."""
    user = os.path.join(homes()[0], "config.toml")
    own = [*([profile] if profile else []), user, system_file("config.toml")]
    managed = system_file("managed_config.toml")
    if sys.platform == "win32":
        managed = os.path.join(homes()[0], "managed_config.toml")
    return [managed, *(_project_files(cwd, own) if cwd else ()), *own]


def value(paths: list[str], key: str) -> Any:
    return next((found for path in paths if (found := toml_value(path, key)) is not None), None)


def _project_files(cwd: str, own: list[str]) -> list[str]:
    """From the working folder up to the project's root, as far as the user trusts them."""
    above = folders_above(cwd)
    files = {folder: os.path.join(folder, ".codex", "config.toml") for folder in above}
    files = {
        folder: path for folder, path in files.items() if path not in own and os.path.isfile(path)
    }
    if not files:
        return []
    markers = value(own, "project_root_markers")
    markers = [m for m in markers if string(m)] if isinstance(markers, list) else [".git"]
    marked = (f for f in above if any(os.path.exists(os.path.join(f, m)) for m in markers))
    root = next(marked, above[0])
    return [
        files[folder]
        for folder in above[: above.index(root) + 1]
        if folder in files and _is_trusted([folder, root, main_checkout(cwd)], own)
    ]


def _is_trusted(folders: list[str], own: list[str]) -> bool:
    """The first of the folders that the user has decided on counts."""
    levels = {
        os.path.normcase(os.path.normpath(folder)): mapping(entry).get("trust_level")
        for path in reversed(own)
        for folder, entry in mapping(load_toml(path).get("projects")).items()
    }
    spellings = (os.path.normcase(s) for f in folders for s in (os.path.realpath(f), f))
    return next(filter(None, map(levels.get, spellings)), None) == "trusted"

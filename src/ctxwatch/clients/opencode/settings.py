"""OpenCode's settings: files that it merges, key by key."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ctxwatch.clients.opencode.folders import config_folder
from ctxwatch.core.events import Json
from ctxwatch.formats.config_files import folders_above, home, load_jsonc, parse_jsonc, system_path
from ctxwatch.formats.values import mapping

FILES = ("opencode.jsonc", "opencode.json")  # the stronger first
_MANAGED = {
    "darwin": "/Library/Application Support/opencode",
    "win32": os.path.join(os.environ.get("PROGRAMDATA", r"C:\ProgramData"), "opencode"),
}


def section(cwd: str | None, *keys: str) -> Json:
    """The object under some keys, with each of its values from the strongest layer."""
    merged: Json = {}
    for found in sections(cwd, *keys):
        merged = found | merged
    return merged


def sections(cwd: str | None, *keys: str) -> Iterator[Json]:
    """The object under some keys in each layer, the strongest first."""
    for layer in _layers(cwd):
        value: Any = layer
        for key in keys:
            value = mapping(value).get(key)
        yield mapping(value)


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true")


def _layers(cwd: str | None) -> Iterator[Json]:
    yield from _in_folders(system_path(_MANAGED.get(sys.platform, "/etc/opencode")))
    with suppress(ValueError, RecursionError):
        yield mapping(parse_jsonc(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}"))
    project = [] if is_set("OPENCODE_DISABLE_PROJECT_CONFIG") else _up_to_checkout(cwd)
    dotted = (os.path.join(folder, ".opencode") for folder in (home(), *reversed(project)))
    yield from _in_folders(os.environ.get("OPENCODE_CONFIG_DIR", ""), *dotted, *project)
    yield load_jsonc(os.environ.get("OPENCODE_CONFIG", ""))
    yield from _in_folders(config_folder())
    yield load_jsonc(os.path.join(config_folder(), "config.json"))


def _in_folders(*folders: str) -> Iterator[Json]:
    return (load_jsonc(os.path.join(each, file)) for each in folders if each for file in FILES)


def _up_to_checkout(cwd: str | None) -> list[str]:
    folders = folders_above(cwd) if cwd else []
    roots = (n for n, each in enumerate(folders, 1) if os.path.exists(os.path.join(each, ".git")))
    return folders[: next(roots, None)]

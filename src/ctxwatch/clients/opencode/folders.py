"""Where OpenCode keeps things. It follows the XDG variables on every platform."""

import os

from ctxwatch.formats.config_files import files_in, home


def config_folder() -> str:
    return _folder("XDG_CONFIG_HOME", ".config")


def cache_folder() -> str:
    return _folder("XDG_CACHE_HOME", ".cache")


def databases() -> list[str]:
    """The one in use first. A build from another release channel has its own."""
    usual = os.path.join(_data_folder(), "opencode.db")
    others = filter(is_database, files_in(_data_folder(), ".db"))
    return list(dict.fromkeys(filter(None, (_chosen_database(), usual, *others))))


def is_database(path: str) -> bool:
    if path.endswith(".db") and os.path.basename(path).startswith("opencode"):
        return True
    chosen = _chosen_database()
    return bool(chosen) and path in (chosen, os.path.realpath(chosen))


def _chosen_database() -> str:
    chosen = os.environ.get("OPENCODE_DB", "")
    return "" if chosen in ("", ":memory:") else os.path.join(_data_folder(), chosen)


def _data_folder() -> str:
    return _folder("XDG_DATA_HOME", ".local", "share")


def _folder(variable: str, *usual: str) -> str:
    return os.path.join(os.environ.get(variable) or home(*usual), "opencode")

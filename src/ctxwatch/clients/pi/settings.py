"""pi's settings files."""

import os

from ctxwatch.core.events import Json
from ctxwatch.formats.config_files import folders_above, folders_from, home, load_json
from ctxwatch.formats.values import name

FOLDER_VARIABLE = "PI_CODING_AGENT_DIR"


def homes() -> list[str]:
    """The folder in use first."""
    return list(dict.fromkeys([*folders_from(FOLDER_VARIABLE), home(".pi", "agent")]))


def own_file(file: str) -> str:
    return os.path.join(homes()[0], file)


def of_user() -> Json:
    return load_json(own_file("settings.json"))


def of_project(cwd: str | None) -> Json:
    """It counts only in the folder where pi started, and only if that is trusted."""
    return load_json(os.path.join(cwd, ".pi", "settings.json")) if cwd else {}


def is_trusted(cwd: str) -> bool | None:
    """None where pi asks at each start, and the answer leaves no trace."""
    saved = load_json(own_file("trust.json"))
    decisions = (saved.get(folder) for folder in folders_above(cwd))
    by_default = {"always": True, "never": False}.get(name(of_user().get("defaultProjectTrust")))
    return next((each for each in decisions if type(each) is bool), by_default)


def session_folders() -> list[str]:
    """The one that the user's settings name. A relative one differs with each project."""
    folder = os.path.expanduser(name(of_user().get("sessionDir")))
    return [folder] if os.path.isabs(folder) else []

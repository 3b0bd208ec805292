"""Find the outside programs that tests run."""

import os
import shutil
from pathlib import Path
from typing import NoReturn

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
PINNED_FOLDER = CHECKOUT / ".tools/node/node_modules/.bin"
# pi lies apart, beside the newer Node.js that only it needs.
PI_FOLDER = CHECKOUT / ".tools/node/pi/node_modules/.bin"
# Never taken from PATH, where they would be the user's own, at some other version.
PINNED = ("ccusage", "claude", "codex", "copilot", "gemini", "opencode", "pi")
# Where scripts/test and Debian put the database servers.
_SERVICE_FOLDERS = [CHECKOUT / ".tools/services/bin", *Path("/usr/lib/postgresql").glob("*/bin")]


def require_program(name: str) -> Path:
    """Return its path. Without it the test skips, but fails in CI, where a skip goes unseen."""
    path = os.pathsep.join([os.environ.get("PATH", ""), *map(str, _SERVICE_FOLDERS)])
    pinned = PI_FOLDER if name == "pi" else PINNED_FOLDER
    found = shutil.which(name, path=pinned if name in PINNED else path)
    if found:
        return Path(found)
    remedy = "scripts/test installs it if npm exists" if name in PINNED else "put it on PATH"
    return _go_without(name, remedy)


def require_module(name: str) -> Path:
    """The folder of an npm package that has no command."""
    folder = PINNED_FOLDER.parent / name
    return folder if folder.is_dir() else _go_without(name, "scripts/test installs it")


def _go_without(name: str, remedy: str) -> NoReturn:
    reason = f"{name} is not installed: {remedy}"
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)

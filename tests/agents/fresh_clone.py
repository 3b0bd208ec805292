"""A clone of this checkout, as a new user would get it once all changes are committed."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.agents.programs import CHECKOUT, require_program


def shared_clone(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """One clone for the whole test run, as setting it up takes a while. Do not change it."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "clone"
    if not shared.exists():
        draft = tmp_path_factory.mktemp("clone-draft")
        clone_with_changes(CHECKOUT, draft)
        with suppress(OSError):  # another worker was first
            draft.rename(shared)
    return shared


def clone_with_changes(source: Path, target: Path) -> None:
    def git(*arguments: str | Path) -> bytes:
        return subprocess.check_output([require_program("git"), "-C", source, *arguments])

    git("clone", "--quiet", ".", target)
    changed = git("diff", "HEAD", "--name-only", "--no-renames", "-z")
    untracked = git("ls-files", "--others", "--exclude-standard", "-z")
    for name in os.fsdecode(changed + untracked).split("\0")[:-1]:
        (target / name).unlink(missing_ok=True)
        if (source / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, target / name)


def run_command(clone: Path, *arguments: str) -> list[str | Path]:
    """The command line of the clone's scripts/run on this platform."""
    if sys.platform == "win32":
        powershell = [require_program("powershell"), "-NoProfile", "-ExecutionPolicy", "Bypass"]
        return [*powershell, "-File", clone / "scripts/run.ps1", *arguments]
    return [clone / "scripts/run", *arguments]

"""Acting as another member of the team."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def member(user, host="laptop", url=None):
    """With files and a transcript folder of their own. It gives that folder."""
    folder = Path.home() / f"{user}-{host}"
    variables = {
        "CTXWATCH_DATABASE_URL": url or os.environ["CTXWATCH_DATABASE_URL"],
        "CTXWATCH_SYSTEM_ROOT": folder / "system",
        "CTXWATCH_HOME": folder / "ctxwatch",
        "CLAUDE_CONFIG_DIR": folder / "claude",
        "CTXWATCH_TRANSCRIPTS": folder / "claude/projects",
        "CTXWATCH_USER_NAME": user,
        "CTXWATCH_HOST_NAME": host,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, str(value))
        yield folder

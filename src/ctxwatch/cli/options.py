"""Options that several commands share."""

import os
from datetime import date
from typing import Annotated, Literal

from cyclopts import Parameter

from ctxwatch.files import project_of

AsJson = Annotated[bool, Parameter(name="--json", help="Print JSON, and nothing else.")]
NoRedact = Annotated[bool, Parameter(help="Show secrets as they are.")]
Project = Annotated[str | None, Parameter(help="Only this project: its folder, or its name.")]
ClientName = Annotated[
    Literal["claude-code", "codex", "gemini"] | None, Parameter(help="Only this client.")
]
Since = Annotated[date | None, Parameter(help="From this day on, as YYYY-MM-DD.")]
Until = Annotated[date | None, Parameter(help="Up to and with this day.")]


def project_named(name: str | None) -> str | None:
    """A folder, such as `.`, stands for its project. A bare name stays one."""
    if name and (name in (".", "..") or os.sep in name) and os.path.isdir(name):
        return project_of(os.path.realpath(name))
    return name

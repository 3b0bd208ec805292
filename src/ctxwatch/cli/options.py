"""Options that several commands share."""

import os
from datetime import date
from typing import Annotated

from cyclopts import Parameter

from ctxwatch.clients import CLIENTS
from ctxwatch.files import project_of
from ctxwatch.settings.tool_sets import tool_sets


def are_tool_sets(_: object, names: str | None) -> None:
    if names is not None:
        tool_sets(names)


def _is_client(_: object, name: str | None) -> None:
    if name is not None and name not in CLIENTS:
        raise ValueError(f"Choose from {', '.join(CLIENTS)}.")


AsJson = Annotated[bool, Parameter(name="--json", help="Print JSON, and nothing else.")]
NoRedact = Annotated[bool, Parameter(help="Show secrets as they are.")]
Project = Annotated[str | None, Parameter(help="Only this project: its folder, or its name.")]
ClientName = Annotated[
    str | None, Parameter(help=f"Only this client: {', '.join(CLIENTS)}.", validator=_is_client)
]
User = Annotated[str | None, Parameter(help="Only the runs that this user recorded.")]
Host = Annotated[str | None, Parameter(help="Only the runs that this machine recorded.")]
Since = Annotated[date | None, Parameter(help="From this day on, as YYYY-MM-DD.")]
Until = Annotated[date | None, Parameter(help="Up to and with this day.")]


def project_named(name: str | None) -> str | None:
    """A folder, such as `.`, stands for its project. A bare name stays one."""
    if name and (name in (".", "..") or os.sep in name) and os.path.isdir(name):
        return project_of(os.path.realpath(name))
    return name

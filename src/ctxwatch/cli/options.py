"""Options that several commands share."""

import os
import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Annotated

from cyclopts import Parameter, Token

from ctxwatch.clients import client_titles
from ctxwatch.core.projects import NO_PROJECT, project_of
from ctxwatch.core.settings.tool_sets import tool_sets


def are_tool_sets(_: object, names: str | None) -> None:
    if names is not None:
        tool_sets(names)


def _is_client(_: object, name: str | None) -> None:
    if name is not None and name not in client_titles():
        raise ValueError(f"Choose from {', '.join(client_titles())}.")


def _day(_: object, tokens: Sequence[Token]) -> date:
    typed = tokens[0].value.strip().lower()
    typed = {"today": "0d", "yesterday": "1d"}.get(typed, typed)
    if ago := re.fullmatch(r"(\d{1,4}) ?([dw])", typed):
        return datetime.now().astimezone().date() - timedelta(
            days=int(ago[1]) * (7 if ago[2] == "w" else 1)
        )
    try:
        return date.fromisoformat(typed)
    except ValueError:
        raise ValueError("Give a day as YYYY-MM-DD, or how long ago, such as 7d or 4w.") from None


AsJson = Annotated[bool, Parameter(name="--json", help="Print JSON, and nothing else.")]
NoRedact = Annotated[bool, Parameter(help="Show secrets as they are.")]
Project = Annotated[
    str | None, Parameter(help="Only this project: its folder, its name, or `none`.")
]
ClientName = Annotated[
    str | None,
    Parameter(help=f"Only this client: {', '.join(client_titles())}.", validator=_is_client),
]
User = Annotated[str | None, Parameter(help="Only the runs that this user recorded.")]
Host = Annotated[str | None, Parameter(help="Only the runs that this machine recorded.")]
Since = Annotated[
    date | None,
    Parameter(
        help="The first day: YYYY-MM-DD, today, yesterday, or an age such as 7d or 4w.",
        converter=_day,
    ),
]
Until = Annotated[
    date | None, Parameter(help="The last day, written like --since.", converter=_day)
]


def project_named(name: str | None) -> str | None:
    """A folder, such as `.`, stands for its project. A bare name stays one.

    A project that is called none is reached by its folder.
    """
    if name == "none":
        return NO_PROJECT
    if name and (name in (".", "..") or os.sep in name) and os.path.isdir(name):
        return project_of(os.path.realpath(name))
    return name

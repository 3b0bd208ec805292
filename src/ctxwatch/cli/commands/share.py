import os
from typing import Annotated

from cyclopts import Parameter

from ctxwatch.actions.sharing import list_shares, start_sharing, stop_sharing
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.core.errors import UsageError
from ctxwatch.core.events import Json
from ctxwatch.core.projects import project_of
from ctxwatch.core.wording import one_line, plural, utc_minute
from ctxwatch.ingest.workspace import Workspace


def share(
    url: str | None = None,
    /,
    *,
    text: bool = False,
    is_listing: Annotated[bool, Parameter(name="--list")] = False,
    stop: bool = False,
    project: str = ".",
    as_json: AsJson = False,
) -> None:
    """Send this project's runs to a team's database, from now on.

    Parameters
    ----------
    url
        postgresql://USER:PASSWORD@HOST:PORT/DATABASE. With none, what is shared is listed.
    text
        Also send prompts, replies, commands and their output, redacted.
    is_listing
        List the shared projects, and bring each up to date.
    stop
        Send no more. What the team has stays there.
    project
        The project's folder, if not this one.
    """
    if (text and not url) or sum(map(bool, (url, is_listing, stop))) > 1:
        raise UsageError("give a URL, with or without --text; or --list; or --stop.")
    folder = project_of(os.path.realpath(os.path.expanduser(project)))
    report: Json | list[Json]
    with Workspace() as workspace:
        if stop:
            report = stop_sharing(folder)
            lines = [f"Stopped sharing {_line(report)}"]
        elif url:
            report = start_sharing(workspace, folder, url, text)
            lines = [
                f"Sharing {_line(report)}",
                "New activity is sent while `ctxwatch` or `ctxwatch serve` runs, and by"
                " `ctxwatch sync`. `ctxwatch share --stop` ends it.",
            ]
        else:
            report = list_shares(workspace)
            lines = [line for each in report for line in _listed(each)] or ["Nothing is shared."]
    output.print_report(report, as_json, *map(one_line, lines))


def _line(share: Json) -> str:
    what = "numbers and redacted text" if share["text"] else "numbers only"
    return f"{share['project']} with {share['database']}: {what}."


def _listed(share: Json) -> list[str]:
    since = utc_minute(share["since"])
    state = share.get("error") or f"{plural(share.get('runs') or 0, 'run')}, up to date"
    skipped = (f"Not sent: {run_id}, as {why}." for run_id, why in share.get("skipped", {}).items())
    return [f"{_line(share)} Since {since}; {state}.", *skipped]

import os
import sys
from contextlib import suppress
from getpass import getpass
from typing import Annotated

from cyclopts import Parameter

from ctxwatch.actions.sharing import list_shares, start_sharing, stop_sharing
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.core.errors import CtxwatchError, UsageError
from ctxwatch.core.events import Json
from ctxwatch.core.projects import project_of
from ctxwatch.core.wording import one_line, plural, utc_minute
from ctxwatch.ingest.workspace import Workspace

TOKEN_VARIABLE = "CTXWATCH_SHARE_TOKEN"


def share(
    url: str | None = None,
    /,
    *,
    text: bool = False,
    is_open: Annotated[bool, Parameter(name="--open")] = False,
    allow_http: bool = False,
    is_listing: Annotated[bool, Parameter(name="--list")] = False,
    stop: bool = False,
    project: str = ".",
    as_json: AsJson = False,
) -> None:
    """Send this project's runs to a team, from now on.

    Parameters
    ----------
    url
        A team's server, as https://HOST, with your token in CTXWATCH_SHARE_TOKEN or typed in. Or
        its database, as postgresql://USER:PASSWORD@HOST/DATABASE. With none, shares are listed.
    text
        Also send prompts, replies, commands and their output, redacted.
    is_open
        Let every member read that text. Without it, only you and the admins can.
    allow_http
        Accept http:// for another machine, although the network then sees the token and all data.
    is_listing
        List the shared projects, and bring each up to date.
    stop
        Send no more. What the team has stays there.
    project
        The project's folder, if not this one.
    """
    if ((text or allow_http) and not url) or sum(map(bool, (url, is_listing, stop))) > 1:
        raise UsageError("give a URL, with or without --text; or --list; or --stop.")
    if is_open and not text:
        raise UsageError("--open lets the team read the text that --text sends: give both.")
    folder = project_of(os.path.realpath(os.path.expanduser(project)))
    report: Json | list[Json]
    with Workspace() as workspace:
        if stop:
            report = stop_sharing(folder)
            lines = [f"Stopped sharing {_line(report)}"]
            if report["text"]:
                lines.append(
                    "The team keeps what was sent, and text that you opened stays open."
                    " Sharing again without --open closes it."
                )
        elif url:
            report = start_sharing(
                workspace,
                folder,
                url,
                _token,
                with_text=text,
                is_open=is_open,
                allows_http=allow_http,
            )
            lines = [
                f"Sharing {_line(report)}",
                "New activity is sent while `ctxwatch` or `ctxwatch serve` runs, and by"
                " `ctxwatch sync`. `ctxwatch share --stop` ends it.",
            ]
        else:
            report = list_shares(workspace)
            lines = [line for each in report for line in _listed(each)] or ["Nothing is shared."]
    output.print_report(report, as_json, *map(one_line, lines))


def _token(saved: str | None) -> str:
    if given := os.environ.get(TOKEN_VARIABLE):
        return given
    if sys.stdin and sys.stdin.isatty():
        prompt = f"Your token{' (Enter keeps the saved one)' if saved else ''}: "
        with suppress(EOFError):
            saved = getpass(prompt) or saved
    if not saved:
        raise CtxwatchError(
            f"a server needs your token, which `ctxwatch user add` prints: set {TOKEN_VARIABLE}"
        )
    return saved


def _line(share: Json) -> str:
    what = "numbers and redacted text" if share["text"] else "numbers only"
    what += ", open to the team" if share.get("open") else ""
    owner = f", as {share['user']}" if "user" in share else ""
    return f"{share['project']} with {share['database']}{owner}: {what}."


def _listed(share: Json) -> list[str]:
    since = utc_minute(share["since"])
    state = share.get("error") or f"{plural(share.get('runs') or 0, 'run')}, up to date"
    skipped = (f"Not sent: {run_id}, as {why}." for run_id, why in share.get("skipped", {}).items())
    return [f"{_line(share)} Since {since}; {state}.", *skipped]

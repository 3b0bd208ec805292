"""The commands that fill the store, and take things out of it."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from cyclopts import Parameter, Token

from ctxwatch.actions import deleting, upkeep
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.core.wording import one_line, plural, utc_minute
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.problems import searched_folders
from ctxwatch.sources.discovery import folders_of

_DAY_MS = 86_400_000
_UNITS = {"h": _DAY_MS // 24, "d": _DAY_MS, "": _DAY_MS, "w": 7 * _DAY_MS}
Yes = Annotated[bool, Parameter(name=("--yes", "-y"), help="Do not ask, even on a terminal.")]


def sync(*, no_text: bool = False, as_json: AsJson = False) -> None:
    """Catch up with all transcripts once, deliver the alerts that are due, and feed shares.

    Parameters
    ----------
    no_text
        Store the numbers only. A later sync adds the text.
    """
    with Workspace() as workspace, output.progress_bar() as on_progress:
        report = upkeep.sync(workspace, not no_text, on_progress)
    if as_json:
        output.print_json(report)
    elif not report["transcripts"]:
        from ctxwatch.cli.views.gauges import nothing_found

        print(*nothing_found(searched_folders(folders_of(workspace.settings))), sep="\n")
    else:
        transcripts = plural(report["transcripts"], "transcript")
        runs = plural(report["runs"], "run")
        print(f"{transcripts}, {runs}, {report['updated_runs']:,} updated.")
        for file in report["problems"]:
            first, *others = file["problems"]
            print(f"{file['path']}: {first}" + (f" (and {len(others)} more)" if others else ""))
    for share in () if as_json else report["shares"]:
        lacking = f"leaves out {plural(len(share['skipped']), 'run')}:"
        state = lacking if share["skipped"] else "is up to date."
        state = f"waits: {share['error']}" if share["error"] else state
        print(one_line(f"Sharing {share['project']} {state}"))
        for run_id, why in share["skipped"].items():
            print(one_line(f"Not sent: {run_id}, as {why}."))
    for remains in () if as_json else report["remains"]:
        print(one_line(f"Not deleted yet: {remains}"))


def forget(
    run: str, /, *, dry_run: bool = False, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Delete a run and its subagents from the store for good. Transcripts are left alone.

    Parameters
    ----------
    run
        An id or its prefix, words of a title, or a transcript's path.
    dry_run
        Only say what would go.
    """
    if not run.strip():  # an unset shell variable must not come to mean the newest run
        raise CtxwatchError("name the run to forget")
    with Workspace() as workspace:
        output.catch_up(workspace)
        going = deleting.to_forget(workspace, run)
        run_id, *subagents = going["forgotten"]
        named = one_line(run_id) + (f" ({going['title']})" if going["title"] else "")
        named += f" and its {plural(len(subagents), 'subagent')}" if subagents else ""
        if dry_run:
            report = {"forgotten": going["forgotten"], "dry_run": True}
            return output.print_report(report, as_json, f"Would forget {named}.")
        if not yes and output.is_at_terminal():
            output.confirm(f"Forget {named} for good?")
        elif not yes and going["is_guess"]:
            raise CtxwatchError(
                f"no run has the id {run!r}, which is only a word in the title of {named}:"
                " to forget that run, give its id or add --yes"
            )
        report = deleting.forget(workspace, run_id)
    kept = "If its client keeps a transcript, that is still there."
    return _tell(report, as_json, f"Forgot {named}. {kept}")


def _age_ms(_: Any, tokens: Sequence[Token]) -> int:
    found = re.fullmatch(r"(\d{1,6}) ?([hdw]?)", tokens[0].value.strip().lower())
    if not found:
        raise ValueError("Give an age such as 12h, 30d or 8w.")
    return int(found[1]) * _UNITS[found[2]]


def prune(
    *,
    older_than: Annotated[int, Parameter(converter=_age_ms, show_default=False)] = 90 * _DAY_MS,
    dry_run: bool = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Drop old text from the store. Numbers, file names and commands stay.

    Parameters
    ----------
    older_than
        An age such as 12h, 30d or 8w. The default is 90d.
    dry_run
        Only count what would go.
    """
    with Workspace() as workspace:
        output.catch_up(workspace)
        if not dry_run and not yes and output.is_at_terminal():
            going = deleting.prune(workspace, older_than, dry_run=True)
            if going["items"]:
                output.confirm(f"Drop {_pruned(going)} for good?")
        report = deleting.prune(workspace, older_than, dry_run)
    line = f"{'Would drop' if dry_run else 'Dropped'} {_pruned(report)}."
    _tell(report, as_json, line)


def _tell(report: Json, as_json: bool, success: str) -> None:
    if as_json or not report["remains"]:
        output.print_report(report, as_json, success)
    if report["remains"]:
        raise CtxwatchError(f"not all is deleted. Still there: {' Also '.join(report['remains'])}")


def _pruned(report: Json) -> str:
    items, before = plural(report["items"], "item"), utc_minute(report["before"])
    return f"the text of {items} from before {before}"

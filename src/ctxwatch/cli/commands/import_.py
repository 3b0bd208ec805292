import os
import sys
from typing import Annotated

from cyclopts import Parameter

from ctxwatch.actions.importing import import_runs
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.compat.contextpulse.importing import import_pulse
from ctxwatch.core.errors import UsageError
from ctxwatch.core.events import Json
from ctxwatch.core.wording import one_line, plural
from ctxwatch.ingest.workspace import Workspace


def import_(
    file: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    from_contextpulse: str | None = None,
    as_json: AsJson = False,
) -> None:
    """Read sessions from an export. What is here already is left as it is.

    Parameters
    ----------
    file
        A file that `ctxwatch export` wrote, or - for stdin.
    from_contextpulse
        Instead, the URL of ContextPulse's PostgreSQL database, which is only read.
    """
    if file and not from_contextpulse:
        report = _import_file(file)
    elif from_contextpulse and not file:
        with Workspace() as workspace:
            report = import_pulse(workspace, from_contextpulse)
    else:
        raise UsageError("give either a FILE or --from-contextpulse URL.")
    if as_json:
        output.print_json(report)
        return
    print(
        f"Imported {plural(len(report['imported']), 'run')}; {len(report['unchanged'])} unchanged."
    )
    for skipped in report["skipped"]:
        print(f"Skipped {one_line(skipped['id'])}: {skipped['reason']}.")


def _import_file(file: str) -> Json:
    is_piped = file == "-"
    source = sys.stdin.fileno() if is_piped else os.path.expanduser(file)
    with open(source, "rb", closefd=not is_piped) as opened, Workspace() as workspace:
        output.catch_up(workspace)
        return import_runs(workspace, opened, "the input" if is_piped else file)

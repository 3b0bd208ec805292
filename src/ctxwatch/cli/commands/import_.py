import os
import sys
from typing import Annotated

from cyclopts import Parameter

from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.reports.importing import import_runs
from ctxwatch.reports.workspace import Workspace
from ctxwatch.wording import one_line, plural


def import_(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)], /, *, as_json: AsJson = False
) -> None:
    """Read sessions from an export. What is here already is left as it is.

    Parameters
    ----------
    file
        A file that `ctxwatch export` wrote, or - for stdin.
    """
    is_piped = file == "-"
    source = sys.stdin.fileno() if is_piped else os.path.expanduser(file)
    with open(source, "rb", closefd=not is_piped) as opened, Workspace() as workspace:
        output.catch_up(workspace)
        report = import_runs(workspace, opened, "the input" if is_piped else file)
    if as_json:
        output.print_json(report)
        return
    print(
        f"Imported {plural(len(report['imported']), 'run')}; {len(report['unchanged'])} unchanged."
    )
    for skipped in report["skipped"]:
        print(f"Skipped {one_line(skipped['id'])}: {skipped['reason']}.")

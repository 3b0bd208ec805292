import re
from collections.abc import Sequence
from typing import Annotated, Any

from cyclopts import Parameter, Token

from ctxwatch.actions import upkeep
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.core.wording import plural
from ctxwatch.ingest.workspace import Workspace

_DAY_MS = 86_400_000
_UNITS = {"h": _DAY_MS // 24, "d": _DAY_MS, "": _DAY_MS, "w": 7 * _DAY_MS}


def _age_ms(_: Any, tokens: Sequence[Token]) -> int:
    found = re.fullmatch(r"(\d{1,6}) ?([hdw]?)", tokens[0].value.strip().lower())
    if not found:
        raise ValueError("Give an age such as 12h, 30d or 8w.")
    return int(found[1]) * _UNITS[found[2]]


def prune(
    *,
    older_than: Annotated[int, Parameter(converter=_age_ms, show_default=False)] = 90 * _DAY_MS,
    dry_run: bool = False,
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
        report = upkeep.prune(workspace, older_than, dry_run)
    for line in upkeep.reminders() if report["items"] else ():
        output.remark(line)
    if as_json:
        output.print_json(report)
    else:
        verb = "Would drop" if dry_run else "Dropped"
        print(
            f"{verb} the text of {plural(report['items'], 'item')} from before {report['before']}."
        )

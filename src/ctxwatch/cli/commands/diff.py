import os
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

from cyclopts import Parameter, Token

from ctxwatch.actions.catch_up import history_of
from ctxwatch.analysis.diff import is_worse_by_more_than
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.diff import sets_diff

LIMIT_PASSED = 3


def _percentage(_: Any, tokens: Sequence[Token]) -> float:
    try:
        percent = float(tokens[0].value.strip().removesuffix("%"))
    except ValueError:
        percent = -1
    if not 0 <= percent < float("inf"):
        raise ValueError("Give a percentage, such as 10%.")
    return percent


def diff(
    a: str,
    b: str,
    /,
    *,
    max_increase: Annotated[float | None, Parameter(converter=_percentage)] = None,
    as_json: AsJson = False,
    no_redact: NoRedact = False,
) -> int:
    """Compare two runs: did a change help?

    Parameters
    ----------
    a
        The run before: an id, the start of one, or a transcript's path. Or several, with commas.
    b
        The run after, or several.
    max_increase
        Exit with 3 if B used more tokens than A by more than this, such as 10%.
    """
    with Workspace(redact=not no_redact) as workspace:
        catch_up = cache(lambda: output.catch_up(workspace))
        sides = [(history_of(workspace, run, catch_up) for run in _names(side)) for side in (a, b)]
        report = sets_diff(workspace, *sides)
    if as_json:
        output.print_json(report)
    else:
        from ctxwatch.cli.views.diff import diff_page

        console = output.console()
        for part in diff_page(report):
            console.print(part)
        console.print(report["summary"], style="bold", soft_wrap=True)
        if report["caution"]:
            console.print(report["caution"], style="yellow")
    tokens = [round(report["spread"]["tokens"][side]["median"]) for side in "ab"]
    if max_increase is None or not is_worse_by_more_than(max_increase, *tokens):
        return 0
    output.remark(
        f"Run B used {tokens[1]:,} tokens, over {max_increase:g}% more than {tokens[0]:,}."
    )
    return LIMIT_PASSED


def _names(side: str) -> list[str]:
    """A file's own name may hold a comma."""
    names = [side] if os.path.isfile(side) else [name.strip() for name in side.split(",")]
    if not all(names):
        raise CtxwatchError(f"a run's name is missing in {side!r}")
    return names

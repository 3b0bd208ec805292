"""The commands that replay runs, to show one or to compare two."""

import os
from collections.abc import Sequence
from functools import cache, partial
from typing import Annotated, Any

from cyclopts import Parameter, Token

from ctxwatch.actions.catch_up import history_of
from ctxwatch.analysis.diff import are_enough, is_worse_by_more_than
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.wording import one_line
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.detail import run_detail
from ctxwatch.reports.diff import sets_diff

_WIDEST = 110
LIMIT_PASSED = 3


def show(
    run: str | None = None,
    /,
    *,
    full: bool = False,
    as_json: AsJson = False,
    no_redact: NoRedact = False,
) -> None:
    """Show everything about one run: gauge, growth, ledger, cost, loops, advice and compactions.

    Parameters
    ----------
    run
        An id or its prefix, words of a title, or a transcript's path. By default, the latest run
        of the current project.
    full
        List every loop, cache rebuild, loss and problem.
    """
    with Workspace(redact=not no_redact) as workspace:
        history = history_of(workspace, run, partial(output.catch_up, workspace))
        detail = run_detail(workspace, history)
        source = history.source and one_line(workspace.redact(history.source))
    if as_json:
        output.print_json(detail)
        return
    from ctxwatch.cli.views.detail import detail_page

    console = output.console()
    console.width = min(console.width, _WIDEST)
    for part in detail_page(detail, source, console.width, full):
        console.print(part)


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
        The run before: an id or its prefix, words of a title, or a path. Or several, with commas.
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
        from ctxwatch.cli.views.style import Hanging, prose

        console = output.console()
        for part in diff_page(report):
            console.print(part)
        console.print(report["summary"], style="bold", soft_wrap=True)
        if report["cost_summary"]:
            console.print(Hanging("", prose(report["cost_summary"], "bold")))
        if report["left_out"]:
            console.print(prose(f"Not included in cost: {'; '.join(report['left_out'])}.", "dim"))
        if report["caution"]:
            console.print(report["caution"], style="yellow")
        if not are_enough(report["runs_a"], report["runs_b"]):
            console.print("For sets of runs: ctxwatch diff A1,A2,A3,A4 B1,B2,B3,B4", style="dim")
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

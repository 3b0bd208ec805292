from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

from cyclopts import Parameter, Token

from ctxwatch.analysis.diff import is_worse_by_more_than
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.events import Json
from ctxwatch.reports.diff import run_diff
from ctxwatch.reports.lookup import history_of
from ctxwatch.reports.workspace import Workspace
from ctxwatch.wording import project_name, short_id

LIMIT_PASSED = 3
_FIGURES = {
    "startup_tokens": "start-up load",
    "peak_tokens": "peak",
    "tokens": "tokens",
    "cost_usd": "cost",
    "requests": "requests",
    "tool_calls": "tool calls",
    "compactions": "compactions",
    "loops": "loops",
}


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
        The run before: an id, the start of one, or a transcript's path.
    b
        The run after.
    max_increase
        Exit with 3 if B used more tokens than A by more than this, such as 10%.
    """
    with Workspace(redact=not no_redact) as workspace:
        catch_up = cache(lambda: output.catch_up(workspace))
        report = run_diff(workspace, *(history_of(workspace, run, catch_up) for run in (a, b)))
    if as_json:
        output.print_json(report)
    else:
        _print_tables(report)
    tokens = report["a"]["tokens"], report["b"]["tokens"]
    if max_increase is None or not is_worse_by_more_than(max_increase, *tokens):
        return 0
    output.remark(
        f"Run B used {tokens[1]:,} tokens, over {max_increase:g}% more than {tokens[0]:,}."
    )
    return LIMIT_PASSED


def _print_tables(report: Json) -> None:
    from rich.text import Text

    from ctxwatch.cli.views import style
    from ctxwatch.cli.views.style import text

    def change(before: float | None, after: float | None, form: str = "{:,}") -> Text:
        if before is None or after is None or before == after:
            return text("")
        share = f" ({(after - before) / before:+.0%})" if before else ""
        sign, colour = ("-", "green") if after < before else ("+", "red")
        return text(sign + form.format(abs(after - before)) + share, colour)

    a, b = report["a"], report["b"]
    console = output.console()
    for letter, run in (("A", a["run"]), ("B", b["run"])):
        facts = [short_id(run["id"]), project_name(run["project"]), run["model"]]
        facts.append(style.local_time(run["started_at"]))
        console.print(Text.assemble((letter, "bold"), "  ", text(" · ".join(filter(None, facts)))))
    figures = style.table("", ">A", ">B", ">change")
    for key, name in _FIGURES.items():
        if key == "cost_usd":
            is_whole = not a["unpriced_models"] and not b["unpriced_models"]
            moved = change(a[key], b[key], "${:,.2f}") if is_whole else text("")
            figures.add_row(name, style.dollars(a), style.dollars(b), moved)
        else:
            values = ("unknown" if side[key] is None else f"{side[key]:,}" for side in (a, b))
            figures.add_row(name, *values, change(a[key], b[key]))
    tools = style.table("*tool", ">calls A", ">calls B", ">tokens A", ">tokens B", ">change", "")
    for tool in report["tools"]:
        counts = (f"{tool[key]:,}" for key in ("calls_a", "calls_b", "tokens_a", "tokens_b"))
        only = text(f"only in {tool['only_in'].upper()}" if tool["only_in"] else "", "dim")
        tools.add_row(text(tool["name"]), *counts, change(tool["tokens_a"], tool["tokens_b"]), only)
    for part in (figures, tools) if report["tools"] else (figures,):
        console.print("", part)
    console.print("\n" + report["summary"], style="bold", soft_wrap=True)
    console.print(style.prose(report["caution"], "yellow"))
    console.print("Tokens and cost include subagents.", style="dim")

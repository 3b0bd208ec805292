"""A review: what it all cost, then each finding with what to do."""

from rich.console import Console
from rich.text import Text

from ctxwatch.cli.views import style
from ctxwatch.cli.views.style import prose
from ctxwatch.core.events import Json
from ctxwatch.core.wording import plural, short_id

_INDENT = 3
_RUNS_NAMED = 3
_LEGEND = (
    "Each figure is what the thing cost, which is the most that a change can save."
    " ~ marks an estimate. `ctxwatch show RUN` opens a run."
)


def print_review(console: Console, review: Json) -> None:
    findings, bill = review["findings"], review["cost_usd"]
    summary = f"{plural(review['run_count'], 'run')} cost ${bill:,.2f} at list prices."
    if findings:
        found = review["findings_cost_usd"]
        summary += f" What follows accounts for ${found:,.2f} of that ({found / bill:.0%})."
    elif bill:
        summary += " Nothing stands out: there is little to save."
    console.print(prose(summary, "bold"))
    if unpriced := review["unpriced_models"]:
        console.print(prose(f"Left out, as no price is known: {', '.join(unpriced)}.", "dim"))
    for number, finding in enumerate(findings, 1):
        _print_finding(console, number, finding, bill)
    if findings:
        console.print(prose(f"\n{_LEGEND}", "dim"))


def _print_finding(console: Console, number: int, finding: Json, bill: float) -> None:
    def indented(text: Text, more: int = 0) -> None:
        for line in text.wrap(console, max(1, console.width - _INDENT - more)):
            line.rstrip()
            console.print(" " * (_INDENT + more), line, sep="")

    cost = f"{'~' if finding['is_estimate'] else ''}${finding['cost_usd']:,.2f}"
    heading = prose(f"\n{number}. {finding['title']}  ", "bold")
    heading.append(f"{cost} ({finding['cost_usd'] / bill:.0%})", "yellow")
    project = f", {finding['project_name']}" if finding["project"] else ""
    console.print(heading.append(f"  {finding['client_title']}{project}", "not bold dim"))
    indented(prose(finding["finding"]))
    for detail in finding["details"]:
        indented(prose(detail), 2)
    indented(Text.assemble(("Do: ", "bold green"), style.drawable(finding["action"])))
    if paste := finding["paste"]:
        indented(prose(f"Paste {paste['where']}:", "dim"))
        # Unwrapped, so that it is copied whole.
        console.print(Text(" " * (_INDENT + 2) + paste["text"], "cyan"), soft_wrap=True)
    named = [
        f"{short_id(each['run_id'])} ${each['cost_usd']:,.2f}"
        for each in finding["evidence"][:_RUNS_NAMED]
    ]
    more = len(finding["runs"]) - len(named)
    indented(prose(f"Runs: {', '.join(named)}" + (f" and {more:,} more" if more else ""), "dim"))

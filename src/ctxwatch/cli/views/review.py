"""A review: what it all cost, then each finding with what to do."""

from collections.abc import Iterable, Iterator

from rich.console import Console, RenderableType
from rich.text import Text

from ctxwatch.cli.views import style
from ctxwatch.cli.views.costs import PART_NAMES, unfinished_output_note, unpriced_note
from ctxwatch.cli.views.style import Hanging, prose, text, unbroken
from ctxwatch.core.events import Json
from ctxwatch.core.wording import money, plural, short_id

_INDENT = " " * 3
_MOST_NAMED = 3  # runs or models
_LABEL_CELLS = len("Costliest runs  ")


def print_review(console: Console, review: Json) -> None:
    findings, bill = review["findings"], review["cost_usd"]
    for part in _opening(review, console.width):
        console.print(part)
    if findings:
        found = review["findings_cost_usd"]
        console.print(
            prose(f"\nThe changes below could save up to {_with_share(found, bill)}.", "bold")
        )
    elif bill:
        console.print(prose("\nNothing stands out: there is little to save.", "bold"))
    for number, finding in enumerate(findings, 1):
        _print_finding(console, number, finding, bill)
    if findings:
        console.print()
        for note in _legend(findings):
            console.print(Hanging("", prose(note, "dim")))


def _opening(review: Json, width: int) -> Iterator[RenderableType]:
    """Where the money went."""
    bill, runs = review["cost_usd"], plural(review["run_count"], "run")
    unpriced = unpriced_note(review["unpriced_models"])
    if unpriced and not bill:
        yield Hanging("", prose(f"{runs}, at an unknown cost. {unpriced}", "bold"))
        return
    yield prose(
        f"{runs} cost {'at least ' if unpriced else ''}{money(bill)} at list prices.", "bold"
    )
    if not bill:
        return
    parts = sorted(review["cost_parts"].items(), key=lambda part: -part[1])
    yield _labelled("Spent on", (f"{PART_NAMES[k]} {_with_share(c, bill)}" for k, c in parts if c))
    models = [f"{each['model']} {money(each['cost_usd'])}" for each in review["models"]]
    yield _labelled("Models", _first_few(models, len(models)))
    yield from _dearest_runs(review["dearest_runs"] if review["run_count"] > 1 else [], width)
    notes = [unpriced] if unpriced else []
    if count := review["unfinished_output_runs"]:
        notes.append(unfinished_output_note(count))
    if extra := review["unexplained_rebuilds_usd"]:
        notes.append(f"Cache rebuilds with no logged cause added {money(extra)}.")
    yield from (Hanging("", prose(note, "dim")) for note in notes)


def _dearest_runs(runs: list[Json], width: int) -> Iterator[Text]:
    costs = style.aligned([[text(money(run["cost_usd"]))] for run in runs])
    for number, (run, cost) in enumerate(zip(runs, costs, strict=True)):
        label = text(("" if number else "Costliest runs").ljust(_LABEL_CELLS), "dim")
        name = short_id(run["run_id"]) + (" with subagents" if run["has_subagents"] else "")
        line = Text.assemble(
            label, cost, "  ", (name, "dim"), "  ", text(run["title"] or run["place"])
        )
        yield style.cut(line, width)


def _print_finding(console: Console, number: int, finding: Json, bill: float) -> None:
    cost = ("~" if finding["is_estimate"] else "") + _with_share(finding["cost_usd"], bill)
    project = f", {finding['project_name']}" if finding["project"] else ""
    heading = Text.assemble(
        prose(f"{finding['title']}  ", "bold"),
        prose(unbroken(cost), "bold yellow"),
        prose(f"  {unbroken(finding['client_title'] + project)}", "dim"),
    )
    console.print()
    console.print(Hanging(Text(f"{number}. ", "bold"), heading))
    console.print(Hanging(_INDENT, prose(finding["finding"])))
    for detail in finding["details"]:
        console.print(Hanging(f"{_INDENT}- ", prose(detail)))
    console.print(Hanging(Text(f"{_INDENT}Do: ", "bold green"), prose(finding["action"])))
    if paste := finding["paste"]:
        console.print(Hanging(_INDENT, prose(f"Paste {paste['where']}:", "dim")))
        # Unwrapped, so that it is copied whole.
        console.print(Text(f"{_INDENT}  {paste['text']}", "cyan"), soft_wrap=True)
    runs = [f"{short_id(each['run_id'])} {money(each['cost_usd'])}" for each in finding["evidence"]]
    listed = _listed(_first_few(runs, len(finding["runs"])))
    console.print(Hanging(Text(f"{_INDENT}Runs: ", "dim"), prose(listed, "dim")))


def _legend(findings: list[Json]) -> Iterator[str]:
    yield "Each figure is the most that its change could have saved in these runs."
    if any(finding["is_estimate"] for finding in findings):
        yield "A figure with ~ before it is an estimate."
    yield "`ctxwatch show RUN` opens a run."


def _with_share(dollars: float, bill: float) -> str:
    return f"{money(dollars)} ({f'{dollars / bill:.0%}' if 200 * dollars > bill else '<1%'})"


def _first_few(items: list[str], count: int) -> list[str]:
    more = count - _MOST_NAMED
    return items[:_MOST_NAMED] + ([f"and {more:,} more"] if more > 0 else [])


def _listed(items: Iterable[str]) -> str:
    return ", ".join(map(unbroken, items))


def _labelled(label: str, items: Iterable[str]) -> Hanging:
    return Hanging(Text(label.ljust(_LABEL_CELLS), "dim"), prose(_listed(items)))

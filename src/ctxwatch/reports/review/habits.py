"""Findings about how runs go: pauses, loops, large results and long histories."""

from collections.abc import Iterator

from ctxwatch.analysis import charges as kinds
from ctxwatch.analysis import subjects
from ctxwatch.analysis.advice import OUTSIZED_TOKENS
from ctxwatch.clients.remedies import Paste
from ctxwatch.core.wording import plural, short_count
from ctxwatch.reports.review.findings import (
    Proposal,
    RunCharge,
    Scope,
    by_project,
    by_subject,
    cost_of,
    grouped,
    mean_tokens,
    times_of,
)

_AGAIN_AND_AGAIN = 3
_MOST_DETAILS = 4
_LONG_WRITE_SURCHARGE = 2 / 1.25 - 1  # Anthropic's write for an hour, against that for 5 minutes

# By cause: the title, when it happened, and what to do.
_REBUILDS = {
    "idle": (
        "The cache expired during pauses",
        "after a pause longer than the cache lasts",
        "Before a break, {compact} while the cache is warm. Back with a new task, {start_afresh}.",
    ),
    "model": (
        "Changing the model emptied the cache",
        "after a change of model, as each has its own cache",
        "Choose the model when a session starts, or {compact} before you change it.",
    ),
    "tools": (
        "Changing the tools emptied the cache",
        "after the list of tools had changed",
        "Connect MCP servers and plugins before a session starts, not in the middle.",
    ),
    "instructions": (
        "Changing the system prompt emptied the cache",
        "after the system prompt had changed",
        "Change modes and styles when a session starts, and keep times out of the system prompt.",
    ),
    "cleared": (
        "Clearing old results emptied the cache",
        "after the client had taken old items out of a full window",
        "Between tasks, {compact}, so that the window does not get that full.",
    ),
    "rewind": (
        "Going back emptied the cache",
        "after a rewind",
        "To try another way from far back, {start_afresh}.",
    ),
    "unknown": (
        "The cache was lost for no logged reason",
        "with no cause in the transcript",
        "Open a run to see what you did just then: a resume, an upgrade, or a change of mode or"
        " tools can do it. If nothing, it was the provider: {compact} sooner, to lose less.",
    ),
}
# By kind of subject: the finding's kind, its title, and a standing instruction for the agent.
_LARGE = {
    subjects.FILE: (
        "large_files",
        "Large files are read again and again",
        "Search a large file first, and read only the lines you need.",
    ),
    subjects.COMMAND: (
        "large_commands",
        "Commands print a lot, again and again",
        "Narrow a command that prints a lot, or send its output to a file and search that.",
    ),
    subjects.TOOL: (
        "large_results",
        "Tools return a lot, again and again",
        "Ask tools for less, with a limit, a filter or a length.",
    ),
}


def cache_rebuilds(scope: Scope) -> Iterator[Proposal]:
    def cause_of(each: RunCharge) -> str:
        return "idle" if each.charge.subject == kinds.SHORT_PAUSE else each.charge.subject

    for cause, charges in grouped(scope.charges(kinds.CACHE), cause_of).items():
        title, when, action = _REBUILDS.get(cause, _REBUILDS["unknown"])
        finding = (
            f"{_times(charges).capitalize()}, about {short_count(mean_tokens(charges))} cached"
            f" tokens were paid for in full again, {when}."
        )
        remedies, paste = scope.remedies, None
        action = action.format(compact=remedies.compact, start_afresh=remedies.start_afresh)
        if remedies.longer_cache and (saving := _saved_by_longer_cache(scope, charges)) > 0:
            paste = remedies.longer_cache
            action += (
                f" Or keep the cache for an hour: that would have saved about ${saving:,.2f},"
                " after its dearer writes."
            )
        yield Proposal(f"cache_{cause}", title, charges, finding, action, paste)


def _saved_by_longer_cache(scope: Scope, charges: list[RunCharge]) -> float:
    """0 unless it is a good part of the charges. The setting is not for subagents."""
    short = [e for e in charges if e.charge.subject == kinds.SHORT_PAUSE]
    writes = sum(s.short_writes_cost for stored, s in scope.runs if not stored.run.parent_id)
    saving = cost_of(e for e in short if not e.stored.run.parent_id)
    saving -= _LONG_WRITE_SURCHARGE * writes
    return saving if saving > cost_of(charges) / 10 else 0


def large_results(scope: Scope) -> Iterator[Proposal]:
    for subject_kind, (kind, title, instruction) in _LARGE.items():
        groups = grouped(scope.charges(subject_kind), _source_of)
        # Nothing can be asked of the tool that only runs the model's scripts.
        groups.pop((None, scope.client.script_tool), None)
        notable = [(source, group) for source, group in groups.items() if _is_notable(group)]
        charges = [each for _, group in notable for each in group]
        if times_of(charges) < _AGAIN_AND_AGAIN:
            continue
        is_one_project = len(set(map(by_project, charges))) == 1
        names, details = [], []
        for (project, subject), group in notable[:_MOST_DETAILS]:
            names.append(scope.show(subject))
            place = f" in {scope.name_of(project)}" if project and not is_one_project else ""
            details.append(f"{names[-1]}{place}: {_sizes(group)}")
        if others := [each for _, group in notable[_MOST_DETAILS:] for each in group]:
            details.append(f"{len(notable) - len(names):,} more: {_sizes(others)}")
        are_named = is_one_project or subject_kind != subjects.FILE
        above_all = f" Above all: `{'`, `'.join(names)}`." if are_named else ""
        yield Proposal(
            kind,
            title,
            charges,
            f"{plural(times_of(charges), 'large result')} stayed in the window, and every later"
            f" request paid for them again. The dearest came from {names[0]}.",
            "Give the agent a standing instruction.",
            _standing_instruction(scope, charges, instruction + above_all),
            details,
        )


def _standing_instruction(scope: Scope, charges: list[RunCharge], text: str) -> Paste:
    is_one_project, remedies = len(set(map(by_project, charges))) == 1, scope.remedies
    return Paste(f"into {remedies.project_rules if is_one_project else remedies.own_rules}", text)


def _is_notable(charges: list[RunCharge]) -> bool:
    return times_of(charges) >= _AGAIN_AND_AGAIN or mean_tokens(charges) >= OUTSIZED_TOKENS


def _sizes(charges: list[RunCharge]) -> str:
    tokens, each = short_count(mean_tokens(charges)), " each" if times_of(charges) > 1 else ""
    return f"{_times(charges)}, about {tokens} tokens{each}, ${cost_of(charges):,.2f}"


def _source_of(each: RunCharge) -> tuple[str | None, str]:
    """A file goes by its project and its path in that. Commands and tools are alike in all."""
    subject, project = each.charge.subject, each.stored.project
    if each.charge.kind != subjects.FILE:
        return None, subject
    for folder in filter(None, (each.stored.run.cwd, project)):
        subject = subject.removeprefix(f"{folder}/").removeprefix(f"{folder}\\")
    return project, subject


def loops(scope: Scope) -> Iterator[Proposal]:
    if charges := scope.charges(kinds.LOOP):
        yield Proposal(
            "loops",
            "The agent went round in loops",
            charges,
            f"{plural(times_of(charges), 'request')} followed a repeat that brought nothing new.",
            "Give the agent a standing instruction. `ctxwatch install` also warns it of a loop.",
            _standing_instruction(
                scope,
                charges,
                "If a step gives the same result twice, do not repeat it: try another way, or ask.",
            ),
            [
                f"{scope.show(call)}: {plural(times_of(group), 'request')}, ${cost_of(group):,.2f}"
                for call, group in list(grouped(charges, by_subject).items())[:_MOST_DETAILS]
            ],
        )


def dead_history(scope: Scope) -> Iterator[Proposal]:
    if charges := scope.charges(kinds.HISTORY):
        yield Proposal(
            "dead_history",
            "Long runs carried their old history",
            charges,
            f"{_times(charges).capitalize()}, a new prompt came on top of about"
            f" {short_count(mean_tokens(charges))} tokens of earlier work, which every later"
            " request read again. The figure is what compacting there would have saved, after its"
            " own price, if the work needed no more than a summary.",
            f"When a task is done, {scope.remedies.compact}. For an unrelated one,"
            f" {scope.remedies.start_afresh}.",
            is_estimate=True,
        )


def _times(charges: list[RunCharge]) -> str:
    return "once" if (times := times_of(charges)) == 1 else f"{times:,} times"

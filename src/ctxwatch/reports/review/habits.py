"""Findings about how runs go: pauses, loops, large results and long histories."""

from collections.abc import Iterator

from ctxwatch.analysis import charges as kinds
from ctxwatch.analysis import subjects
from ctxwatch.analysis.cache import PAUSES
from ctxwatch.clients.remedies import Paste
from ctxwatch.core.events import LONG_LIFETIME_MS
from ctxwatch.core.wording import money, plural, short_count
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

_MOST_DETAILS = 4
_WORTHWHILE_SAVING = 0.1  # of what the pauses cost: for less, a longer cache is not advised

# By cause: the title, when it happened, and what to do.
_REBUILDS = {
    "idle": (
        "The cache expired during pauses",
        "after a pause longer than the cache lasts",
        "Before a break, {compact} while the cache is warm. Back with a new task, {start_afresh}.",
    ),
    "slow_tool": (
        "The cache expired during long tool calls",
        "after a tool call that ran, or waited for approval, for longer than the cache lasts",
        "Have the agent run long commands in the background and check on them every few minutes."
        " Allow safe commands in advance.",
    ),
    "tool_search": (
        "Loading more tools emptied the cache",
        "after the agent had searched for a tool and loaded it",
        "Name the tools that it will need in your first prompt, so that it loads them while the"
        " window is small.",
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
}
# By kind of subject: the finding's kind, its title, and a standing instruction for the agent.
_LARGE = {
    subjects.FILE: (
        "large_files",
        "Large files stayed in the window",
        "Search a large file first, and read only the lines you need.",
    ),
    subjects.COMMAND: (
        "large_commands",
        "Long command output stayed in the window",
        "Narrow a command that prints a lot, or send its output to a file and search that.",
    ),
    subjects.TOOL: (
        "large_results",
        "Large tool results stayed in the window",
        "Ask tools for less, with a limit, a filter or a length.",
    ),
}


def cache_rebuilds(scope: Scope) -> Iterator[Proposal]:
    by_cause = grouped(scope.charges(kinds.CACHE), by_subject)
    pauses = [cause for cause in by_cause if cause in PAUSES]
    for cause, charges in by_cause.items():
        if cause not in _REBUILDS:
            continue
        title, when, action = _REBUILDS[cause]
        finding = (
            f"The cache had to be rebuilt {_times(charges)}, {when}."
            f" {'That time' if times_of(charges) == 1 else 'Each time'}, about"
            f" {short_count(mean_tokens(charges))} cached tokens were paid for again at full price."
        )
        action = action.format(
            compact=scope.remedies.compact, start_afresh=scope.remedies.start_afresh
        )
        # One setting covers both kinds of pause, so it is offered once, with the dearer kind.
        more, paste = _longer_cache(scope, charges) if [cause] == pauses[:1] else ("", None)
        yield Proposal(f"cache_{cause}", title, charges, finding, action + more, paste)


def unexplained_rebuilds(scope: Scope) -> list[RunCharge]:
    """They make no finding, as nothing can be advised."""
    return [each for each in scope.charges(kinds.CACHE) if by_subject(each) not in _REBUILDS]


def _longer_cache(scope: Scope, charges: list[RunCharge]) -> tuple[str, Paste | None]:
    """What to add to the advice about a cache of an hour. The setting is not for subagents."""
    main = [b for stored, b in scope.runs if not stored.run.parent_id and b.cache_lifetime_ms]
    saving = sum(breakdown.hour_cache_saving for breakdown in main)
    if not scope.remedies.longer_cache or saving <= _WORTHWHILE_SAVING * cost_of(charges):
        return "", None
    if max(main, key=lambda breakdown: breakdown.span[-1]).cache_lifetime_ms == LONG_LIFETIME_MS:
        return " Your latest run already keeps its cache for an hour, which helps.", None
    return (
        " Or keep the cache for an hour. Writing to it then costs more, but in all you would have"
        f" saved about {money(saving)}.",
        scope.remedies.longer_cache,
    )


def large_results(scope: Scope) -> Iterator[Proposal]:
    for subject_kind, (kind, title, instruction) in _LARGE.items():
        groups = grouped(scope.charges(subject_kind), _source_of)
        # Nothing can be asked of the tool that only runs the model's scripts.
        groups.pop((None, scope.client.script_tool), None)
        if not (charges := [each for group in groups.values() for each in group]):
            continue
        is_one_project = len(set(map(by_project, charges))) == 1
        sources, recurring, details = list(groups.items()), [], []
        for (project, subject), group in sources[:_MOST_DETAILS]:
            name = scope.show(subject)
            place = f" in {scope.name_of(project)}" if project and not is_one_project else ""
            details.append(f"{name}{place}: {_sizes(group)}")
            # A standing instruction names only what is likely to come again where it is read.
            if times_of(group) > 1 and not place:
                recurring.append(f"`{name}`")
        if others := [each for _, group in sources[_MOST_DETAILS:] for each in group]:
            details.append(f"{len(sources) - _MOST_DETAILS:,} more: {_sizes(others)}")
        above_all = f" Above all: {', '.join(recurring)}." if recurring else ""
        times = times_of(charges)
        yield Proposal(
            kind,
            title,
            charges,
            f"The agent got {plural(times, 'result')} of {kinds.LARGE_TOKENS:,} tokens or more."
            f" Every later request paid for {'it' if times == 1 else 'them'} again.",
            "Give the agent a standing instruction.",
            _standing_instruction(scope, charges, instruction + above_all),
            details,
        )


def _standing_instruction(scope: Scope, charges: list[RunCharge], text: str) -> Paste:
    is_one_project, remedies = len(set(map(by_project, charges))) == 1, scope.remedies
    return Paste(f"into {remedies.project_rules if is_one_project else remedies.own_rules}", text)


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
            f"Compacting before {times_of(charges):,} of your prompts would have dropped about"
            f" {short_count(mean_tokens(charges))} tokens of earlier work"
            f"{' each time' if times_of(charges) > 1 else ''}, which every later request read"
            " again. The figure is what that would have saved, if a summary was enough to go on.",
            f"When a task is done, {scope.remedies.compact}. For an unrelated one,"
            f" {scope.remedies.start_afresh}.",
            is_estimate=True,
        )


def _times(charges: list[RunCharge]) -> str:
    return "once" if (times := times_of(charges)) == 1 else f"{times:,} times"

"""Extracts the state of the work from a run's tool calls."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from ctxwatch.analysis.losses import error_line
from ctxwatch.clients.todos import Todos, still_open
from ctxwatch.core import events as ev
from ctxwatch.core.events import InnerCall, Item
from ctxwatch.core.wording import Redact, one_line, snippet
from ctxwatch.handoff import output, shell
from ctxwatch.handoff.log import RECENT_STEPS, Message, RunLog, ToolStep
from ctxwatch.handoff.pack import Line, Section, Tier
from ctxwatch.handoff.shell import Check

# Kinds of line.
COMMIT, BRANCH, LAST_CALLS, TURN_ENDED = "commit", "branch", "last calls", "turn ended"
UNCOMMITTED, EARLIER = "uncommitted", "earlier"

_MOST_FAILURES, _MOST_COMMANDS, _MOST_LAST_STEPS, _MOST_FILES = 4, 7, 3, 60
_SURE_COMMANDS, _SURE_FILES, _SURE_TODOS = 4, 8, 6
_LONGEST_COMMAND = 300
_LIKELY_CHECK = re.compile("test|lint|build|check")
_FAILED, _UNSEEN, _ONCE = "failed", "outcome not seen", "worked at an earlier run"
# A failure that is not a build, test or lint is dropped after this many log entries.
_MOVED_ON_ENTRIES = 20
# A to-do list is stale once so much has happened since the agent last touched it.
_STALE_AFTER = {ev.USER: 3, COMMIT: 3, "call": 80}
_MOST_OLD_CHECKS = 100  # with targets, for each program: the note lists two at most
_PURPOSES = ("test", "lint", "build", "format")  # the most needed first


class Failure(NamedTuple):
    call: InnerCall
    checks: list[Check]
    step: ToolStep
    position: int
    was_run_again: bool = False  # with an outcome that the transcript does not show


class Outcome(NamedTuple):
    check: Check
    position: int
    words: str  # how it ended


class WorkExtractor:
    def __init__(self, log: RunLog, redact: Redact) -> None:
        self._log = log
        self._redact = redact
        self._todos: Todos = {}
        self._since_todos = Counter[str]()
        self._failures: list[Failure] = []
        self._outcomes: dict[str, Outcome] = {}  # by command, the latest last
        self._old_checks = defaultdict[tuple[str, ...], list[str]](list)  # by program
        self._runs = Counter[str]()
        self._files: dict[str, int] = {}  # where each was last edited, the latest last
        self._git_changes: list[tuple[int, str]] = []
        self._last_edit = self._last_commit = -1
        self._branch = ""
        self._running: list[InnerCall] = []  # checks that went on in the background
        for position, entry in enumerate(log.entries):
            if isinstance(entry, ToolStep):
                self._take(position, entry)
            else:
                self._since_todos[entry.speaker] += 1

    def lines(self) -> list[Line]:
        return [
            *self._git_lines(),
            *self._stop(),
            *self._open_todos(),
            *self._open_failures(),
            *self._commands(),
            *self._changed_files(),
        ]

    def _take(self, position: int, step: ToolStep) -> None:
        self._since_todos["call"] += 1
        if step.result.action == ev.REFUSAL:
            return
        if step.call.text and not step.result.failed and (tool := self._log.todo_tool):
            self._todos = tool.after(self._todos, step.call, step.result.text or "")
            self._since_todos.clear()
        is_recent = position >= len(self._log.entries) - RECENT_STEPS
        for call in step.calls:
            if call.action == ev.EDIT and not call.failed:
                self._last_edit = position
                for path in filter(None, call.label.split(", ")):
                    self._files.pop(path, None)
                    self._files[path] = position
            if call.action == ev.COMMAND and is_recent:
                self._take_command(position, step, call)
                if step.result.action == ev.RUNNING and shell.checks_in(call.label):
                    self._running.append(call)
            elif call.action == ev.COMMAND:
                self._take_old_command(position, call)
            elif call.action == ev.POLL and self._running:
                self._take_poll(position, step)
            elif call.action in (ev.EDIT, "") and is_recent:
                self._failures = [f for f in self._failures if f.checks or f.call.tool != call.tool]
                if call.failed:
                    self._failures.append(Failure(call, [], step, position))

    def _take_poll(self, position: int, step: ToolStep) -> None:
        """A poll does not name its command, so it counts only while just one is running."""
        failed = step.result.failed or bool(output.failure_lines(step.result.text or ""))
        if failed or step.result.action != ev.RUNNING:
            call = self._running.pop(0)
            if not self._running:
                self._take_command(position, step, call._replace(failed=failed))

    def _take_command(self, position: int, step: ToolStep, call: InnerCall) -> None:
        checks = [self._in_project(check) for check in shell.checks_in(call.label)]
        self._take_git(position, call, step.result.text or "")
        if not checks and shell.only_looks(call.label):
            return
        # As in `pytest && git push`, where only the push failed.
        is_later_step = call.failed and checks and not shell.ends_in_a_check(call.label)
        has_passed = is_later_step and output.shows_success(step.result.text or "")
        outcome = "passed" if has_passed else _outcome_of(step, call, checks)
        failed = outcome == _FAILED
        for earlier in [each for each in self._failures if _settles(call, checks, failed, each)]:
            self._failures.remove(earlier)
            if outcome == _UNSEEN:
                self._failures.append(earlier._replace(was_run_again=True))
        if failed or has_passed:
            self._failures.append(Failure(call, checks if failed else [], step, position))
        for check in checks:
            key = check.setup + check.command
            # List a failed command only if it once worked: otherwise it may simply be wrong.
            if self._outcomes.pop(key, None) or not failed:
                self._outcomes[key] = Outcome(check, position, _ONCE if failed else outcome)
            self._runs[key] += 1

    def _take_git(self, position: int, call: InnerCall, text: str) -> None:
        self._branch = output.branch_in(call.label, text, call.failed) or self._branch
        changes = [] if call.failed else list(output.git_changes_in(call.label, text))
        if changes:
            self._git_changes.append((position, ", then ".join(changes)))
        if commits := sum(each.startswith("commit") for each in changes):
            self._since_todos[COMMIT] += commits
            self._last_commit = position

    def _take_old_command(self, position: int, call: InnerCall) -> None:
        """Note an old check without its outcome, since its output is no longer kept."""
        if not call.failed and _LIKELY_CHECK.search(call.label[:_LONGEST_COMMAND]):
            for check in map(self._in_project, shell.checks_in(call.label)):
                key, alike = check.setup + check.command, self._old_checks[check.program]
                if check.targets and key not in self._outcomes:
                    alike.append(key)
                self._outcomes[key] = Outcome(check, position, _ONCE)
                if len(alike) > _MOST_OLD_CHECKS:
                    del self._outcomes[alike.pop(0)]

    def _in_project(self, check: Check) -> Check:
        return check._replace(
            setup=check.setup.removeprefix(f"cd {self._log.run.cwd} && "),
            targets=frozenset(map(self._log.relative, check.targets)),
        )

    def _git_lines(self) -> Iterator[Line]:
        for age, (position, text) in enumerate(reversed(self._git_changes[-20:])):
            line = Line(Section.CONVERSATION, position, COMMIT)
            line.add(self._show(text, 240), Tier.DETAIL, 1.5 / (1 + age / 3))
            yield line

    def _stop(self) -> Iterator[Line]:
        """Whether the turn had ended, the calls since anyone last spoke, and the branch."""
        entries, unanswered = self._log.entries, self._log.unanswered_call
        steps = takewhile(
            lambda entry: type(entry) is ToolStep, reversed(entries[-_MOST_LAST_STEPS:])
        )
        calls = [self._describe(*step) for step in steps if isinstance(step, ToolStep)][::-1]
        calls += [self._describe(unanswered, None)] if unanswered else []
        facts = {BRANCH: self._show(self._branch, 100)}
        if calls:
            facts[LAST_CALLS] = "; ".join(dict.fromkeys(filter(None, calls))) or "not shown"
        elif entries and isinstance(entries[-1], Message) and entries[-1].speaker == ev.ASSISTANT:
            facts[TURN_ENDED] = "."
        for position, (kind, text) in enumerate(facts.items()):
            if text:
                line = Line(Section.STOP, position, kind)
                line.add(text, Tier.STATE, 1)
                yield line

    def _describe(self, call: Item, result: Item | None) -> str:
        made = result.inner_calls[-1] if result and result.inner_calls else call
        text = f"{made.tool} {made.label}".strip()
        if made.action == ev.COMMAND:
            text = "" if shell.destroys(made.label) else shell.outline(self._redact(made.label))
        if not text or made.action == ev.POLL:
            return ""
        if result is None:
            outcome = "no result yet"
        elif result.action in (ev.REFUSAL, ev.RUNNING):
            outcome = "the user refused it" if result.action == ev.REFUSAL else "still running then"
        else:
            checks = list(shell.checks_in(made.label)) if made.action == ev.COMMAND else []
            step = ToolStep(call, result)
            outcome = "failed" if _outcome_of(step, step.calls[-1], checks) == _FAILED else "done"
        return f"`{self._show(self._log.relative(text), 200)}` ({outcome})"

    def _open_todos(self) -> Iterator[Line]:
        if any(self._since_todos[what] >= count for what, count in _STALE_AFTER.items()):
            return
        for index, (text, status, handle) in enumerate(still_open(self._todos)):
            line = Line(Section.TODOS, index, handle=handle)
            tier = Tier.STATE if index < _SURE_TODOS else Tier.DETAIL
            line.add(f"({self._show(status, 20) or 'open'}) {self._show(text, 200)}", tier, 1)
            yield line

    def _open_failures(self) -> Iterator[Line]:
        recent = len(self._log.entries) - _MOVED_ON_ENTRIES
        failures = [each for each in self._failures if each.checks or each.position >= recent]
        for call, checks, step, position, was_run_again in failures[-_MOST_FAILURES:]:
            text = step.result.text or ""
            # A test runner ends with its verdict.
            other = text.strip().rpartition("\n")[2] if checks else error_line(text)
            errors = output.failure_lines(text) or [other or "no output"]
            what = call.label if call.action == ev.COMMAND else f"{call.tool} {call.label}".strip()
            what = " && ".join(each.command for each in checks) or what
            what = self._show(checks[0].setup + what if checks else what, _LONGEST_COMMAND)
            if not checks and shell.destroys(what):
                continue
            quoted = " … ".join(self._show(error, 160) for error in errors)
            since = " (you have edited files since)" if self._last_edit > position else ""
            since += " (run again since, with an outcome not seen)" * was_run_again
            line = Line(Section.FAILURES, position)
            line.add(f'`{what}` gave "{quoted}" [{step.result.handle}]{since}', Tier.STATE, 2)
            yield line

    def _commands(self) -> Iterator[Line]:
        """For each program, its most general and most used command, and then its latest one."""
        failing = {each.setup + each.command for f in self._failures for each in f.checks}
        by_program: dict[tuple[str, ...], list[str]] = {}
        for command, outcome in reversed(self._outcomes.items()):
            if command not in failing and len(command) <= _LONGEST_COMMAND:
                by_program.setdefault(outcome.check.program, []).append(command)

        def generality(command: str) -> tuple[bool, int]:
            return not self._outcomes[command].check.targets, self._runs[command]

        usual = [max(commands, key=generality) for commands in by_program.values()]
        usual.sort(key=lambda command: _PURPOSES.index(self._outcomes[command].check.purpose))
        chosen = list(dict.fromkeys([*usual, *(each[0] for each in by_program.values())]))
        for index, command in enumerate(chosen[:_MOST_COMMANDS]):
            _, position, words = self._outcomes[command]
            since = ", before later edits" if words != _ONCE and self._last_edit > position else ""
            text = f"`{one_line(self._redact(command))}` ({words}{since})"
            line = Line(Section.COMMANDS, position)
            line.add(text, Tier.STATE if index < _SURE_COMMANDS else Tier.DETAIL, 1)
            yield line

    def _changed_files(self) -> Iterator[Line]:
        has_committed = self._last_commit >= 0
        newer = Line(Section.FILES, 0, UNCOMMITTED if has_committed else "")
        older = Line(Section.FILES, 1, EARLIER)
        for age, (path, position) in enumerate(reversed(self._files.items())):
            line = newer if position > self._last_commit else older
            if age == _MOST_FILES:
                line.add("more", Tier.CONTEXT, 0)
                break
            tier = Tier.STATE if age < _SURE_FILES else Tier.DETAIL
            line.add(f"{self._show(self._log.relative(path), 200)}; ", tier, 1 / (1 + age / 10))
        yield from (newer, older)

    def _show(self, text: str, most_chars: int) -> str:
        return snippet(text, self._redact, most_chars)


def _outcome_of(step: ToolStep, call: InnerCall, checks: list[Check]) -> str:
    is_running = step.result.action == ev.RUNNING
    # A script's call has a duration only where the client reported how it ended.
    is_unreported = bool(step.result.inner_calls) and call.duration_ms is None
    is_masked = step.call.action == ev.POLL or any(each.is_masked for each in checks)
    if not (checks and (is_running or is_unreported or is_masked)):
        return _FAILED if call.failed else "passed"
    # The exit status is missing, or is that of a later step such as `tail`.
    if len(step.calls) > 1:  # their outputs cannot be told apart
        return _FAILED if call.failed else _UNSEEN
    if output.failure_lines(step.result.text or "") or (call.failed and "grep" not in call.label):
        return _FAILED
    is_clear = not is_running and output.shows_success(step.result.text or "")
    return "no failure in its output" if is_clear else _UNSEEN


def _settles(call: InnerCall, checks: list[Check], failed: bool, earlier: Failure) -> bool:
    """Whether a command resolves an earlier failure, or replaces it with a newer one."""
    if not earlier.checks:
        return earlier.call.tool == call.tool and (not failed or earlier.call.label == call.label)
    # A chain stops at its first failure, so only output from tests shows that it got that far.
    suspects = [each for each in earlier.checks if each.purpose != "format"] or earlier.checks
    has_tested = output.mentions_tests(earlier.step.result.text or "")
    return any(check.covers(suspects[-1 if has_tested else 0]) for check in checks)

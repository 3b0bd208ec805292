"""Rules for a call that is made again and again, with nothing changed in between."""

from ctxwatch.analysis.loops.rule import Finding, Rule, Step
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Json
from ctxwatch.core.wording import bare_command

# A shorter error, such as "Exit code 1", does not show that two commands failed alike.
_DISTINCTIVE_ERROR_BYTES = 40
_CHEAP_TOKENS = 300
_EXTRA_CHECKS = 2  # a look at a status may be repeated this much more often than another call
_FAILED_WAITS = 3  # times the count: so many waits that end in one error will not end otherwise
_CYCLE_CALLS = range(5, 21)  # `SameCall` finds the shorter ones


class SameTool(Rule):
    names = ("same-tool",)

    def after_call(self, call: Step, recent: list[Step], episode: Json | None) -> Finding | None:
        in_a_row = recent[-self.count :]
        if [each.tool for each in in_a_row] != [call.tool] * self.count:
            return None
        if episode and in_a_row[-2:-1] and in_a_row[-2].at == episode["ended_at"]:
            return Finding("same-tool", [call], continues=True)
        return Finding("same-tool", in_a_row)

    def is_ended_by(self, call: Step) -> bool:
        return False


class SameCall(Rule):
    names = ("same-call", "same-failure", "alternating")

    def after_call(self, call: Step, recent: list[Step], episode: Json | None) -> Finding | None:
        if call.is_edit:
            return None
        if episode and (
            (call.failed and episode["failure"] == [call.tool, call.result])
            or list(call.signature) in episode["signatures"]
        ):
            return Finding(episode["rule"], [call], continues=True)
        if [each.result for each in recent].count(call.result) < self.count:
            return None
        calls = self._repeats(call, recent)
        if not calls:
            return None
        span = recent[recent.index(calls[0]) :]
        if episode and any(list(each.signature) in episode["signatures"] for each in span):
            return Finding(episode["rule"], calls, continues=True)
        between = {each.signature for each in span[1::2]}
        if span[::2] == calls and len(between) == 1 and len(span) > 3:
            return Finding("alternating", span)
        return Finding("same-failure" if call.failed else "same-call", calls)

    def _repeats(self, call: Step, recent: list[Step]) -> list[Step]:
        same = [each for each in recent if each.signature == call.signature]
        if len(same) >= self.count:
            same = [each for each in _since_last_change(recent) if each in same]
        elif call.failed and self._fails_alike(call, recent[-self.count :]):
            same = recent[-self.count :]
        if len(same) < self.count or self._is_watching(same, recent):
            return []
        return same

    def _fails_alike(self, call: Step, in_a_row: list[Step]) -> bool:
        return (
            call.result_size >= _DISTINCTIVE_ERROR_BYTES
            and all((each.tool, each.result) == (call.tool, call.result) for each in in_a_row)
            and len(set(map(_subject, in_a_row))) == 1
            # Parallel calls are not retries: each must come from a different reply.
            and len({each.reply or each.id for each in in_a_row}) == self.count
        )

    def _is_watching(self, same: list[Step], recent: list[Step]) -> bool:
        """Whether the repeats are waits, looks after a wait, or a few cheap looks."""
        call, is_check = same[-1], same[-1].does(ev.CHECKS)
        is_broken = call.failed and call.result_trait == ev.NAMES_ERROR
        if is_broken and len(same) >= _FAILED_WAITS * self.count:
            return False
        if call.waits or (is_check and len(same) < self.count + _EXTRA_CHECKS):
            return True
        if call.failed and not is_check:
            return False
        between = [each for each in recent[recent.index(same[0]) :] if each not in same]
        if any(each.waits for each in between):
            return True
        signatures = [each.signature for each in between]
        new_work = sum(signatures.count(each) == 1 for each in signatures)
        is_cheap_look = call.action not in (ev.READ, ev.SEARCH) and call.tokens <= _CHEAP_TOKENS
        return is_cheap_look and new_work >= len(same) - 1


class Cycle(Rule):
    """A long series of calls is made again and again, in order, with the same results."""

    names = ("cycle",)

    def after_call(self, call: Step, recent: list[Step], episode: Json | None) -> Finding | None:
        state = self.state
        if call.is_edit:
            state.clear()
            return None
        mark, marks = (call.arguments ^ call.result) & 0xFFFFF, state.setdefault("marks", [])
        length = state.get("length", 0)
        if length and marks[-length] == mark:
            state["repeated"] = 0 if call.waits else state["repeated"] + 1
        else:
            length = marks[::-1].index(mark) + 1 if mark in marks else 0
            state.update(length=length, repeated=0)
        marks.append(mark)
        del marks[: -_CYCLE_CALLS[-1]]
        if length not in _CYCLE_CALLS or state["repeated"] + 1 < (self.count - 1) * length:
            return None
        return Finding("cycle", [call], continues=True) if episode else Finding("cycle", recent)

    def after_compaction(self, event: Compaction, episode: Json | None) -> Finding | None:
        self.state.clear()
        return None


class Probes(Rule):
    """Commands that only print a tag, or one command that gets a new tag each time."""

    names = ("probes",)

    def after_call(self, call: Step, recent: list[Step], episode: Json | None) -> Finding | None:
        if call.trait == ev.PRINTS:
            alike = [each for each in recent if each.trait == ev.PRINTS]
        elif call.likeness and call.action == ev.COMMAND:
            alike = [e for e in recent if e.likeness == call.likeness and _answers_alike(e, call)]
        else:
            return None
        if episode and len(alike) > 1:
            return Finding("probes", [call], continues=True)
        if len({each.arguments for each in alike}) < 2 * self.count:
            return None
        if any(each.waits for each in recent[recent.index(alike[0]) :]):
            return None
        return Finding("probes", alike)


def _answers_alike(one: Step, other: Step) -> bool:
    """A short result may hold the tag: then its digits differ, or its letters but not its size."""
    if not other.result_likeness:
        return one.result == other.result
    return one.result_likeness == other.result_likeness or one.result_size == other.result_size


def _since_last_change(recent: list[Step]) -> list[Step]:
    """The recent calls from the last new change on, such as an edit by shell or MCP tool."""
    start, seen = 0, set()
    for index, call in enumerate(recent):
        if not call.failed and call.signature not in seen and call.does(ev.CHANGES):
            start = index
        seen.add(call.signature)
    return recent[start:]


def _subject(call: Step) -> str:
    """What a call is about: its program or its file. One error about three files is no loop."""
    if not call.label:  # as in a share without words, where only its arguments tell
        return str(call.arguments)
    if call.action == ev.COMMAND:
        return bare_command(call.label).partition(" ")[0]
    return call.label

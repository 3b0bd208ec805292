"""Rules for an agent that keeps editing, and gets nowhere."""

from zlib import crc32

from ctxwatch.analysis.loops.rule import Finding, Rule, Step
from ctxwatch.core import events as ev
from ctxwatch.core.events import Json
from ctxwatch.formats.likeness import LIKENESSES

_REMEMBERED_EDITS = 12
_REMEMBERED_ERRORS = 3
_MAX_CALLS_IN_A_ROUND = 20


class EditAndRevert(Rule):
    """One edit is made for the third time, and was undone each time before."""

    names = ("edit-revert",)
    calls_to_recover = 10
    outlasts_compaction = True

    def after_call(self, call: Step, recent: list[Step], episode: Json | None) -> Finding | None:
        if not call.is_edit:
            return None
        # Each is a file's checksum, the edit's digest and likeness, and its brief.
        edits = self.state.setdefault("edits", [])
        file = crc32(call.label.encode(errors="replace"))
        edits.append([file, call.arguments, call.likeness, call.brief()])
        del edits[: -max(_REMEMBERED_EDITS, 2 * self.count)]
        own = [edit for edit in edits if edit[0] == file]
        made, is_undone = [], True
        for index, (_, arguments, likeness, _) in enumerate(own):
            if arguments == call.arguments or (likeness and likeness == call.likeness):
                made += [index] if is_undone else []
                is_undone = False
            elif made and not is_undone:
                # The very same edit can succeed again only if something has undone it.
                net = sum(edit[2] for edit in own[made[-1] : index + 1]) % LIKENESSES
                is_undone = not net or own[made[-1]][1] == call.arguments
        if not made or made[-1] != len(own) - 1:
            return None
        if episode and len(made) > 1:
            return Finding("edit-revert", [call], continues=True)
        if len(made) < self.count:
            return None
        return Finding("edit-revert", call.earlier([edit[3] for edit in own[made[0] :]]))

    def is_ended_by(self, call: Step) -> bool:
        return False


class FailedFixes(Rule):
    """Round after round of editing ends in the same error."""

    names = ("failed-fixes",)
    calls_to_recover = _MAX_CALLS_IN_A_ROUND
    outlasts_compaction = True

    def after_call(self, call: Step, recent: list[Step], episode: Json | None) -> Finding | None:
        state = self.state
        state["calls"] = number = state.get("calls", 0) + 1
        if call.is_edit:
            state["edited"] = number
            return None
        errors: dict[str, Json] = state.setdefault("errors", {})
        key = _error_of(call)
        if not key:
            for passed in [k for k in errors if errors[k]["arguments"] == call.arguments]:
                del errors[passed]
            return None
        error = errors.pop(key, None)
        if error is None or number - error["seen"] > _MAX_CALLS_IN_A_ROUND:
            error = {"seen": max(0, number - _MAX_CALLS_IN_A_ROUND), "rounds": []}
            is_round = state.get("edited", 0) > error["seen"]
        else:
            is_round = (
                state.get("edited", 0) > error["seen"]
                or call.trait == ev.CHANGES
                or any(
                    not each.failed and each.does(ev.CHANGES)
                    for each in recent[error["seen"] - number : -1]
                )
            )
        errors[key] = error | {"seen": number, "arguments": call.arguments}
        if len(errors) > _REMEMBERED_ERRORS:
            del errors[next(iter(errors))]
        if not is_round:
            return None
        rounds = error["rounds"]
        rounds.append(call.brief())
        del rounds[: -2 * self.count]
        if len(rounds) < 2 * self.count:
            return None
        state["stuck_on"] = call.arguments
        if episode:
            return Finding("failed-fixes", [call], continues=True)
        return Finding("failed-fixes", call.earlier(rounds))

    def is_ended_by(self, call: Step) -> bool:
        """The command passes, or fails in a new way."""
        is_retry = call.arguments == self.state.get("stuck_on")
        return is_retry and _error_of(call) not in self.state["errors"]


def _error_of(call: Step) -> str:
    """A key for the error that a command or a tool ended in, or ""."""
    if call.action in (ev.READ, ev.SEARCH, ev.DELEGATE, ev.EDIT) and call.trait != ev.CHANGES:
        return ""
    if call.result_trait == ev.NAMES_ERROR and (
        call.failed or call.action in (ev.COMMAND, ev.POLL)
    ):
        return str(call.result_likeness)
    # A bare exit code shows the same failure only of the same command.
    return f"{call.arguments} {call.result_likeness or call.result}" if call.failed else ""

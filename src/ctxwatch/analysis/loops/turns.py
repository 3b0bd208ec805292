"""Rules for a client that keeps an agent going, through turns or compactions, to no end."""

from ctxwatch.analysis.loops.rule import Finding, Rule, Step
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Item, Json, handle_of

_REMEMBERED_CALLS = 60
_DISTINCTIVE_RESULT_BYTES = 200
_REPEATED_SHARE = 0.7


class SameReply(Rule):
    """Turn after turn ends in the same words, with no human and no call between."""

    names = ("same-reply",)
    reads_messages = True
    outlasts_compaction = True

    def after_message(self, item: Item, tokens: int, episode: Json | None) -> Finding | None:
        if item.kind != ev.ASSISTANT:
            if item.action == ev.DELEGATE:  # each subagent's report may get the same short answer
                self.state.clear()
            elif self.state:
                self.state["is_continued"] = True
            return None
        if not (words := item.likeness or item.digest):
            return None
        reply = Step("", item.handle, tokens=tokens, at=item.at)
        replies = self.state.setdefault("replies", [])
        replies.append([words, reply.brief()])
        del replies[: -4 * self.count]
        same = [brief for each, brief in replies if each == words]
        if episode and len(same) > 1:
            return Finding("same-reply", [reply], continues=True)
        # Where the client logs nothing between them, a few may be one reply that was retried.
        enough = self.count + 1 if self.state.get("is_continued") else 4 * self.count
        return Finding("same-reply", reply.earlier(same)) if len(same) >= enough else None

    def after_call(self, call: Step, recent: list[Step], episode: Json | None) -> Finding | None:
        self.state.clear()
        return None

    def is_ended_by(self, call: Step) -> bool:
        return True


class CompactionThrash(Rule):
    """Compaction after compaction, with no edit and mostly the same calls between."""

    names = ("compaction-thrash",)
    calls_to_recover = _REMEMBERED_CALLS
    outlasts_compaction = True

    def after_call(self, call: Step, recent: list[Step], episode: Json | None) -> Finding | None:
        state = self.state
        if state.get("is_at_work"):
            return None
        # The same content is a repeat, whichever call fetched it.
        is_distinctive = call.result_size >= _DISTINCTIVE_RESULT_BYTES
        mark = (call.result if is_distinctive else call.result ^ call.arguments) & 0xFFFFF
        is_repeat = mark in state.get("before", ())
        if call.is_edit or ("series" in state and _is_work(call, is_repeat)):
            self.state = {"is_at_work": True}
            return None
        marks = state.setdefault("marks", [])
        if len(marks) < _REMEMBERED_CALLS and mark not in marks:
            marks.append(mark)
        state["tokens"] = state.get("tokens", 0) + call.tokens
        if is_repeat:
            state["repeated"] = state.get("repeated", 0) + call.tokens
        return None

    def after_compaction(self, event: Compaction, episode: Json | None) -> Finding | None:
        state = self.state
        tokens, marks = state.get("tokens", 0), state.get("marks", [])
        step = Step("", handle_of("", event.id, 0), tokens=tokens, at=event.at)
        is_repeat = state.get("repeated", 0) > _REPEATED_SHARE * tokens
        series = [*state.get("series", ()), step.brief()] if is_repeat else [step.brief()]
        if state.get("is_at_work") or event.trigger == "manual":
            series = []
        before = list(dict.fromkeys([*marks, *state.get("before", ())]))[:_REMEMBERED_CALLS]
        self.state = {"before": before, "series": series[-self.count :]}
        if len(series) < max(2, self.count):
            return None
        if episode and len(series) > self.count:
            return Finding("compaction-thrash", [step], continues=True)
        return Finding("compaction-thrash", step.earlier(series))

    def is_ended_by(self, call: Step) -> bool:
        """An edit, or more that is new than a repeated stretch could hold."""
        state = self.state
        if call.is_edit or not state.get("series"):
            return True
        _, _, stretch_tokens, _ = state["series"][-1]
        new_tokens = state.get("tokens", 0) - state.get("repeated", 0)
        return bool(new_tokens > (1 - _REPEATED_SHARE) * stretch_tokens)


def _is_work(call: Step, is_repeat: bool) -> bool:
    """A wait, or a new change through the shell or an MCP tool."""
    if call.action in (ev.READ, ev.SEARCH) or call.failed:
        return False
    return call.does(ev.WAITS) or (not is_repeat and call.does(ev.CHANGES))

"""A run's items in order, grouped into turns, with each call beside its result."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ctxwatch.analysis.cache import Rebuild
from ctxwatch.analysis.ledger import Entry
from ctxwatch.analysis.replay import CompactionRecord, Replay
from ctxwatch.analysis.steps import Drop
from ctxwatch.core import events as ev
from ctxwatch.core.events import Item, Request


@dataclass(slots=True)
class Exchange:
    """A message, or a call with its result."""

    item: Item
    entry: Entry
    after_requests: int  # how many steps were sent before all of it had come in
    result: Entry | None = None

    @property
    def entries(self) -> list[Entry]:
        return [self.entry, self.result] if self.result else [self.entry]


class Landmark(NamedTuple):
    """Something that happened to the window itself."""

    event: CompactionRecord | Drop | Rebuild
    after_requests: int


@dataclass(slots=True)
class Turn:
    """From one prompt to the next. What comes before the first prompt is a turn without one."""

    prompt: Exchange | None = None
    rows: list[Exchange | Landmark] = field(default_factory=list)
    paid: list[Request] = field(default_factory=list)  # those that wrote a summary too
    steps: list[Request] = field(default_factory=list)


def turns_of(replay: Replay) -> list[Turn]:
    """As in the forecast, the user's words begin a turn only if the model has replied since."""
    billed = {request.id: request for request in replay.steps.billed()}
    numbers = {step.request.id: number for number, step in enumerate(replay.steps, 1)}
    turns, has_reply, sent = [Turn()], True, 0
    open_calls: dict[str, Exchange] = {}
    for each in replay.in_order:
        turn = turns[-1]
        if isinstance(each, str):
            turn.paid.append(billed[each])
            if each in numbers:
                turn.steps.append(billed[each])
                sent = numbers[each]
        elif not isinstance(each, Entry):
            turn.rows.append(Landmark(each, sent))
        elif item := each.item:
            after_requests = numbers.get(each.request or "", sent)
            if item.kind == ev.TOOL_RESULTS and (call := open_calls.pop(item.call_id, None)):
                call.result, call.after_requests = each, after_requests
                continue
            row = Exchange(item, each, after_requests)
            if item.kind == ev.TOOL_INPUTS and item.call_id:
                open_calls[item.call_id] = row
            if item.kind == ev.USER and has_reply and not item.inherited:
                turns.append(Turn(row))
                has_reply = False
            has_reply = has_reply or item.kind in ev.MODEL_OUTPUT
            turns[-1].rows.append(row)
    return [turn for turn in turns if turn.rows or turn.paid]

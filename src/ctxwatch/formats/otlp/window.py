"""Turns the steps of a series into the events of its run."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from zlib import crc32

from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, End, Event, Facts, Item, Request, Run, handle_of
from ctxwatch.core.tokens import measure
from ctxwatch.formats import likeness
from ctxwatch.formats.model_api.conversation import Conversation, Held
from ctxwatch.formats.model_api.parts import Part, decoded_arguments
from ctxwatch.formats.otlp.content import Node, has_text, stated_size
from ctxwatch.formats.otlp.observation import CALL, COMPACTION, END, FACTS, Observation
from ctxwatch.formats.reader import label_of, result_digest

# `gen_ai.conversation.compacted` stays set, so a later compaction shows only as such a drop.
_COMPACTED_SHARE = 0.7

FindItem = Callable[[Part], Item | None]


def item_of(part: Part, action: str = "") -> Item:
    """All that follows from a real part alone: the item has no place or time yet."""
    text = part.text if part.text.isascii() else part.text.encode(errors="replace").decode()
    size, checksum = measure(text)
    label, sketch = part.tool, likeness.NO_SKETCH
    if part.kind == ev.TOOL_INPUTS:
        arguments = decoded_arguments(text)
        label = label_of(arguments).encode(errors="replace").decode()
        sketch = likeness.of_call(part.tool, action, arguments, label)
    elif part.kind == ev.TOOL_RESULTS:
        sketch = likeness.of_result(text, part.failed)
    elif part.kind == ev.ASSISTANT:
        sketch = likeness.of_reply(text)
    about = (part.media_tokens, part.tool, part.call_id, action)
    digest = result_digest(text, True) if part.failed else checksum
    return Item(
        "", "", 0, "", size, text, label, *about, digest, part.failed, (), False, False, *sketch
    )


def digest_in(record: str) -> str:
    """Of the part that an item with this record was made from."""
    return record.partition(".")[0]


class Window(Conversation):
    """A `Conversation` of stand-ins. It holds no text, so it can be made again from the store."""

    def __init__(self, run: Run, bytes_per_token: float) -> None:
        super().__init__(run, None, bytes_per_token)
        self._find: FindItem = lambda part: None
        self._uses: Counter[str] = Counter()
        self._request_ids: set[str] = set()
        self._last_call: Observation | None = None
        self._sent: tuple[str, list[Part]] = ("", [])  # the latest history: its node and its parts
        self._last_size = 0  # of the latest request since a compaction
        self._summariser: str | None = None  # a request whose compaction is yet to be recorded
        self._unanswered: str | None = None  # a request that no tool or prompt has followed

    def events_of(
        self, steps: list[Observation], nodes: Mapping[str, Node], find: FindItem
    ) -> list[Event]:
        """Of further steps. `find` gives the item of a stand-in, if its text was ever seen."""
        events: list[Event] = []
        self._find = find
        for step in steps:
            at = step.end // 1000
            if step.kind == CALL:
                self._call(step, nodes, events)
            elif step.kind == COMPACTION:
                self._compact(step, at, events)
            elif step.kind == FACTS:
                self._learn(step, events)
            elif step.kind == END:
                events.append(End(at))
            else:
                self._unanswered = None
                for part in step.parts:
                    since = step.start // 1000 if part.kind == ev.TOOL_INPUTS else at
                    self._history.append(self._add(part, since, events))
        self._find = lambda part: None  # it holds a batch's text
        return events

    def _call(self, call: Observation, nodes: Mapping[str, Node], events: list[Event]) -> None:
        sent_at, at = call.start // 1000, call.end // 1000
        if self._summariser or (not call.history and self._has_compacted(call)):
            if call.may_follow_summariser:
                self._summariser = self._unanswered
            self._compact(call, sent_at, events)
        self._learn(call, events)
        last = self._last_call
        if call.history:
            if not last or not last.history or call.preamble != last.preamble:
                self._change_preamble(_parts_up_to(call.preamble, nodes), sent_at, events)
            self._sent = (call.history, _parts_up_to(call.history, nodes, *self._sent))
            self._take_history(call, self._sent[1], sent_at, events)
        self._history += [self._add(part, sent_at, events) for part in call.added]
        self.steps += 1
        self._last_call = call
        if call.usage:
            request_id = call.response_id or call.id
            if request_id in self._request_ids:
                request_id = f"{request_id} {call.id}"
            self._request_ids.add(request_id)
            counts = call.usage._replace(model=call.model or self._facts.model)._asdict()
            events.append(Request(request_id, at, **counts))
            self._last_size = call.usage.context_tokens
            self._unanswered = request_id
            self._summariser = request_id if call.is_summariser else None
        else:
            events.append(ev.Unmetered(at))
        self.reply = list(call.parts)
        self._history += [self._add(part, at, events) for part in call.parts]

    def _take_history(
        self, call: Observation, parts: list[Part], at: int, events: list[Event]
    ) -> None:
        if self._history and not call.heard and self._is_increment(call, parts):
            self._history += [self._add(part, at, events) for part in parts]
        else:
            self._change_history(parts, at, events)

    def _is_increment(self, call: Observation, parts: list[Part]) -> bool:
        """Whether only the new messages were sent, since the provider keeps the history."""
        if not call.usage or not parts or parts[0] == self._history[0].part:
            return False
        size = sum(item.size for item in map(self._find, parts) if item)
        return call.usage.context_tokens >= self._last_size + size / self._bytes_per_token / 2

    def _has_compacted(self, call: Observation) -> bool:
        if not call.is_compacted or not self._last_call or not self._last_size or not call.usage:
            return False
        has_dropped = call.usage.context_tokens < self._last_size * _COMPACTED_SHARE
        return has_dropped or not self._last_call.is_compacted

    def _compact(self, step: Observation, at: int, events: list[Event]) -> None:
        sizes = (step.tokens_before or None, step.tokens_after or None)
        events.append(Compaction(step.id, at, step.trigger or None, *sizes, (), self._summariser))
        self._remove(self._history)
        self._history, self.reply, self._last_size, self._summariser = [], [], 0, None

    def _learn(self, step: Observation, events: list[Event]) -> None:
        known = self._facts
        self._facts = known._replace(
            version=step.version or known.version,
            model=step.model or known.model,
            window=step.window or known.window,
        )
        if step.kind == CALL and step.gap != (known.gap or ""):
            self._facts = self._facts._replace(gap=step.gap)
        if self._facts != known:
            events.append(Facts(*self._facts))

    def _add(
        self,
        part: Part,
        at: int,
        events: list[Event],
        kind: str | None = None,
        inherited: bool = False,
    ) -> Held:
        self._uses[part.text] += 1
        record = f"{part.text}.{self._uses[part.text]}"
        found = self._find(part)
        item = found if found and has_text(part) else _without_text(part, record, found)
        placed = (handle_of(self.run.id, record, 0), record, at, kind or part.kind)
        item = Item._make((*placed, *item[len(placed) :]))
        events.append(item._replace(inherited=inherited) if inherited != item.inherited else item)
        self.size += item.size
        return Held(part, record, item.kind, item.size)


def _without_text(part: Part, record: str, found: Item | None) -> Item:
    """Its digest is its own, or else all calls of one tool would look like a loop."""
    size = stated_size(part)
    is_comparable = part.kind == ev.TOOL_RESULTS and size is not None
    digest = size or 0 if is_comparable else crc32(record.encode())
    about = (part.tool, part.call_id, found.action if found else "", digest, part.failed)
    return Item("", "", 0, "", size or 0, None, "", 0, *about, unsized=size is None)


def _parts_up_to(
    head: str, nodes: Mapping[str, Node], known_head: str = "", known: Sequence[Part] = ()
) -> list[Part]:
    """`known` are the parts up to `known_head`, so a history that continues it is not walked."""
    backwards = []
    while head != known_head and (node := nodes.get(head)):
        head, parts = node
        backwards.append(parts)
    later = [part for parts in reversed(backwards) for part in parts]
    return [*known, *later] if head == known_head else later

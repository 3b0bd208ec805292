"""The items in a run's window, and the same as chat messages."""

from collections.abc import Callable

from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Event, Item, Json, Removal, Rewind

_ROLES = {
    ev.SYSTEM_PROMPT: "system",
    ev.INSTRUCTIONS: "system",
    ev.USER: "user",
    ev.SUMMARY: "user",
}
# A summary arrives after what its compaction kept, but lies before it.
_PLACES = {ev.SYSTEM_PROMPT: 0, ev.SUMMARY: 1}
_NO_TEXT = "[no text stored]"


class HeldItems:
    def __init__(self) -> None:
        self.items: list[Item] = []

    def feed(self, event: Event) -> None:
        if type(event) is Item:
            self.items.append(event)
        elif type(event) is Compaction:
            kept = set(event.kept_records)
            self._keep(lambda item: item.kind in ev.PREAMBLE or item.record in kept)
        elif type(event) is Removal:
            records, calls = set(event.records), set(event.results_of)
            self._keep(lambda item: item.record not in records)
            self._keep(lambda item: item.kind != ev.TOOL_RESULTS or item.call_id not in calls)
        elif type(event) is Rewind:
            places = (i for i, item in enumerate(self.items) if item.record == event.record)
            start = next(places, len(self.items))
            self.items[start:] = [item for item in self.items[start:] if item.kind in ev.PREAMBLE]

    def _keep(self, stays: Callable[[Item], bool]) -> None:
        self.items = list(filter(stays, self.items))


def as_messages(items: list[Item]) -> list[Json]:
    """In the dialect of Chat Completions, whatever the client's own is. Without definitions."""
    messages: list[Json] = []
    for item in sorted(items, key=lambda item: _PLACES.get(item.kind, 2)):
        text = item.text or (_NO_TEXT if item.size else "[image]" if item.media_tokens else "")
        if item.kind == ev.TOOL_RESULTS:
            messages.append({"role": "tool", "tool_call_id": item.call_id, "content": text})
        elif item.kind in _ROLES:
            messages.append({"role": _ROLES[item.kind], "content": text})
        elif item.kind in ev.MODEL_OUTPUT:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            _add_output(messages[-1], item, text)
    return messages


def _add_output(message: Json, item: Item, text: str) -> None:
    if item.kind == ev.TOOL_INPUTS:
        function = {"name": item.tool, "arguments": text}
        call = {"id": item.call_id, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    elif text:
        key = "reasoning_content" if item.kind == ev.THINKING else "content"
        message[key] = f"{message[key]}\n{text}" if message.get(key) else text

"""A run as a list of chat messages, the form that the memory tools use."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxwatch.core import events as ev

KINDS = {
    "user": ev.USER,
    "assistant": ev.ASSISTANT,
    "system": ev.INSTRUCTIONS,
    "developer": ev.INSTRUCTIONS,
    "tool": ev.TOOL_RESULTS,
    "function": ev.TOOL_RESULTS,
}


class ChatMessage(NamedTuple):
    id: str  # its item's handle
    kind: str
    text: str
    tokens: int = 0
    call_id: str = ""
    failed: bool = False
    pinned: bool = False
    masked: bool = False  # `text` is the note that stands in for it

    @property
    def role(self) -> str:
        return role_of(self.kind)


def role_of(kind: str) -> str:
    if kind in ev.MODEL_OUTPUT:
        return "assistant"
    return {ev.USER: "user", ev.TOOL_RESULTS: "tool"}.get(kind, "system")


def calls_of_results(messages: Sequence[ChatMessage]) -> dict[int, int]:
    """Map each result's index to its call's: by call id, or else to the reply just before."""
    by_id: dict[str, int] = {}
    calls, latest = {}, None
    for place, message in enumerate(messages):
        if message.kind == ev.TOOL_RESULTS:
            if (call := by_id.get(message.call_id, latest)) is not None:
                calls[place] = call
        elif message.kind == ev.TOOL_INPUTS and message.call_id:
            by_id[message.call_id], latest = place, place
        else:
            latest = place if message.kind in ev.MODEL_OUTPUT else None
    return calls

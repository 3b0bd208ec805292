"""Messages typed while the agent works, in versions that log them only as queue operations."""

from collections.abc import Callable

from ctxwatch.core.events import Json
from ctxwatch.formats.content_blocks import flatten
from ctxwatch.formats.reader import cut_between_words
from ctxwatch.formats.values import keyword

_MAX_MESSAGES = 20
_MAX_CHARS = 8_000


class MessageQueue:
    """Mirrors the client's queue in the reader's state, as [record, text] pairs.

    "dequeue" starts a new turn, whose prompt is logged as usual. "remove" hands the message to the
    running turn: newer versions then log an attachment, and older ones nothing more.
    """

    def __init__(self, state: Json) -> None:
        self._state = state

    def apply(self, operation: Json, record: str, *, keeps_text: bool) -> None:
        kind, waiting = keyword(operation.get("operation")), self._state.setdefault("queued", [])
        if kind == "enqueue":
            text = cut_between_words(flatten(operation.get("content"))[0], _MAX_CHARS)
            is_typed = bool(text) and not text.startswith(("/", "<"))
            waiting.append([record if is_typed else "", text if is_typed and keeps_text else ""])
            del waiting[:-_MAX_MESSAGES]
        elif kind not in ("dequeue", "remove"):  # the user took them all back to edit
            waiting.clear()
        elif waiting:
            message = waiting.pop(0)
            # Versions that name the removed message also log the attachment.
            if kind == "remove" and message[0] and "content" not in operation:
                self._state["removed"] = [*self._state.get("removed", []), message][-_MAX_MESSAGES:]

    def take_removed(self) -> list[list[str]]:
        removed: list[list[str]] = self._state.pop("removed", [])
        return removed

    def mask(self, redact: Callable[[str], str]) -> None:
        for message in (*self._state.get("queued", ()), *self._state.get("removed", ())):
            message[1] = redact(message[1])

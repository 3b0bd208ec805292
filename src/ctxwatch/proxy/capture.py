"""One server's traffic on its way into the store, which may be locked, full or gone."""

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from ctxwatch.clients.proxy import BYTES_PER_TOKEN, greetings_by_mark
from ctxwatch.core.drops import DropCounter
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Item, Json, handle_of, now
from ctxwatch.core.files import write_private
from ctxwatch.core.proxy_state import ProxyState
from ctxwatch.formats.mcp.traffic import Traffic, messages_in
from ctxwatch.proxy import frames
from ctxwatch.proxy.frames import Frame
from ctxwatch.proxy.pipes import warn
from ctxwatch.proxy.shortening import SavedResults, shortened

if TYPE_CHECKING:
    from ctxwatch.proxy.saver import Saver

_BATCH_BYTES = 8 << 20
_GATHER_S = 0.2
_RETRY_S = 1.0
_LOOK_FOR_NEW_RUN_S = 2.0
_SHORTEN_WITHIN_MS = frames.ANSWER_WITHIN_MS * 0.8  # later, the original has gone on


class Capture:
    def __init__(self, session_id: str, name: str, usual_name: str, max_result_tokens: int) -> None:
        self._session_id = session_id
        self._max_result_tokens = max_result_tokens
        self._traffic = Traffic(name, usual_name, greetings_by_mark())
        self._saved = SavedResults(max_result_tokens)
        self._losses = DropCounter(session_id, warn)
        self._saver: Saver | None = None
        self._due_at = time.monotonic() + _LOOK_FOR_NEW_RUN_S
        self._is_behind = False  # the latest flush did not store all

    def take(self, frame: Frame) -> bytes | None:
        """Returns the answer, if the frame is a question."""
        if frame.kind == frames.IS_WAITING:
            return b"yes" if self._traffic.is_client_waiting else b""
        if frame.kind == frames.DROPPED:
            self._lose(frame.number, "they were too large, or came faster than they could be saved")
            return None
        at, traffic, stand_in = frame.number // 10**6, self._traffic, b""
        read = traffic.from_client if frame.kind == frames.FROM_CLIENT else traffic.from_server
        messages, is_batch, limit = messages_in(frame.data)
        if limit:
            self._lose(1, f"the JSON is {limit}")
            if messages and frame.kind != frames.FROM_CLIENT:
                traffic.pass_over(messages[0])
            messages = []
        for message in messages:
            try:
                items = read(message, at)
            except (ValueError, RecursionError):
                self._lose(1, "they are nested too deeply")
                continue
            if frame.kind == frames.MAY_SHORTEN and not is_batch:
                stand_in = (
                    self._shorten(message, items[0], at) if items else self._saved.stand_in(message)
                )
            if not stand_in:
                self._keep(items)
        is_large = self._saver and self._saver.buffer.bytes > _BATCH_BYTES
        self._due_at = min(self._due_at, time.monotonic() + (0 if is_large else _GATHER_S))
        return stand_in if frame.kind == frames.MAY_SHORTEN else None

    def next_flush_in_s(self) -> float:
        return max(0, self._due_at - time.monotonic())

    def flush_if_due(self) -> None:
        if time.monotonic() < self._due_at:
            return
        if self._traffic.has_name and (self._saver or self._traffic.tools):
            self._is_behind = not self._started_saver().flush()
        self._due_at = time.monotonic() + (_RETRY_S if self._is_behind else _LOOK_FOR_NEW_RUN_S)

    def finish(self) -> None:
        self._keep(self._traffic.unanswered(now()))
        if (self._saver or self._traffic.tools) and (remark := self._started_saver().finish()):
            warn(remark)
        self._losses.tell()

    def _keep(self, items: list[Item]) -> None:
        if items:
            self._started_saver().add(items)

    def _started_saver(self) -> "Saver":
        # Imported once there is something to save, so as not to compete with the server's start.
        from ctxwatch.proxy.saver import Saver

        self._saver = self._saver or Saver(self._session_id, self._traffic, self._losses)
        return self._saver

    def _shorten(self, message: Json, whole: Item, at: int) -> bytes:
        """The line to send in its place, once the result is safe in the store and in a file."""
        if whole.size <= self._max_result_tokens * BYTES_PER_TOKEN:
            return b""
        saver = self._started_saver()
        # After a failed write, skip shortening rather than make the client wait again.
        if (
            saver.error
            or not saver.flush(_SHORTEN_WITHIN_MS / 1000)
            or not (run_id := saver.run.id)
        ):
            return b""
        # The stand-in takes the result's place in the run, and the original comes beside it.
        record = f"{whole.record}:whole"
        handle = handle_of(run_id, record, 0)
        path = ProxyState().copy_path(run_id, handle)
        tool = self._traffic.tools.get(whole.tool)
        short = shortened(message, tool, self._max_result_tokens, handle, path)
        if short is None:
            return b""
        try:
            write_private(path, whole.text or "")
            if now() < at + _SHORTEN_WITHIN_MS:
                saver.add_shortened(whole, record, short.text)
                self._saved.add(whole.text or "", tool, handle, path)
                return short.line
        except (CtxwatchError, OSError):
            pass
        with suppress(OSError):
            os.unlink(path)
        return b""

    def _lose(self, messages: int, reason: str) -> None:
        self._losses.add(messages, reason, self._traffic.server)

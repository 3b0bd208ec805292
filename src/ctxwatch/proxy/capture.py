"""One server's traffic on its way into the store, which may be locked, full or gone."""

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from ctxwatch.clients.proxy import BYTES_PER_TOKEN, greetings_by_mark
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Item, Json, handle_of, now
from ctxwatch.core.files import write_private
from ctxwatch.core.proxy_state import ProxyState
from ctxwatch.formats.mcp.traffic import Traffic, messages_in
from ctxwatch.proxy import frames
from ctxwatch.proxy.drops import DropCounter
from ctxwatch.proxy.frames import Frame
from ctxwatch.proxy.shortening import SavedResults, shortened

if TYPE_CHECKING:
    from ctxwatch.ingest.proxied import SharedRun

MAX_UNSAVED_BYTES = 64 << 20
_BATCH_BYTES = 8 << 20
_GATHER_S = 0.2
_RETRY_S = 1.0
_LOOK_FOR_NEW_RUN_S = 2.0
_LAST_TRIES_S = 3.0


class Capture:
    def __init__(self, session_id: str, name: str, usual_name: str, max_result_tokens: int) -> None:
        self._session_id = session_id
        self._max_result_tokens = max_result_tokens
        self._traffic = Traffic(name, usual_name, greetings_by_mark())
        self._saved = SavedResults(max_result_tokens)
        self._losses = DropCounter(session_id)
        self._run: SharedRun | None = None
        self._due_at = time.monotonic() + _LOOK_FOR_NEW_RUN_S
        self._error: Exception | None = None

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
        if not self._error:
            is_large = self._run and self._run.recorder.buffered_bytes > _BATCH_BYTES
            self._due_at = min(self._due_at, time.monotonic() + (0 if is_large else _GATHER_S))
        return stand_in if frame.kind == frames.MAY_SHORTEN else None

    def next_flush_in_s(self) -> float:
        return max(0, self._due_at - time.monotonic())

    def flush_if_due(self) -> None:
        if time.monotonic() < self._due_at:
            return
        if self._traffic.has_name:
            self._flush()
        self._due_at = time.monotonic() + (_RETRY_S if self._error else _LOOK_FOR_NEW_RUN_S)

    def finish(self) -> None:
        self._keep(self._traffic.unanswered(now()))
        self._flush(_LAST_TRIES_S)
        if run := self._run:
            unsaved = run.recorder.buffered_events + (self._traffic.tools != run.definitions)
            if self._error and unsaved:
                self._lose(unsaved, str(self._error))
            run.close()
        self._losses.tell()

    def _keep(self, items: list[Item]) -> None:
        if not items:
            return
        run = self._shared_run()
        run.add(items)
        if run.recorder.buffered_bytes > MAX_UNSAVED_BYTES and not self._error:
            self._flush()
        if dropped := run.recorder.drop_oldest(MAX_UNSAVED_BYTES):
            self._lose(dropped, str(self._error or ""))

    def _flush(self, retry_s: float = 0) -> None:
        if not self._traffic.tools and not self._run:
            return
        try:
            self._shared_run().flush(self._traffic, retry_s)
        except (CtxwatchError, OSError) as error:
            self._error = error
        else:
            self._error = None

    def _shared_run(self) -> "SharedRun":
        # Imported once there is something to save, so as not to compete with the server's start.
        from ctxwatch.ingest.proxied import SharedRun

        self._run = self._run or SharedRun(self._session_id)
        return self._run

    def _shorten(self, message: Json, whole: Item, at: int) -> bytes:
        """The line to send in its place, once the result is safe in the store and in a file."""
        # After a failed write, skip shortening rather than make the client wait again.
        if self._error or whole.size <= self._max_result_tokens * BYTES_PER_TOKEN:
            return b""
        self._flush()
        run = self._run
        if self._error or run is None or run.id is None:
            return b""
        # The stand-in takes the result's place in the run, and the original comes beside it.
        record = f"{whole.record}:whole"
        handle = handle_of(run.id, record, 0)
        path = ProxyState().copy_path(run.id, handle)
        tool = self._traffic.tools.get(whole.tool)
        short = shortened(message, tool, self._max_result_tokens, handle, path)
        if short is None:
            return b""
        try:
            write_private(path, whole.text or "")
            if now() < at + frames.ANSWER_WITHIN_MS * 0.8:  # else the original has gone on
                run.add_shortened(self._traffic, whole, record, short.text)
                self._saved.add(whole.text or "", tool, handle, path)
                return short.line
        except (CtxwatchError, OSError):
            pass
        with suppress(OSError):
            os.unlink(path)
        return b""

    def _lose(self, messages: int, reason: str) -> None:
        self._losses.add(self._traffic.server, messages, reason)

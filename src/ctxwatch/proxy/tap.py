"""The relay's end of the recording: a bounded queue, emptied into the recorder's process.

Parsing a huge message, or waiting for the store, in a thread would hold up the traffic.
"""

import os
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress

from ctxwatch.proxy import frames, processes
from ctxwatch.proxy.frames import Frame
from ctxwatch.proxy.pipes import warn

MAX_QUEUED_BYTES = 128 << 20
_BYTES_PER_ENTRY = 200
_GATHER_S = 0.05  # so that the recorder is woken once for many messages
_FLUSH_WITHIN_S = 20
# A message of fewer bytes than this times the token limit cannot need shortening.
_LEAST_BYTES_PER_TOKEN = 3


class Tap:
    def __init__(self, name: str, usual_name: str, max_result_tokens: int, server: int = 0) -> None:
        """`server` is the process that the recorder is to end if this one is killed."""
        self.shortens = bool(max_result_tokens)
        self._name = name or usual_name
        self._large_bytes = max_result_tokens * _LEAST_BYTES_PER_TOKEN
        self._queue: deque[tuple[bytes, int, int, list[bytes]]] = deque()
        self._queued_bytes = self._dropped = 0
        self._lock, self._asking = threading.Lock(), threading.Lock()
        self._has_work, self._is_urgent = threading.Event(), threading.Event()
        self._answers: queue.SimpleQueue[Frame | None] = queue.SimpleQueue()
        self._is_answering = True
        self._recorder: subprocess.Popen[bytes] | None = None
        arguments = [name, usual_name, *map(str, (max_result_tokens, os.getppid(), server))]
        with suppress(OSError):  # then all is dropped, and `close` says so
            self._recorder = subprocess.Popen(
                [sys.executable, "-P", "-Xutf8", "-m", "ctxwatch.proxy.recorder", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=processes.recorder_environment(),
                start_new_session=True,  # it has to outlast a signal to the relay's group
            )
        self._feeder = threading.Thread(target=self._feed, daemon=True)
        self._feeder.start()
        threading.Thread(target=self._listen, daemon=True).start()

    def note(self, kind: bytes, pieces: list[bytes]) -> int | None:
        """Queue a message without ever waiting. Returns its number, unless it was dropped."""
        size, number = sum(map(len, pieces)), time.time_ns()
        with self._lock:
            if self._queued_bytes + size > MAX_QUEUED_BYTES and pieces:
                self._dropped += 1
                return None
            self._queued_bytes += size + _BYTES_PER_ENTRY
            self._queue.append((kind, number, size, pieces))
        if not self._has_work.is_set():
            self._has_work.set()
        return number

    def note_dropped(self) -> None:
        with self._lock:
            self._dropped += 1

    def for_client(self, pieces: list[bytes]) -> list[bytes]:
        """Note a server's message, and return it, or the stand-in for a result that is stored."""
        if self.shortens and self._is_answering and sum(map(len, pieces)) > self._large_bytes:
            stand_in = self._ask(frames.MAY_SHORTEN, pieces)
            return [stand_in] if stand_in else pieces
        self.note(frames.FROM_SERVER, pieces)
        return pieces

    def is_client_waiting(self) -> bool:
        return self._is_answering and bool(self._ask(frames.IS_WAITING, []))

    def close(self) -> None:
        """Wait until all is recorded, or counted as dropped."""
        self.note(frames.END, [])
        self._is_urgent.set()
        deadline = time.monotonic() + _FLUSH_WITHIN_S
        self._feeder.join(_FLUSH_WITHIN_S)
        if recorder := self._recorder:
            try:
                if recorder.wait(max(0, deadline - time.monotonic())) == 0:
                    return
            except subprocess.TimeoutExpired:
                recorder.kill()
                recorder.wait()
        from ctxwatch.core.drops import DropCounter

        with self._lock:
            count = self._dropped + sum(bool(pieces) for *_, pieces in self._queue)
        DropCounter("", warn).add(max(1, count), "the recorder stopped early", self._name)

    def _ask(self, kind: bytes, pieces: list[bytes]) -> bytes:
        with self._asking:
            number = self.note(kind, pieces)
            self._is_urgent.set()
            try:
                while number and (answer := self._answers.get(True, frames.ANSWER_WITHIN_MS / 1e3)):
                    if answer.number == number:
                        return answer.data
            except queue.Empty:
                self._is_answering = False  # until its late answer comes
            return b""

    def _listen(self) -> None:
        answers = self._recorder and self._recorder.stdout
        while answers and (answer := frames.read_frame(answers)):
            self._is_answering = True
            self._answers.put(answer)
        self._is_answering = False
        self._answers.put(None)

    def _feed(self) -> None:
        while self._has_work.wait():
            self._is_urgent.wait(_GATHER_S)
            self._is_urgent.clear()
            self._has_work.clear()
            while self._queue:
                kind, number, size, pieces = self._queue[0]
                dropped, is_sent = self._dropped, False
                count = [frames.header(frames.DROPPED, dropped, 0)] if dropped else []
                if pipe := self._recorder and self._recorder.stdin:
                    with suppress(OSError):
                        pipe.writelines([*count, frames.header(kind, number, size), *pieces])
                        if len(self._queue) == 1:
                            pipe.flush()
                        is_sent = True
                with self._lock:
                    self._queue.popleft()
                    self._queued_bytes -= size + _BYTES_PER_ENTRY
                    self._dropped += -dropped if is_sent else bool(pieces)
                if kind == frames.END:
                    if pipe:
                        with suppress(OSError):
                            pipe.close()
                    return

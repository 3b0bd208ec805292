"""The recorder's process: it takes a relay's frames, and ends the server if the relay is killed."""

import os
import queue
import signal
import sys
import threading
from contextlib import suppress

from ctxwatch.proxy import frames
from ctxwatch.proxy.frames import Frame
from ctxwatch.proxy.pipes import STDIN, STDOUT, use_binary_streams, write_all
from ctxwatch.proxy.processes import stop_group

_READ_AHEAD = 2  # more waits in the relay's queue, which is bounded in bytes


def _read(waiting: "queue.Queue[Frame | None]", has_work: threading.Event, server: int) -> None:
    with open(STDIN, "rb", closefd=False) as stream:
        while (frame := frames.read_frame(stream)) and frame.kind != frames.END:
            if frame.kind != frames.FROM_CLIENT or waiting.full():
                has_work.set()
            waiting.put(frame)
    has_work.set()
    if frame is None and server:
        stop_group(server)
    waiting.put(None)


def main(name: str, usual_name: str, max_result_tokens: int, parent: int, server: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # it ends when the relay does, and flushes first
    use_binary_streams()
    waiting: queue.Queue[Frame | None] = queue.Queue(_READ_AHEAD)
    has_work = threading.Event()
    threading.Thread(target=_read, args=(waiting, has_work, server), daemon=True).start()
    has_work.wait()  # until the server has started, these imports would take the CPU from it
    from ctxwatch.proxy.ancestry import session_of
    from ctxwatch.proxy.capture import Capture

    capture = Capture(session_of(parent), name, usual_name, max_result_tokens)
    while True:
        with suppress(queue.Empty):
            frame = waiting.get(timeout=capture.next_flush_in_s())
            if frame is None:
                break
            if (answer := capture.take(frame)) is not None:
                with suppress(OSError):
                    write_all(STDOUT, frames.header(frame.kind, frame.number, len(answer)) + answer)
            del frame  # it may be huge
        capture.flush_if_due()
    capture.finish()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))
    os._exit(0)  # the relay is waiting, and all is saved

"""The relay for a server on stdio: two threads that copy bytes, and never look inside them."""

import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ctxwatch.proxy import frames, processes
from ctxwatch.proxy.pipes import (
    STDIN,
    STDOUT,
    Lines,
    chunks_of,
    hang_up,
    has_reader,
    use_binary_streams,
    write_all,
)
from ctxwatch.proxy.tap import MAX_QUEUED_BYTES, Tap

_POLL_S = 0.25
_ORPHAN_GRACE_S = 1.0
# How long a server may go on after its input has closed and all is answered.
_CLOSED_GRACE_S = 5.0


def relay(command: Sequence[str], name: str, max_result_tokens: int) -> int:
    """Returns the server's exit code, or its signal as a negative number."""
    use_binary_streams()
    return _Relay(command, name, max_result_tokens).run()


class _Relay:
    def __init__(self, command: Sequence[str], name: str, max_result_tokens: int) -> None:
        self._has_client = processes.watch_client()
        self._server = processes.start_server(command)
        self._was_signalled = False
        processes.on_signals(self._pass_on)
        self._tap = Tap(name, usual_name(command), max_result_tokens, self._server.pid)
        self._ended = threading.Event()
        self._is_input_closed = self._is_output_refused = self._is_delivering = False
        self._active_at = time.monotonic()

    def run(self) -> int:
        output = threading.Thread(target=self._copy_output, daemon=True)
        output.start()
        for work in (self._copy_input, self._watch_client, self._await_server):
            threading.Thread(target=work, daemon=True).start()
        # Wait with a timeout: only this thread runs signal handlers, and a signal that another
        # thread receives, or that arrives just before the wait, would not interrupt it.
        while not self._ended.wait(_POLL_S):
            pass
        self._was_signalled = False
        processes.stop_group(self._server.pid)
        # Drain the server's remaining output, but not for ever: a daemon may keep the pipe open.
        self._active_at = time.monotonic()
        while output.is_alive() and not self._was_signalled and self._has_client():
            output.join(_POLL_S)
            if not self._is_delivering and self._quiet_s() > _ORPHAN_GRACE_S:
                break
        self._tap.close()
        return self._server.returncode

    def _await_server(self) -> None:
        self._server.wait()
        self._ended.set()

    def _pass_on(self, number: int) -> None:
        self._was_signalled = True
        # On Windows the console has told the server already.
        if sys.platform != "win32" and self._server.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(self._server.pid, number)

    def _copy_input(self) -> None:
        assert self._server.stdin
        with suppress(OSError), self._server.stdin as pipe:
            for chunk in self._recorded_chunks(frames.FROM_CLIENT, STDIN):
                write_all(pipe.fileno(), chunk)
            self._active_at, self._is_input_closed = time.monotonic(), True
        hang_up(STDIN)

    def _copy_output(self) -> None:
        assert self._server.stdout
        with self._server.stdout as pipe:
            try:
                for chunk in self._recorded_chunks(frames.FROM_SERVER, pipe.fileno()):
                    write_all(STDOUT, chunk)
            except OSError:
                self._is_output_refused = True
        self._is_delivering = False
        hang_up(STDOUT)

    def _recorded_chunks(self, kind: bytes, source: int) -> Iterator[bytes]:
        """Yield the bytes to relay. A line is queued first, to be recorded before its answer."""
        is_output = kind == frames.FROM_SERVER
        holds_lines = is_output and self._tap.shortens
        lines, is_too_long = Lines(), False
        for chunk in chunks_of(source):
            if is_output:
                self._is_delivering = True
            for line in lines.feed(chunk):
                if is_too_long:
                    is_too_long = False
                    self._tap.note_dropped()
                    yield from line if holds_lines else ()
                elif holds_lines:
                    yield from self._tap.for_client(line)
                else:
                    self._tap.note(kind, line)
            if is_too_long or lines.held_bytes > MAX_QUEUED_BYTES:
                is_too_long, rest = True, lines.take_rest()
                yield from rest if holds_lines else ()
            if not holds_lines:
                yield chunk
            if is_output:
                self._active_at, self._is_delivering = time.monotonic(), False
        if rest := lines.take_rest():
            self._tap.note(kind, rest)
            yield from rest if holds_lines else ()

    def _quiet_s(self) -> float:
        return time.monotonic() - self._active_at

    def _watch_client(self) -> None:
        """Stop the server if it keeps running after its client has gone."""
        while not self._ended.wait(_POLL_S):
            if self._is_output_refused or not self._has_client() or not has_reader(STDOUT):
                break
            if self._is_input_closed and self._quiet_s() > _CLOSED_GRACE_S:
                if not self._is_delivering and not self._tap.is_client_waiting():
                    break
                self._active_at = time.monotonic()
        if not self._ended.wait(_ORPHAN_GRACE_S):
            processes.stop_group(self._server.pid)


def usual_name(command: Sequence[str]) -> str:
    """A fallback name for the server: its program, without arguments, which may hold secrets."""
    return os.path.splitext(os.path.basename(command[0]))[0]

"""Bytes on file descriptors, with no buffer and no translation in between."""

import os
import select
import sys
from collections.abc import Iterator
from contextlib import suppress

STDIN, STDOUT, STDERR = 0, 1, 2
_CHUNK_BYTES = 1 << 18


def chunks_of(descriptor: int) -> Iterator[bytes]:
    """Whatever arrives, as it arrives, until the other end closes."""
    while True:
        try:
            chunk = os.read(descriptor, _CHUNK_BYTES)
        except BlockingIOError:  # a client may hand over a descriptor that does not block
            select.select([descriptor], [], [])
            continue
        except OSError:
            return
        if not chunk:
            return
        yield chunk


def write_all(descriptor: int, data: bytes) -> None:
    left = memoryview(data)
    while left:
        try:
            left = left[os.write(descriptor, left) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def hang_up(descriptor: int) -> None:
    """Close a standard stream by pointing it at the null device, so its number is not reused."""
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, descriptor)
    os.close(nothing)


def has_reader(descriptor: int) -> bool:
    if sys.platform != "win32":
        poll = select.poll()
        poll.register(descriptor, select.POLLOUT)
        return not any(state & (select.POLLERR | select.POLLHUP) for _, state in poll.poll(0))
    return True


def use_binary_streams() -> None:
    if sys.platform == "win32":
        import msvcrt

        for descriptor in (STDIN, STDOUT):
            msvcrt.setmode(descriptor, os.O_BINARY)


def warn(message: str) -> None:
    from ctxwatch.core.wording import one_line

    with suppress(OSError):
        write_all(STDERR, f"ctxwatch: {one_line(message)}\n".encode(errors="replace"))


class Lines:
    """Puts chunks together into lines. Each stays in pieces, so a huge one is never copied."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self.held_bytes = 0

    def feed(self, chunk: bytes) -> list[list[bytes]]:
        """The lines that this chunk completes, with their line breaks."""
        lines, start = [], 0
        while end := chunk.find(b"\n", start) + 1:
            lines.append([*self.take_rest(), chunk[start:end]])
            start = end
        if start < len(chunk):
            self._pieces.append(chunk[start:])
            self.held_bytes += len(chunk) - start
        return lines

    def take_rest(self) -> list[bytes]:
        pieces, self._pieces, self.held_bytes = self._pieces, [], 0
        return pieces


def lines_of(descriptor: int) -> Iterator[bytes]:
    lines = Lines()
    for chunk in chunks_of(descriptor):
        yield from map(b"".join, lines.feed(chunk))
    if rest := lines.take_rest():
        yield b"".join(rest)

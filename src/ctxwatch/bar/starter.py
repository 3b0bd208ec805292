"""Starts a server for the bar, unless another bar is at it."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from PySide6.QtCore import QLockFile

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.files import data_folder, make_private_folder, read_text, write_private
from ctxwatch.core.settings import load_settings
from ctxwatch.core.wording import one_line

FindServer = Callable[[], str | None]  # the address of the one that runs, with its token

_BETWEEN_TRIES_S = 10
_STOP_WAIT_S = 5


class Starter:
    def __init__(self, find_server: FindServer) -> None:
        self._find_server = find_server
        self._server: subprocess.Popen[bytes] | None = None
        self._log = os.path.join(data_folder(), "server.log")
        self._lock = QLockFile(os.path.join(data_folder(), "starting-server.lock"))
        self._lock.setStaleLockTime(0)  # held for as long as its owner lives
        self._next_try = 0.0
        self._failure: str | None = None
        self._silent_url: str | None = None

    def check_port(self) -> None:
        """Raises if something that is not this user's ctxwatch listens where the server would."""
        port = load_settings().port
        with suppress(OSError):
            if port and not self._find_server():
                socket.create_connection(("127.0.0.1", port), timeout=1).close()
                if not self._find_server():
                    raise CtxwatchError(
                        f"Another program holds port {port}. Stop it, or choose another port:"
                        " ctxwatch config set port N"
                    )

    def advance(self) -> None:
        """Call it until a server answers. It raises, with the reason, while none is on its way."""
        if self._lock.isLocked():
            if self._server and self._server.poll() is None:
                return
            self._failure = f"The server did not start: {self._last_words()}"
            self._lock.unlock()
        if url := self._find_server():
            if url == self._silent_url:
                raise CtxwatchError(f"The server at {urlsplit(url).netloc} does not answer.")
            self._silent_url = url  # it may have come just now
            return
        self._silent_url = None
        self.check_port()
        if time.monotonic() < self._next_try:
            raise CtxwatchError(self._failure or "The server stopped. It starts again shortly.")
        make_private_folder(data_folder())
        if self._lock.tryLock(0):
            if self._find_server():  # another bar's, since the look above
                self._lock.unlock()
            else:
                self._start()
        elif self._lock.error() != QLockFile.LockError.LockFailedError:
            raise CtxwatchError(f"cannot write {self._lock.fileName()}")

    def settle(self) -> None:
        """A server has answered."""
        self._failure = self._silent_url = None
        self._lock.unlock()

    def stop(self) -> None:
        """End the server that was started here, which has no window or terminal of its own."""
        if self._server:
            self._server.terminate()
            try:
                self._server.wait(_STOP_WAIT_S)
            except subprocess.TimeoutExpired:
                self._server.kill()
                self._server.wait()
        self._lock.unlock()

    def _start(self) -> None:
        self._next_try = time.monotonic() + _BETWEEN_TRIES_S
        self._server = None
        write_private(self._log, "")
        try:
            with open(self._log, "ab") as log:
                self._server = subprocess.Popen(
                    [sys.executable, "-P", "-m", "ctxwatch", "serve"],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,  # it would get the token
                    stderr=log,
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
        except OSError as error:
            write_private(self._log, f"{sys.executable}: {error.strerror}")

    def _last_words(self) -> str:
        with suppress(OSError, UnicodeError, IndexError):
            return one_line(read_text(self._log).splitlines()[-1].removeprefix("ctxwatch: "))
        return "it ended without a word"

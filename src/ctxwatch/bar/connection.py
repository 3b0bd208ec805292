"""Keeps the bar connected to a server, and starts one if none answers."""

import json
import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple
from urllib.parse import parse_qs, urlsplit

from PySide6.QtCore import QLockFile
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.core.files import data_folder, make_private_folder, read_text, write_private
from ctxwatch.core.settings import load_settings
from ctxwatch.core.wording import one_line

_RETRIES = 3
_RETRY_S = 3
_POLL_S = 0.5  # the polling interval while a server starts
# A hung server is disconnected within twice this, so that no stale figure stays on the bar.
_PING_S = 3
FindServer = Callable[[], str | None]  # the running server's URL, with its token

_BETWEEN_TRIES_S = 10
_STOP_WAIT_S = 5


class ServerState(NamedTuple):
    """The connection's state. `overview` is set only while connected, so it is never stale."""

    state: Literal["connected", "starting", "disconnected"]
    reason: str = ""
    url: str = ""
    overview: Json | None = None


class ServerConnection:
    def __init__(self, find_server: FindServer, on_state: Callable[[ServerState], None]) -> None:
        self._find_server, self._on_state = find_server, on_state
        self._starter = ServerStarter(find_server)
        self._starter_lock = threading.Lock()
        self._closing = threading.Event()

    def open(self) -> None:
        logging.getLogger("websockets").setLevel(logging.CRITICAL)  # the bar reports disconnects
        threading.Thread(target=self._keep_connected, daemon=True).start()

    def close(self) -> None:
        self._closing.set()
        with self._starter_lock:
            self._starter.stop()

    def _keep_connected(self) -> None:
        failures = 0
        while True:
            url = self._find_server()
            failures = 1 if url and self._listen(url) else failures + 1
            with self._starter_lock:
                if self._closing.is_set():
                    return
                self._on_state(self._after_failure(retries_left=_RETRIES + 1 - failures))
            self._closing.wait(_POLL_S if failures > _RETRIES else _RETRY_S)

    def _after_failure(self, retries_left: int) -> ServerState:
        try:
            if retries_left > 0:
                self._starter.check_port()
                reason = f"No server answers. Starting one in {retries_left * _RETRY_S} s."
                return ServerState("disconnected", reason)
            self._starter.advance()
        except CtxwatchError as error:
            return ServerState("disconnected", str(error))
        return ServerState("starting")

    def _listen(self, url: str) -> bool:
        """Pass on overviews until the connection ends. Returns whether any arrived."""
        address, has_answered = urlsplit(url), False
        tokens = parse_qs(address.query).get("token", [])
        with (
            suppress(OSError, ValueError, WebSocketException),
            connect(
                f"ws://{address.netloc}/api/v1/live",
                additional_headers=[("Authorization", f"Bearer {token}") for token in tokens],
                proxy=None,
                ping_interval=_PING_S,
                ping_timeout=_PING_S,
                close_timeout=0,
                max_size=None,
            ) as socket,
        ):
            for message in socket:
                if not has_answered:
                    with self._starter_lock:
                        self._starter.mark_connected()
                has_answered = True
                if not self._closing.is_set():
                    self._on_state(ServerState("connected", url=url, overview=json.loads(message)))
        return has_answered


class ServerStarter:
    def __init__(self, find_server: FindServer) -> None:
        self._find_server = find_server
        self._server: subprocess.Popen[bytes] | None = None
        self._log = os.path.join(data_folder(), "server.log")
        self._lock = QLockFile(os.path.join(data_folder(), "starting-server.lock"))
        self._lock.setStaleLockTime(0)  # never stale while its owner lives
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
        """Start a server if needed; poll this until one answers. Raises while none is starting."""
        if self._lock.isLocked():
            if self._server and self._server.poll() is None:
                return
            self._failure = f"The server did not start: {self._last_log_line()}"
            self._lock.unlock()
        if url := self._find_server():
            if url == self._silent_url:
                raise CtxwatchError(f"The server at {urlsplit(url).netloc} does not answer.")
            self._silent_url = url  # it may have only just started
            return
        self._silent_url = None
        self.check_port()
        if time.monotonic() < self._next_try:
            raise CtxwatchError(self._failure or "The server stopped. It starts again shortly.")
        make_private_folder(data_folder())
        if self._lock.tryLock(0):
            if self._find_server():  # another bar started one since the check above
                self._lock.unlock()
            else:
                self._start()
        elif self._lock.error() != QLockFile.LockError.LockFailedError:
            raise CtxwatchError(f"cannot write {self._lock.fileName()}")

    def mark_connected(self) -> None:
        """Clear any failure, and release the start-up lock."""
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
                    stdout=subprocess.DEVNULL,  # the server prints its token there
                    stderr=log,
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
        except OSError as error:
            write_private(self._log, f"{sys.executable}: {error.strerror}")

    def _last_log_line(self) -> str:
        with suppress(OSError, UnicodeError, IndexError):
            return one_line(read_text(self._log).splitlines()[-1].removeprefix("ctxwatch: "))
        return "it ended without a word"

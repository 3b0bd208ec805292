"""Keeps the bar connected to a server, in a thread of its own."""

import json
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple
from urllib.parse import parse_qs, urlsplit

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from ctxwatch.bar.starter import FindServer, Starter
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json

_RETRIES = 3
_RETRY_S = 3
_LOOK_S = 0.5  # for a server that is on its way
# A server that hangs is given up within twice this, so that its last figure does not stay.
_PING_S = 3


class News(NamedTuple):
    """Only a connected bar has an overview, so none can show an old one."""

    state: Literal["connected", "starting", "disconnected"]
    reason: str = ""
    url: str = ""
    overview: Json | None = None


class Link:
    def __init__(self, find_server: FindServer, tell: Callable[[News], None]) -> None:
        self._find_server, self._tell = find_server, tell
        self._starter = Starter(find_server)
        self._starter_turn = threading.Lock()
        self._closing = threading.Event()

    def open(self) -> None:
        logging.getLogger("websockets").setLevel(logging.CRITICAL)  # the bar itself shows a loss
        threading.Thread(target=self._keep_connected, daemon=True).start()

    def close(self) -> None:
        self._closing.set()
        with self._starter_turn:
            self._starter.stop()

    def _keep_connected(self) -> None:
        failures = 0
        while True:
            url = self._find_server()
            failures = 1 if url and self._listen(url) else failures + 1
            with self._starter_turn:
                if self._closing.is_set():
                    return
                self._tell(self._after_failure(retries_left=_RETRIES + 1 - failures))
            self._closing.wait(_LOOK_S if failures > _RETRIES else _RETRY_S)

    def _after_failure(self, retries_left: int) -> News:
        try:
            if retries_left > 0:
                self._starter.check_port()
                wait_s = retries_left * _RETRY_S
                return News("disconnected", f"No server answers. Starting one in {wait_s} s.")
            self._starter.advance()
        except CtxwatchError as error:
            return News("disconnected", str(error))
        return News("starting")

    def _listen(self, url: str) -> bool:
        """Until the connection ends. Returns whether the server said anything."""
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
                    with self._starter_turn:
                        self._starter.settle()
                has_answered = True
                if not self._closing.is_set():
                    self._tell(News("connected", url=url, overview=json.loads(message)))
        return has_answered

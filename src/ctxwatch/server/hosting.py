"""Opens the ports at once, and runs the server in a thread once it is told to."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

from starlette.types import ASGIApp

from ctxwatch.core.addresses import is_loopback
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.ingest.follower import Follower
from ctxwatch.server import pidfile
from ctxwatch.server.access import Access, PortTakenError, listen, url_of

_ANOTHER_PORT = "choose another with `ctxwatch serve --port N` or `ctxwatch config set port N`"
_PIDFILE_WAIT_S = 0.3  # for the pidfile of a ctxwatch that took the port a moment ago
_STOP_WAIT_S = 3


class ExtraPort(NamedTuple):
    port: int
    remedy: str  # what to tell the user if it is taken


class Dashboard:
    """With `attach`, it stands by for as long as another ctxwatch serves this store."""

    def __init__(
        self,
        access: Access,
        port: int,
        build_app: Callable[[Follower, Access], ASGIApp],
        *,
        extra_port: ExtraPort | None = None,
        attach: bool = False,
    ) -> None:
        if access.token is None and not is_loopback(access.host):
            raise CtxwatchError(f"--no-auth works on loopback only, and {access.host} is not that")
        if access.token is None and access.public_host:
            raise CtxwatchError("--no-auth works on loopback only, and public_host is set")
        self._access, self._port, self._extra_port = access, port, extra_port
        self._build_app = build_app
        self._listeners: list[socket.socket] = []
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()
        self._owns_pidfile = False
        self.ready = threading.Event()
        self.url = (attach and pidfile.running_url()) or self._open_or_find(attach)

    def __enter__(self) -> "Dashboard":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        if self._owns_pidfile:
            pidfile.remove()
        if self._thread:
            self._thread.join(_STOP_WAIT_S)
        else:
            for listener in self._listeners:
                listener.close()

    @property
    def is_attached(self) -> bool:
        return not self._listeners

    @property
    def ports(self) -> list[int]:
        return [listener.getsockname()[1] for listener in self._listeners]

    def keep_serving(self, follower: Follower) -> None:
        """Call it periodically. It starts the server, or takes over from one that has exited."""
        if self.is_attached:
            try:
                self.url = pidfile.running_url() or self._open()
            except PortTakenError:
                return  # another standby took over first
        if self._thread is None and self._listeners:
            self._thread = threading.Thread(target=self._serve, args=[follower], daemon=True)
            self._thread.start()
        elif self._thread and not self._thread.is_alive():
            raise CtxwatchError("the dashboard's server stopped unexpectedly")

    def _open_or_find(self, attach: bool) -> str:
        try:
            return self._open()
        except PortTakenError as error:
            time.sleep(_PIDFILE_WAIT_S if attach else 0)
            url = pidfile.running_url()
            if url and attach:
                return url
            if url and f":{self._port}/" in url:
                place = url.partition("?")[0]
                raise PortTakenError(f"{error}; ctxwatch serves {place} already") from None
            raise

    def _open(self) -> str:
        host, port, extra = self._access.host, self._port, self._extra_port
        with ExitStack() as opened:
            listeners = [opened.enter_context(listen(host, port, _ANOTHER_PORT))]
            if extra and (extra.port != port or not port):
                listeners.append(opened.enter_context(listen(host, *extra)))
            opened.pop_all()
        self._listeners = listeners
        url = url_of(self._access, self.ports[0])
        if pidfile.running_url() is None:
            pidfile.write(url)
            self._owns_pidfile = True
        return url

    def _serve(self, follower: Follower) -> None:
        from ctxwatch.server.app import run

        run(self._build_app(follower, self._access), self._listeners, self.ready, self._stopping)

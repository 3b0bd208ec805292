"""Puts the bar together, and runs it until it is told to quit."""

import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import quote, urlsplit

from PySide6.QtCore import (
    QObject,
    QSocketNotifier,
    QTimer,
    QtMsgType,
    Signal,
    qInstallMessageHandler,
)
from PySide6.QtWidgets import QApplication

from ctxwatch.bar.connection import FindServer, ServerConnection
from ctxwatch.bar.drawing import GREEN
from ctxwatch.bar.menu import BarMenu, gauge_icon
from ctxwatch.bar.thresholds import ThresholdsDialog
from ctxwatch.bar.window import BarWindow
from ctxwatch.core.errors import CtxwatchError

_INSTEAD = "or use `ctxwatch` in this terminal"
_OPENGL = "QT_XCB_GL_INTEGRATION"
_LIBRARIES = (
    "libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-randr0 libxcb-shape0 libxkbcommon-x11-0"
)


class _Bar(QObject):
    state_changed = Signal(object)  # passes a ServerState to Qt's thread

    def __init__(self, app: QApplication, open_page: Callable[[str], None]) -> None:
        super().__init__()
        self._open_page = open_page
        self._window = window = BarWindow()
        self._menu = BarMenu(window)
        self._dialog: ThresholdsDialog | None = None
        self.state_changed.connect(window.set_server_state)
        window.settings_wanted.connect(self._open_settings)
        window.run_wanted.connect(self._open_dashboard)
        app.screenAdded.connect(window.watch_screen)
        app.screenRemoved.connect(window.lay_out_soon)
        for screen in app.screens():
            window.watch_screen(screen)
        window.show()

    def _open_settings(self) -> None:
        if self._dialog is None:
            self._dialog = ThresholdsDialog(self._window.scene.followed)
            self._dialog.finished.connect(self._drop_settings)
        self._dialog.show()
        self._dialog.activateWindow()

    def _drop_settings(self) -> None:
        if self._dialog:
            self._dialog.deleteLater()
            self._dialog = None

    def _open_dashboard(self, run_id: str) -> None:
        if url := self._window.server.url:
            path = f"/runs/{quote(run_id, safe='')}" if run_id else "/"
            self._open_page(urlsplit(url)._replace(path=path).geturl())


def run(find_server: FindServer, open_page: Callable[[str], None]) -> None:
    with _without_opengl():
        app = _application()
        bar = _Bar(app, open_page)
    connection = ServerConnection(find_server, bar.state_changed.emit)
    # Python handles a signal only once it runs again, so each one also wakes Qt's loop.
    waking, woken = socket.socketpair()
    waking.setblocking(False)
    signal.set_wakeup_fd(waking.fileno())
    for number in signal.Signals:
        is_ending = number.name in ("SIGINT", "SIGTERM", "SIGHUP")
        if is_ending and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            # Posted to the event loop, since `exit` does nothing before the loop runs.
            signal.signal(number, lambda *_: QTimer.singleShot(0, app.exit))
    notifier = QSocketNotifier(woken.fileno(), QSocketNotifier.Type.Read)
    notifier.activated.connect(lambda: woken.recv(1))
    connection.open()
    try:
        app.exec()
    finally:
        connection.close()


@contextmanager
def _without_opengl() -> Iterator[None]:
    """Disable OpenGL, whose drivers take much memory. Undone after, so no browser inherits it."""
    is_chosen = _OPENGL in os.environ
    os.environ.setdefault(_OPENGL, "none")
    yield
    if not is_chosen:
        del os.environ[_OPENGL]


def _application() -> QApplication:
    arguments = ["ctxwatch"]
    if sys.platform not in ("win32", "darwin") and not os.environ.get("QT_QPA_PLATFORM"):
        # X11 first: Wayland lets no window stay on top or choose its place.
        displays = {"xcb": "DISPLAY", "wayland": "WAYLAND_DISPLAY"}
        platforms = [name for name, variable in displays.items() if os.environ.get(variable)]
        if not platforms:
            raise CtxwatchError(f"the bar needs a display: start it on a desktop, {_INSTEAD}")
        arguments += ["-platform", ";".join(platforms)]
    os.environ.setdefault("QT_MAC_DISABLE_FOREGROUND_APPLICATION_TRANSFORM", "1")
    said: list[str] = []

    def fail_in_one_line(kind: QtMsgType, _: object, message: str) -> None:
        said.append(message)
        if kind == QtMsgType.QtFatalMsg:  # Qt would abort next
            print(f"ctxwatch: {_remedy(' '.join(said))}, {_INSTEAD}", file=sys.stderr, flush=True)
            os._exit(1)

    qInstallMessageHandler(fail_in_one_line)
    app = QApplication(arguments)
    qInstallMessageHandler(None)
    app.setWindowIcon(gauge_icon(GREEN, 60))
    app.setQuitOnLastWindowClosed(False)
    return app


def _remedy(complaints: str) -> str:
    signs = {"DISPLAY": "could not connect to display", "WAYLAND_DISPLAY": "wl_display"}
    for variable, sign in signs.items():
        if sign in complaints:
            return f"cannot reach the display {os.environ.get(variable)}: check {variable}"
    return f"Qt cannot open a window: install its libraries (on Debian, {_LIBRARIES})"

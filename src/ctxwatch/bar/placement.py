"""Where the bar is: its saved position, on which screen, and on which workspaces."""

import ctypes
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from ctypes import POINTER, byref, c_char_p, c_uint8, c_uint16, c_uint32, c_void_p
from typing import Any, NamedTuple

from PySide6.QtCore import QPoint, QRect
from PySide6.QtWidgets import QApplication, QWidget

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.files import data_folder, read_text, write_private

_FARTHEST = 1_000_000
_PROPERTY = b"_NET_WM_DESKTOP"
_ALL_WORKSPACES = c_uint32(0xFFFFFFFF)
_REPLACE, _CARDINAL, _BITS = 0, 6, 32
_ATOM_IN_REPLY = 2  # counted in words of 32 bits


class Placement(NamedTuple):
    x: int = 20
    y: int = 20
    pinned: str | None = None


def load_placement() -> Placement:
    with suppress(OSError, ValueError, RecursionError):
        match json.loads(read_text(_path())):
            case {"x": int(x), "y": int(y), "pinned": str() | None as pinned}:
                if max(abs(x), abs(y)) < _FARTHEST:
                    return Placement(x, y, pinned)
    return Placement()


def save_placement(place: Placement) -> None:
    with suppress(CtxwatchError):  # a full disk must not stop the bar from moving
        write_private(_path(), json.dumps(place._asdict()))


def _path() -> str:
    return os.path.join(data_folder(), "bar.json")


def on_screen(wanted: QRect, screens: Sequence[QRect]) -> QPoint:
    """The nearest top-left position at which the rectangle is wholly on one screen."""

    def within(screen: QRect) -> QPoint:
        x = min(wanted.x(), screen.x() + screen.width() - wanted.width())
        y = min(wanted.y(), screen.y() + screen.height() - wanted.height())
        return QPoint(max(x, screen.x()), max(y, screen.y()))

    corner = wanted.topLeft()
    homes = [screen for screen in screens if screen.contains(corner)] or screens
    return min(map(within, homes), key=lambda p: (p - corner).manhattanLength(), default=corner)


def show_on_all_workspaces(window: QWidget) -> None:
    """Set the X11 property for this, which Qt has no call for. Hiding the window clears it."""
    if QApplication.platformName() != "xcb":
        return
    app: Any = QApplication.instance()
    server = c_void_p(app.nativeInterface().connection())
    xcb = ctypes.CDLL("libxcb.so.1")  # which Qt has loaded
    xcb.xcb_intern_atom_reply.restype = POINTER(c_uint32)
    asked = xcb.xcb_intern_atom(server, c_uint8(0), c_uint16(len(_PROPERTY)), c_char_p(_PROPERTY))
    if reply := xcb.xcb_intern_atom_reply(server, asked, None):
        target = (c_uint32(window.winId()), reply[_ATOM_IN_REPLY])
        ctypes.CDLL(None).free(reply)
        xcb.xcb_change_property(
            server, _REPLACE, *target, _CARDINAL, _BITS, 1, byref(_ALL_WORKSPACES)
        )

"""Shows a window on every workspace of an X11 desktop, for which Qt has no call."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_uint8, c_uint16, c_uint32, c_void_p
from typing import Any

from PySide6.QtWidgets import QApplication, QWidget

_PROPERTY = b"_NET_WM_DESKTOP"
_ALL_WORKSPACES = c_uint32(0xFFFFFFFF)
_REPLACE, _CARDINAL, _BITS = 0, 6, 32
_ATOM_IN_REPLY = 2  # counted in words of 32 bits


def show_on_all_workspaces(window: QWidget) -> None:
    """Call it before each showing: a window manager reads the wish then, and drops it on hiding."""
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

"""Where the user left the bar, and where that is on the screens of today."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from PySide6.QtCore import QPoint, QRect

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.files import data_folder, read_text, write_private

_FARTHEST = 1_000_000


class Place(NamedTuple):
    x: int = 20
    y: int = 20
    pinned: str | None = None


def load_place() -> Place:
    with suppress(OSError, ValueError, RecursionError):
        match json.loads(read_text(_path())):
            case {"x": int(x), "y": int(y), "pinned": str() | None as pinned}:
                if max(abs(x), abs(y)) < _FARTHEST:
                    return Place(x, y, pinned)
    return Place()


def save_place(place: Place) -> None:
    with suppress(CtxwatchError):  # a full disk must not stop the bar from moving
        write_private(_path(), json.dumps(place._asdict()))


def _path() -> str:
    return os.path.join(data_folder(), "bar.json")


def on_screen(wanted: QRect, screens: Sequence[QRect]) -> QPoint:
    """The nearest corner for it that leaves all of it on one screen."""

    def within(screen: QRect) -> QPoint:
        x = min(wanted.x(), screen.x() + screen.width() - wanted.width())
        y = min(wanted.y(), screen.y() + screen.height() - wanted.height())
        return QPoint(max(x, screen.x()), max(y, screen.y()))

    corner = wanted.topLeft()
    homes = [screen for screen in screens if screen.contains(corner)] or screens
    return min(map(within, homes), key=lambda p: (p - corner).manhattanLength(), default=corner)

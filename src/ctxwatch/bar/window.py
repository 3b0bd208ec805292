"""The bar's window: it stays on top, takes no focus, and answers the mouse."""

import time
from html import escape
from math import cos, tau
from textwrap import fill

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QHelpEvent,
    QHideEvent,
    QMouseEvent,
    QPainterPath,
    QPaintEvent,
    QPixmap,
    QRegion,
    QScreen,
    QShowEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from ctxwatch.bar.card import GEAR, RADIUS, Card
from ctxwatch.bar.connection import ServerState
from ctxwatch.bar.drawing import CARD, Brush
from ctxwatch.bar.placement import load_placement, on_screen, save_placement, show_on_all_workspaces
from ctxwatch.bar.scene import Scene, SceneBuilder

_FRAME_MS = 125
_PULSE_S = 2
_DEEPEST_FADE = 0.55
_WHEEL_NOTCH = 120
_HELP_COLUMNS = 70

_CLOCK_TICK_S = 5  # a cache runs out with no news from the server


class BarWindow(QWidget):
    scene_changed = Signal()
    settings_wanted = Signal()
    run_wanted = Signal(str)
    menu_wanted = Signal(QPoint)

    def __init__(self) -> None:
        kind = Qt.WindowType
        flags = kind.Tool | kind.FramelessWindowHint | kind.WindowStaysOnTopHint
        super().__init__(None, flags | kind.WindowDoesNotAcceptFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_TranslucentBackground)
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.setAttribute(Qt.WidgetAttribute.WA_AlwaysShowToolTips)
        # Else macOS hides it whenever another application is active.
        self.setAttribute(Qt.WidgetAttribute.WA_MacAlwaysShowToolWindow)
        self.server = ServerState("disconnected", "Looking for a server…")
        self.scene = Scene("")
        self._scenes, self._place = SceneBuilder(), load_placement()
        self._is_unfolded, self._scrolled = False, 0.0
        self._picture: QPixmap | None = None
        self._drag_offset: QPoint | None = None  # where in the window the button went down
        self._is_dragged = False
        self._frames = QTimer(self, interval=_FRAME_MS)
        self._frames.timeout.connect(self._next_frame)
        self._badge_timer = QTimer(self, singleShot=True)
        self._badge_timer.timeout.connect(self._refresh)
        self._click = QTimer(self, singleShot=True, interval=QApplication.doubleClickInterval())
        self._click.timeout.connect(self._fold_or_unfold)
        self._refresh()

    def set_server_state(self, server: ServerState) -> None:
        self.server = server
        self._refresh()

    def watch_screen(self, screen: QScreen) -> None:
        screen.geometryChanged.connect(self.lay_out_soon)
        screen.availableGeometryChanged.connect(self.lay_out_soon)
        self.lay_out_soon()

    def lay_out_soon(self) -> None:
        """Lay out again once Qt has finished handling a change of screens."""
        QTimer.singleShot(0, self._lay_out)

    def _refresh(self) -> None:
        now_s = time.time()
        scene = self._scenes.scene(self.server, self._place.pinned, now_s)
        due = self._scenes.next_change_s()
        if any(row.cache for row in scene.rows):
            due = min(due or now_s + _CLOCK_TICK_S, now_s + _CLOCK_TICK_S)
        if due:
            self._badge_timer.start(int(1000 * min(due - now_s, 60)) + 1)
        if scene != self.scene:
            self.scene = scene
            self.setWindowTitle(f"ctxwatch: {scene.summary}")  # for screen readers
            self._lay_out()
            self.scene_changed.emit()

    def _lay_out(self) -> None:
        """Resize and move. The saved position is kept, in case its monitor is reconnected."""
        room = self.screen().availableGeometry().height()
        self._card = Card(
            self.scene, is_unfolded=self._is_unfolded, first=int(self._scrolled), most_height=room
        )
        self._scrolled = self._card.first + self._scrolled % 1
        self._picture = None
        self.setFixedSize(self._card.size)
        if QApplication.platformName() == "xcb":  # with no compositor, corners would be black
            outline = QPainterPath()
            outline.addRoundedRect(self.rect().adjusted(-1, -1, 1, 1), RADIUS, RADIUS)
            self.setMask(QRegion(outline.toFillPolygon().toPolygon()))
        if not self._is_dragged:
            wanted = QRect(QPoint(self._place.x, self._place.y), self._card.size)
            self.move(on_screen(wanted, [s.availableGeometry() for s in QApplication.screens()]))
        self.update()

    def _next_frame(self) -> None:
        for pulse in self._card.pulses:
            self.update(pulse.area.toAlignedRect())

    def _fold_or_unfold(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self._lay_out()

    def paintEvent(self, event: QPaintEvent) -> None:
        scale = self.devicePixelRatioF()
        if self._picture is None or self._picture.devicePixelRatio() != scale:
            self._picture = self._card.picture(scale)
        phase = time.monotonic() / _PULSE_S % 1
        with Brush(self) as brush:
            brush.drawPixmap(0, 0, self._picture)
            for area, blinks in self._card.pulses:
                fade = int(4 * phase) % 2 if blinks else _DEEPEST_FADE * (1 - cos(tau * phase)) / 2
                brush.pill(area, CARD, fade)
        if not self._card.pulses:
            self._frames.stop()
        elif not self._frames.isActive():
            self._frames.start()

    def showEvent(self, event: QShowEvent) -> None:
        show_on_all_workspaces(self)

    def hideEvent(self, event: QHideEvent) -> None:
        self._frames.stop()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._drag_offset = event.position().toPoint()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag_offset is None:
            return
        distance = (event.position().toPoint() - self._drag_offset).manhattanLength()
        if self._is_dragged or distance >= QApplication.startDragDistance():
            if QApplication.platformName() == "wayland":  # where no window may place itself
                self._drag_offset = None
                self.windowHandle().startSystemMove()
            else:
                self._is_dragged = True
                self.move(event.globalPosition().toPoint() - self._drag_offset)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton:
            # On release: opened on press, the menu takes the release and Qt misses the next press.
            self.menu_wanted.emit(event.globalPosition().toPoint())
        if self._drag_offset is None or event.button() != Qt.MouseButton.LeftButton:
            return
        grip, self._drag_offset = self._drag_offset, None
        if self._is_dragged:
            corner, self._is_dragged = event.globalPosition().toPoint() - grip, False
            self._place = self._place._replace(x=corner.x(), y=corner.y())
            save_placement(self._place)
            self._lay_out()
        elif GEAR.contains(event.position()):
            self.settings_wanted.emit()
        elif row := self._card.pin_at(event.position()):
            self._place = self._place._replace(pinned=None if row.is_pinned else row.id)
            save_placement(self._place)
            self._refresh()
        else:
            self._click.start()  # it may be the first half of a double click

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._click.stop()
        point = event.position()
        if GEAR.contains(point) or self._card.pin_at(point):
            self.mousePressEvent(event)
        elif event.button() == Qt.MouseButton.LeftButton:
            row = self._card.row_at(point)
            self.run_wanted.emit(row.id if row else "")

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._scrolled = max(0, self._scrolled - event.angleDelta().y() / _WHEEL_NOTCH)
        self._lay_out()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            lines = self._help_at(event.pos().toPointF())
            text = escape("\n".join(fill(line, _HELP_COLUMNS) for line in lines))
            QToolTip.showText(event.globalPos(), f'<p style="white-space:pre">{text}</p>', self)
            return True
        return super().event(event)

    def _help_at(self, point: QPointF) -> list[str]:
        if GEAR.contains(point):
            return ["Settings"]
        if row := self._card.pin_at(point):
            return ["Follow the most urgent run again" if row.is_pinned else "Always show this run"]
        row = self._card.row_at(point)
        return [*(row.details if row else [self.scene.summary]), *self.scene.troubles]

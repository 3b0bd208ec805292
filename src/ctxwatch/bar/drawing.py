"""The bar's colours and shapes. All are vectors, and so sharp at any scale."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen

from ctxwatch.bar.scene import limit_of
from ctxwatch.core.gauge import Gauge

CARD, EDGE, TRACK = "#171a23", "#3a4052", "#2c3140"
TEXT, MUTED, GREY, BLUE = "#f2f4f8", "#a3abbd", "#7c8496", "#8f9bff"
GREEN, YELLOW, RED = "#2fb47c", "#f5c02e", "#f0475b"
STATUS_COLOURS = {"ok": GREEN, "warning": YELLOW, "critical": RED, "overflow": RED}
STATE_COLOURS = {"connected": GREEN, "starting": YELLOW, "disconnected": RED}
BADGE_COLOURS = {"looping": RED, "waiting": YELLOW, "compacted": BLUE}


def font(pixels: int, *, bold: bool = False) -> QFont:
    chosen = QFont()
    chosen.setPixelSize(pixels)
    chosen.setBold(bold)
    return chosen


class Brush(QPainter):
    def __enter__(self) -> "Brush":
        self.setRenderHint(QPainter.RenderHint.Antialiasing)
        return self

    def pill(self, area: QRectF, colour: str, opacity: float = 1, radius: float = 0) -> None:
        radius = radius or min(area.height(), area.width()) / 2
        paint = QColor(colour)
        paint.setAlphaF(opacity)
        self.setPen(Qt.PenStyle.NoPen)
        self.setBrush(paint)
        self.drawRoundedRect(area, radius, radius)

    def words(
        self, area: QRectF, text: str, colour: str, face: QFont, *, right: bool = False
    ) -> float:
        """Draw a line and return its width. One that is too long loses its end."""
        metrics = QFontMetricsF(face)
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, area.width())
        side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
        self.setFont(face)
        self.setPen(QColor(colour))
        self.drawText(area, side | Qt.AlignmentFlag.AlignVCenter, text)
        return metrics.horizontalAdvance(text)

    def badge(self, area: QRectF, text: str, colour: str) -> float:
        """Draw a badge at the right end of the area. Returns its width."""
        face = font(10, bold=True)
        width = QFontMetricsF(face).horizontalAdvance(text) + 12
        shape = QRectF(area.right() - width, area.center().y() - 7.5, width, 15)
        self.pill(shape, colour)
        self.words(shape.adjusted(6, 0, 0, 0), text, CARD, face)
        return width

    def track(self, area: QRectF, gauge: Gauge, thresholds: Sequence[float], colour: str) -> None:
        """The window, with ticks under its thresholds and a line where it compacts."""
        self.pill(area, TRACK)
        self.pill(part_of(area, gauge["used"] + gauge["pending"], gauge), colour, 0.4)
        self.pill(part_of(area, gauge["used"], gauge), colour)
        for percent, shade in zip(thresholds, (YELLOW, RED), strict=False):
            x = part_of(area, limit_of(gauge) * percent / 100, gauge).right()
            self.pill(QRectF(round(x) - 1, area.bottom() + 1, 2, 4), shade)
        if gauge["compacts_at"]:
            x = part_of(area, gauge["compacts_at"], gauge).right()
            self.pill(QRectF(round(x) - 1, area.top() - 2, 2, area.height() + 4), TEXT)

    def gear(self, centre: QPointF) -> None:
        self.save()
        self.translate(centre)
        self.setBrush(Qt.BrushStyle.NoBrush)
        self.setPen(QPen(QColor(MUTED), 2.4, c=Qt.PenCapStyle.FlatCap))
        self.drawEllipse(QPointF(), 3.6, 3.6)
        for _ in range(8):
            self.drawLine(QPointF(0, 4), QPointF(0, 6.8))
            self.rotate(45)
        self.restore()

    def chevron(self, centre: QPointF, *, points_up: bool) -> None:
        rise = QPointF(0, -1.75 if points_up else 1.75)
        arm = QPointF(3.5, 0)
        self.setPen(QPen(QColor(MUTED), 1.5, c=Qt.PenCapStyle.RoundCap))
        self.drawPolyline([centre - arm - rise, centre + rise, centre + arm - rise])

    def pin(self, centre: QPointF, *, is_set: bool) -> None:
        colour = BLUE if is_set else GREY
        self.save()
        self.translate(centre)
        self.rotate(0 if is_set else 40)
        for part in (QRectF(-2.5, -7, 5, 7), QRectF(-5, -1, 10, 2.5), QRectF(-0.7, 0, 1.4, 7)):
            self.pill(part, colour, radius=1)
        self.restore()


def part_of(track: QRectF, tokens: float, gauge: Gauge) -> QRectF:
    width = track.width() * min(1, tokens / gauge["window"])
    return QRectF(track.left(), track.top(), width, track.height())

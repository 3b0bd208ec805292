"""Lays out a scene on the bar, and paints it."""

from math import ceil
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPixmap

from ctxwatch.bar import drawing as d
from ctxwatch.bar.scene import Row, Scene
from ctxwatch.core.gauge_words import figure
from ctxwatch.core.loop_words import REPEATS, loop_badge, wording_of

WIDTH, RADIUS = 320, 9
_HEAD, _ROW, _NOTICE, _MARGIN = 64, 44, 22, 12
_LEAST_ABOUT = 48  # pixels: less would show hardly a word
_INNER = WIDTH - 2 * _MARGIN
_DOT = QRectF(_MARGIN, 12, 8, 8)
_TRACK = QRectF(_MARGIN, 29, _INNER, 10)
_CAPTION = QRectF(_MARGIN, 44, _INNER, 15)
_WRAP = Qt.TextFlag.TextWordWrap
GEAR = QRectF(WIDTH - 32, 4, 26, 24)


class Pulse(NamedTuple):
    """An area that fades out and in, or goes off and on."""

    area: QRectF
    blinks: bool = False


class Card:
    """Unfolded, it lists as many rows as `most_height` holds, from `first` on."""

    def __init__(self, scene: Scene, *, is_unfolded: bool, first: int, most_height: int) -> None:
        self.scene = scene
        rows = scene.rows if is_unfolded else ()
        room = max(1, (most_height - _HEAD - _NOTICE) // _ROW)
        self.first = max(0, min(first, len(rows) - room))
        self._rows = rows[self.first : self.first + room]
        self._hidden = len(rows) - len(self._rows)
        self._elsewhere = None if is_unfolded else scene.elsewhere
        self._cache = scene.followed.cache if scene.followed and not is_unfolded else ""
        notices = bool(self._hidden or self._elsewhere) + bool(self._cache)
        height = _HEAD + _ROW * len(self._rows) + _NOTICE * notices
        if scene.followed is None:
            tall = _CAPTION.adjusted(0, 0, 0, most_height)
            text = QFontMetricsF(d.font(11)).boundingRect(tall, _WRAP, scene.reason)
            height = max(height, ceil(text.bottom()) + 6)
        self.size = QSize(WIDTH, height)
        self.pulses: list[Pulse] = []

    def row_at(self, point: QPointF) -> Row | None:
        if point.y() < _HEAD + _NOTICE * bool(self._cache):
            return self.scene.followed
        index = int(point.y() - _HEAD) // _ROW
        return self._rows[index] if index < len(self._rows) else self._elsewhere

    def pin_at(self, point: QPointF) -> Row | None:
        is_on_pin = bool(self._rows) and point.y() >= _HEAD and point.x() >= GEAR.left()
        return self.row_at(point) if is_on_pin else None

    def picture(self, scale: float) -> QPixmap:
        """Paint the static parts, and list the animated areas in `pulses`."""
        picture = QPixmap(self.size * scale)
        picture.setDevicePixelRatio(scale)
        picture.fill(Qt.GlobalColor.transparent)
        whole, self.pulses = QRectF(0, 0, WIDTH, self.size.height()), []
        with d.Brush(picture) as brush:
            brush.pill(whole, self._edge_colour(), radius=RADIUS)
            brush.pill(whole.adjusted(1, 1, -1, -1), d.CARD, radius=RADIUS - 1)
            brush.pill(_DOT, d.STATE_COLOURS[self.scene.state])
            brush.gear(GEAR.center())
            title = QRectF(26, 6, GEAR.left() - 28, 20)
            if self.scene.followed:
                self._draw_followed(brush, title, self.scene.followed)
            else:
                self._draw_no_run(brush, title)
            for index, row in enumerate(self._rows):
                self._draw_row(brush, _HEAD + index * _ROW, row)
            self._draw_notice(brush, QRectF(_MARGIN, whole.bottom() - _NOTICE, _INNER, 17))
        return picture

    def _edge_colour(self) -> str:
        """Red while any run loops, so that it is noticed at a glance."""
        return d.RED if any(row.gauge["loop"] for row in self.scene.rows) else d.EDGE

    def _draw_no_run(self, brush: d.Brush, title: QRectF) -> None:
        scene = self.scene
        brush.words(self._after_troubles(brush, title), scene.headline, d.TEXT, d.font(13))
        brush.pill(_TRACK, d.TRACK if scene.state == "connected" else d.GREY)
        brush.setFont(d.font(11))
        brush.setPen(QColor(d.MUTED))
        brush.drawText(_CAPTION.adjusted(0, 0, 0, self.size.height()), _WRAP, scene.reason)
        if scene.state != "connected":
            self.pulses.append(Pulse(_TRACK))
        if scene.state == "starting":
            self.pulses.append(Pulse(_DOT.adjusted(-1, -1, 1, 1), blinks=True))

    def _draw_followed(self, brush: d.Brush, title: QRectF, row: Row) -> None:
        title = _shorter(title, self._draw_percent(brush, title, row, 15))
        title = self._after_troubles(brush, title)
        if row.is_pinned:
            brush.pin(QPointF(title.right() - 6, title.center().y()), is_set=True)
            title = _shorter(title, 12)
        self._draw_name(brush, title, row, 13)
        self._draw_track(brush, _TRACK, row)
        self._draw_caption(brush, row)
        if self._cache:
            brush.words(QRectF(_MARGIN, _HEAD - 1, _INNER, 17), self._cache, d.MUTED, d.font(11))

    def _draw_caption(self, brush: d.Brush, row: Row) -> None:
        small = d.font(11)
        rest = _CAPTION.adjusted(brush.words(_CAPTION, row.countdown, d.TEXT, small) + 12, 0, 0, 0)
        if (count := len(self.scene.rows)) > 1:
            brush.chevron(QPointF(rest.right() - 4, rest.center().y()), points_up=bool(self._rows))
            rest = _shorter(rest, 6)
            width = brush.words(rest, f"{count} runs", d.MUTED, small, right=True)
            rest = _shorter(rest, width + 6)
        words, colour = figure(row.gauge), d.MUTED
        if loop := row.gauge["loop"]:
            words, colour = f"{loop['count']}× {loop['label'] or loop['tool']}", d.RED
            if wording_of(loop["rule"]).badge != REPEATS:  # its count is not of one call
                words = loop_badge(loop["rule"], loop["count"])
        brush.words(rest, words, colour, small, right=True)

    def _draw_row(self, brush: d.Brush, top: int, row: Row) -> None:
        brush.fillRect(QRectF(1, top, WIDTH - 2, 1), QColor(d.TRACK))
        line = QRectF(_MARGIN, top + 6, GEAR.left() - 2 - _MARGIN, 18)
        self._draw_track(brush, QRectF(_MARGIN, top + 28, line.width(), 6), row)
        line = _shorter(line, self._draw_percent(brush, line, row, 12))
        if not row.badge:
            line = _shorter(line, brush.words(line, row.countdown, d.MUTED, d.font(11), right=True))
        self._draw_name(brush, line, row, 12)
        brush.pin(QPointF(GEAR.center().x(), top + _ROW / 2), is_set=row.is_pinned)

    def _draw_notice(self, brush: d.Brush, line: QRectF) -> None:
        if self._hidden:
            brush.words(line, f"Scroll for {self._hidden} more", d.MUTED, d.font(11))
        elif self._elsewhere:
            self._draw_name(brush, line, self._elsewhere, 11)

    def _after_troubles(self, brush: d.Brush, line: QRectF) -> QRectF:
        return _shorter(line, brush.badge(line, "!", d.YELLOW)) if self.scene.troubles else line

    def _draw_percent(self, brush: d.Brush, line: QRectF, row: Row, pixels: int) -> float:
        colour = d.STATUS_COLOURS[row.gauge["status"]]
        return brush.words(line, row.percent, colour, d.font(pixels, bold=True), right=True)

    def _draw_name(self, brush: d.Brush, line: QRectF, row: Row, pixels: int) -> None:
        if row.badge:
            line = _shorter(line, brush.badge(line, row.badge, d.BADGE_COLOURS[row.badge]))
        width = brush.words(line, row.name, d.TEXT, d.font(pixels, bold=pixels > 12))
        if (rest := line.adjusted(width + 6, 0, 0, 0)).width() >= _LEAST_ABOUT:
            brush.words(rest, row.about, d.MUTED, d.font(11))

    def _draw_track(self, brush: d.Brush, area: QRectF, row: Row) -> None:
        colour = d.STATUS_COLOURS[row.gauge["status"]]
        brush.track(area, row.gauge, self.scene.thresholds, colour)
        if colour == d.RED:
            self.pulses.append(Pulse(d.part_of(area, row.gauge["used"], row.gauge)))


def _shorter(line: QRectF, by: float) -> QRectF:
    return line.adjusted(0, 0, -by - 7, 0)

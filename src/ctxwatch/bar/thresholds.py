"""The settings behind the gear: where warning and danger begin."""

from bisect import bisect_right
from typing import cast

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QIcon, QPaintEvent
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QGridLayout,
    QLabel,
    QPushButton,
    QWidget,
)

from ctxwatch.bar import drawing as d
from ctxwatch.bar.scene import Row, limit_of
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.settings import Settings, change_settings, settings_with_sources, variable_of
from ctxwatch.core.wording import short_count

_LEVELS = {"warning_percent": "&Warning", "critical_percent": "&Danger"}
_CANARY_SHARES = (0.70, 0.85)  # of the window
# All of a gauge that the preview draws.
_EXAMPLE = cast(Gauge, {"used": 0, "pending": 0, "window": 200_000, "compacts_at": None})


def canary_preset(gauge: Gauge) -> tuple[float, float]:
    """Context Canary's thresholds as percentages of this run's limit, capped at that limit."""
    warning, danger = (100 * share * gauge["window"] / limit_of(gauge) for share in _CANARY_SHARES)
    return min(warning, 99), min(danger, 100)


class _Percent(QDoubleSpinBox):
    def textFromValue(self, value: float) -> str:  # noqa: N802
        """70, not 70.00."""
        return self.locale().toString(value, "g", 5)


class _Preview(QWidget):
    def __init__(self, gauge: Gauge) -> None:
        super().__init__()
        self.setFixedHeight(34)
        self._gauge = gauge
        self.thresholds: list[float] = []

    def paintEvent(self, event: QPaintEvent) -> None:
        gauge, whole = self._gauge, QRectF(self.rect())
        reached = 100 * (gauge["used"] + gauge["pending"]) / limit_of(gauge)
        colour = (d.GREEN, d.YELLOW, d.RED)[bisect_right(self.thresholds, reached)]
        with d.Brush(self) as brush:
            brush.pill(whole, d.CARD, radius=8)
            brush.track(whole.adjusted(12, 11, -12, -13), gauge, self.thresholds, colour)


class ThresholdsDialog(QDialog):
    def __init__(self, row: Row | None) -> None:
        super().__init__(None, Qt.WindowType.WindowStaysOnTopHint)
        self.setWindowTitle("ctxwatch settings")
        self._gauge = row.gauge if row else _EXAMPLE
        self._preview, self._remark = _Preview(self._gauge), _label()
        self._boxes = [_Percent(minimum=1, maximum=100, suffix=" %") for _ in _LEVELS]
        self._places = [QLabel() for _ in _LEVELS]
        grid = QGridLayout(self)
        grid.setSpacing(10)
        grid.setSizeConstraint(QGridLayout.SizeConstraint.SetFixedSize)
        grid.addWidget(_label(_introduction(row)), 0, 0, 1, 3)
        for line, name in enumerate(_LEVELS.values()):
            self._boxes[line].setMinimumWidth(86)
            label = QLabel(name)
            label.setBuddy(self._boxes[line])
            for column, widget in enumerate((label, self._boxes[line], self._places[line])):
                grid.addWidget(widget, 1 + line, column)
        grid.setColumnStretch(2, 1)
        preset = QPushButton("Context &Canary's preset: 70% and 85% of the window")
        preset.setAutoDefault(False)
        preset.clicked.connect(self._use_preset)
        for line, part in enumerate((self._preview, preset, self._remark, self._buttons())):
            grid.addWidget(part, 3 + line, 0, 1, 3)
        for box in self._boxes:
            box.valueChanged.connect(self._check)
        self._load()

    def _buttons(self) -> QWidget:
        kind = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kind.Save | kind.Cancel | kind.RestoreDefaults)
        buttons.accepted.connect(self._save)
        buttons.rejected.connect(self.reject)
        buttons.button(kind.RestoreDefaults).clicked.connect(lambda: self._show(Settings()))
        for button in buttons.buttons():
            button.setIcon(QIcon())
        self._save_button = buttons.button(kind.Save)
        return buttons

    def _load(self) -> None:
        self._overruled: list[str] = []
        try:
            settings, sources = settings_with_sources()
        except CtxwatchError as error:
            self._show(Settings())
            self._remark.setText(str(error))
            return
        self._overruled = [sources[key] for key in _LEVELS if sources.get(key) == variable_of(key)]
        self._show(settings)

    def _show(self, settings: Settings) -> None:
        self._boxes[0].setValue(settings.warning_percent)
        self._boxes[1].setValue(settings.critical_percent)
        self._check()

    def _use_preset(self) -> None:
        for box, percent in zip(self._boxes, canary_preset(self._gauge), strict=True):
            box.setValue(percent)
        latest, limit = _CANARY_SHARES[1] * self._gauge["window"], limit_of(self._gauge)
        if latest > limit:
            self._remark.setText(
                f"85% of the window is {short_count(round(latest))}, but this run compacts at"
                f" {short_count(limit)}. Danger is set there, and so comes with no time to act."
            )

    def _check(self) -> None:
        warning, danger = percents = [box.value() for box in self._boxes]
        for place, percent in zip(self._places, percents, strict=True):
            tokens = round(limit_of(self._gauge) * percent / 100)
            share = tokens / self._gauge["window"]
            place.setText(f"at {short_count(tokens)} tokens, {share:.0%} of the window")
        self._preview.thresholds = percents
        self._preview.update()
        self._save_button.setEnabled(warning < danger)
        remarks = [f"{name} is set, and overrules what is saved here." for name in self._overruled]
        self._remark.setText(
            " ".join(remarks) if warning < danger else "Warning must be below danger."
        )

    def _save(self) -> None:
        try:
            change_settings(dict(zip(_LEVELS, (box.value() for box in self._boxes), strict=True)))
        except CtxwatchError as error:
            self._remark.setText(str(error))
        else:
            self.accept()


def _label(text: str = "") -> QLabel:
    label = QLabel(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setFixedWidth(420)
    return label


def _introduction(row: Row | None) -> str:
    rule = (
        "When should a run turn yellow, and when red? 100% is the point where it compacts."
        " Alerts, hooks and the dashboard follow."
    )
    if row is None:
        return f"{rule}\n\nNo run is live. In a window of 200k that never compacts:"
    ending = "compacts" if row.gauge["compacts_at"] else "is full"
    return f"{rule}\n\n{row.name} {ending} at {short_count(limit_of(row.gauge))} tokens:"

"""The menu, and the tray icon that shares it with the bar."""

from html import escape

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import QApplication, QMenu, QMessageBox, QSystemTrayIcon

from ctxwatch.bar import drawing as d
from ctxwatch.bar.window import BarWindow
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.setup.bar_launcher import login_file
from ctxwatch.setup.shells import own_launcher

_AWAY_MINUTES = 15  # how long it hides where there is no tray icon to restore it


class BarMenu(QMenu):
    def __init__(self, window: BarWindow) -> None:
        super().__init__()
        self._window, self._login = window, login_file(own_launcher())
        self._hide = self.addAction("", self._hide_or_show)
        self.addAction("Open the &dashboard", lambda: window.run_wanted.emit(""))
        self.addAction("&Settings…", window.settings_wanted.emit)
        self._at_login = self.addAction("Start at &login", self._switch_login)
        self._at_login.setCheckable(True)
        self.addSeparator()
        self.addAction("&Quit", QApplication.quit)
        self.aboutToShow.connect(self._update_actions)
        self._update_actions()
        self._look: tuple[str, int] | None = None
        self._tray = QSystemTrayIcon(self)
        self._tray.setContextMenu(self)
        self._tray.activated.connect(self._on_tray)
        self._update_tray()
        self._tray.show()
        window.scene_changed.connect(self._update_tray)
        window.menu_wanted.connect(self.popup)

    def _update_actions(self) -> None:
        for_long = (
            "" if QSystemTrayIcon.isSystemTrayAvailable() else f" for {_AWAY_MINUTES} minutes"
        )
        self._hide.setText(f"&Hide{for_long}" if self._window.isVisible() else "S&how")
        self._at_login.setChecked(self._login.path.exists())

    def _hide_or_show(self) -> None:
        self._window.setVisible(not self._window.isVisible())
        if not QSystemTrayIcon.isSystemTrayAvailable():
            QTimer.singleShot(_AWAY_MINUTES * 60_000, self._window.show)
        self._update_actions()

    def _on_tray(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        # On macOS, the same click opens the menu.
        is_click = reason == QSystemTrayIcon.ActivationReason.Trigger
        if is_click and QApplication.platformName() != "cocoa":
            self._hide_or_show()

    def _switch_login(self) -> None:
        try:
            (self._login.remove if self._login.path.exists() else self._login.write)()
        except CtxwatchError as error:
            QMessageBox.warning(None, "ctxwatch", f"<p>{escape(str(error))}</p>")
        self._update_actions()

    def _update_tray(self) -> None:
        """The icon is a gauge too, for a bar that is hidden."""
        scene = self._window.scene
        # Some trays parse the tooltip as markup and others do not, so `<` cannot be escaped.
        self._tray.setToolTip(f"ctxwatch: {scene.summary}".replace("<", "‹"))
        look = (d.GREY, 100)
        if row := scene.followed:
            colour = d.RED if row.gauge["loop"] else d.STATUS_COLOURS[row.gauge["status"]]
            look = (colour, min(100, round(row.gauge["percent"])))
        if look != self._look:
            self._look = look
            self._tray.setIcon(gauge_icon(*look))


def gauge_icon(colour: str, percent: int) -> QIcon:
    picture = QPixmap(64, 64)
    picture.fill(Qt.GlobalColor.transparent)
    with d.Brush(picture) as brush:
        brush.pill(QRectF(0, 0, 64, 64), d.CARD, radius=14)
        brush.pill(QRectF(7, 20, 50, 24), d.EDGE, radius=6)
        brush.pill(QRectF(7, 20, max(8, percent / 2), 24), colour, radius=6)
    return QIcon(picture)

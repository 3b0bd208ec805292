"""What starts the desktop bar with no console: from the system's menu, or at login."""

import os
import plistlib
import re
import shlex
import subprocess
import sys
from base64 import b64encode
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.extras import needs_extra
from ctxwatch.core.files import write_private
from ctxwatch.setup.shells import POWERSHELL, Launcher, own_launcher

_TITLE = "ctxwatch bar"
_COMMENT = "How full your agents' context windows are"
_MAC_ID = "ctxwatch.bar"
NEEDS_EXTRA = needs_extra("the bar", "bar")


class LauncherFile:
    def __init__(self, path: Path, text: str, *, is_program: bool = False) -> None:
        self.path, self.text = path, text
        self._is_program = is_program

    def is_current(self) -> bool:
        with suppress(OSError, UnicodeError):
            return self.path.read_text(encoding="utf-8") == self.text
        return False

    def write(self) -> None:
        write_private(os.fspath(self.path), self.text)
        if self._is_program:
            self.path.chmod(0o700)

    def remove(self) -> None:
        try:
            self.path.unlink(missing_ok=True)
        except OSError as error:
            raise CtxwatchError(f"cannot delete {self.path}: {error.strerror}") from error
        for folder in self.path.parents:
            if f"{_TITLE}.app" in folder.parts:
                with suppress(OSError):  # it holds more
                    folder.rmdir()


class _Shortcut(LauncherFile):
    """Windows writes a .lnk itself: `text` is the PowerShell that asks it to."""

    def is_current(self) -> bool:
        return False  # only Windows could tell, and making it again does no harm

    def write(self) -> None:
        script = b64encode(self.text.encode("utf-16-le")).decode()
        command = ["powershell", "-NoProfile", "-NonInteractive", "-EncodedCommand", script]
        no_console = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run(command, capture_output=True, check=True, creationflags=no_console)
        except (OSError, subprocess.CalledProcessError) as error:
            raise CtxwatchError(f"PowerShell could not write {self.path}") from error


def menu_files(launcher: Launcher, platform: str = sys.platform) -> list[LauncherFile]:
    if platform == "win32":
        return [_shortcut(_start_menu())]
    if platform == "darwin":
        contents = Path.home() / "Applications" / f"{_TITLE}.app" / "Contents"
        info = {
            "CFBundleExecutable": "ctxwatch-bar",
            "CFBundleIdentifier": _MAC_ID,
            "CFBundleName": _TITLE,
            "CFBundlePackageType": "APPL",
            "LSUIElement": True,  # no Dock icon
            "NSHighResolutionCapable": True,
        }
        script = f"#!/bin/sh\nexec {shlex.join(_words(launcher))}\n"
        return [
            LauncherFile(contents / "Info.plist", plistlib.dumps(info).decode()),
            LauncherFile(contents / "MacOS" / "ctxwatch-bar", script, is_program=True),
        ]
    return [_desktop_entry(_xdg("XDG_DATA_HOME", ".local/share") / "applications", launcher)]


def login_file(launcher: Launcher, platform: str = sys.platform) -> LauncherFile:
    if platform == "win32":
        return _shortcut(_start_menu() / "Startup")
    if platform == "darwin":
        agent = {
            "Label": _MAC_ID,
            "ProgramArguments": _words(launcher),
            "RunAtLoad": True,
            "LimitLoadToSessionType": "Aqua",
            "ProcessType": "Interactive",
        }
        path = Path.home() / "Library" / "LaunchAgents" / f"{_MAC_ID}.plist"
        return LauncherFile(path, plistlib.dumps(agent).decode())
    return _desktop_entry(_xdg("XDG_CONFIG_HOME", ".config") / "autostart", launcher)


def _words(launcher: Launcher) -> list[str]:
    """A desktop does not pass on the variables of the user's shell."""
    variables = [f"{name}={value}" for name, value in launcher.server_variables.items()]
    return [*(["/usr/bin/env", *variables] if variables else []), *launcher.words, "bar"]


def _xdg(variable: str, usual: str) -> Path:
    folder = Path(os.environ.get(variable, ""))
    return folder if folder.is_absolute() else Path.home() / usual


def _desktop_entry(folder: Path, launcher: Launcher) -> LauncherFile:
    lines = [
        "[Desktop Entry]",
        "Type=Application",
        f"Name={_TITLE}",
        f"Comment={_COMMENT}",
        f"Exec={' '.join(map(_desktop_word, _words(launcher)))}",
        "Icon=utilities-system-monitor",
        "Terminal=false",
        "StartupNotify=false",
        "Categories=Development;",
    ]
    return LauncherFile(folder / "ctxwatch-bar.desktop", "\n".join(lines) + "\n")


def _desktop_word(word: str) -> str:
    """Quoted as an argument, and then escaped as a value, as the Desktop Entry format asks."""
    if not re.fullmatch(r"[\w/.=+-]+", word):
        word = '"' + re.sub(r'["`$\\]', r"\\\g<0>", word) + '"'
    return word.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r").replace("%", "%%")


def _start_menu() -> Path:
    roaming = os.environ.get("APPDATA") or Path.home() / "AppData" / "Roaming"
    return Path(roaming, "Microsoft", "Windows", "Start Menu", "Programs")


def _shortcut(folder: Path) -> LauncherFile:
    path, quote = folder / f"{_TITLE}.lnk", POWERSHELL.quote
    windowless = Path(sys.executable).with_name("pythonw.exe")
    lines = [
        "$ErrorActionPreference = 'Stop'",
        f"$link = (New-Object -ComObject WScript.Shell).CreateShortcut({quote(str(path))})",
        f"$link.TargetPath = {quote(str(windowless))}",
        "$link.Arguments = '-P -m ctxwatch bar'",
        f"$link.Description = {quote(_COMMENT)}",
        "$link.Save()",
    ]
    return _Shortcut(path, "\n".join(lines) + "\n")


class _Target(NamedTuple):
    name: str
    title: str
    to_do: str


BAR = _Target("bar", "Desktop bar", "Open “ctxwatch bar” from your applications.")


class LauncherChange:
    backup = None  # the whole file is ours

    def __init__(self, file: LauncherFile, installs: bool) -> None:
        self.path = str(file.path)
        self.apply = file.write if installs else file.remove
        self._lines = [("+" if installs else "-") + line for line in file.text.splitlines()]

    def diff(self) -> list[str]:
        return self._lines


class BarPlan:
    """What `install bar` or `uninstall bar` would do, in the shape of the plan for a client."""

    host = BAR

    def __init__(self, project: str | None, *, installs: bool) -> None:
        if project:
            raise CtxwatchError("the bar has no settings per project: leave out --project")
        launcher = own_launcher()
        menu, login = menu_files(launcher), login_file(launcher)
        if installs:  # a start at login is the user's choice, and is only kept up to date
            wanted = [*menu, login] if login.path.exists() else menu
            files = [file for file in wanted if not file.is_current()]
        else:
            files = [file for file in (*menu, login) if file.path.exists()]
        self.changes = [LauncherChange(file, installs) for file in files]
        lacks_qt = installs and find_spec("PySide6") is None
        self.remarks = [f"Before it can start, {NEEDS_EXTRA}."] if lacks_qt else []

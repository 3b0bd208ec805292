"""Desktop notifications, through the program that each system has for them.

The text travels as arguments or variables, never as part of a script.
"""

import html
import os
import shutil
import sys

from ctxwatch.core.errors import CtxwatchError

_APPLESCRIPT = (
    "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
)
_POWERSHELL = """
$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications,
    ContentType = WindowsRuntime]
$toast = $manager::GetTemplateContent('ToastText02')
$lines = $toast.GetElementsByTagName('text')
$lines.Item(0).InnerText = $env:NOTIFICATION_TITLE
$lines.Item(1).InnerText = $env:NOTIFICATION_TEXT
$app = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\v1.0\\powershell.exe'
$manager::CreateToastNotifier($app).Show([Windows.UI.Notifications.ToastNotification]::new($toast))
"""
_PROGRAM = {"darwin": "osascript", "win32": "powershell"}.get(sys.platform, "notify-send")


def is_available() -> bool:
    return shutil.which(_PROGRAM) is not None


def notify(title: str, text: str, timeout: float) -> None:
    import subprocess

    arguments = {
        "osascript": ["-e", _APPLESCRIPT, "--", title, text],
        "powershell": ["-NoProfile", "-NonInteractive", "-Command", _POWERSHELL],
        # The body is read as markup, and its backslashes as escapes.
        "notify-send": [
            *("--app-name=ctxwatch", "--", title),
            html.escape(text, quote=False).replace("\\", "\\\\"),
        ],
    }[_PROGRAM]
    try:
        subprocess.run(
            [shutil.which(_PROGRAM) or _PROGRAM, *arguments],
            env={**os.environ, "NOTIFICATION_TITLE": title, "NOTIFICATION_TEXT": text},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            check=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise CtxwatchError(f"{_PROGRAM} failed: is there a desktop session?") from error

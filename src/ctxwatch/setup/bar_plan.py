"""What `install bar` or `uninstall bar` would do, in the shape of the plan for a client."""

from importlib.util import find_spec
from typing import NamedTuple

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.setup.bar_launcher import LauncherFile, login_file, menu_files
from ctxwatch.setup.shells import own_launcher

NEEDS_EXTRA = "the bar needs an extra: install ctxwatch[bar]"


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

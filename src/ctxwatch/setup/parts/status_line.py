"""The status line, alone or after the user's own."""

from typing import Any

from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.values import mapping, string
from ctxwatch.setup import shells
from ctxwatch.setup.documents import Document
from ctxwatch.setup.parts.base import InstallChoices, InstallPart

# Claude Code can miss a /clear, so the status line runs at intervals too. The user's own command
# may be slow, and so gets a long one: an unusual number, by which `uninstall` knows it for ours.
_REFRESH_S, _WRAPPED_REFRESH_S = 5, 29


class StatusLine(InstallPart):
    """The status line, alone or below the user's own."""

    title = "status line"
    _COMMAND = ("statusLine", "command")
    _INTERVAL = ("statusLine", "refreshInterval")

    @property
    def path(self) -> str | None:
        return self.places.status_line

    def add(self, document: Document, choices: InstallChoices) -> None:
        present = document.get(self._COMMAND[:1])
        setting = self._hidden() if present is None else mapping(present)
        other = self._other_in(setting)
        if shells.embeds_status_line(other) or (other and not self.host.has_shell_for_status_line):
            return
        if not self.host.has_shell_for_status_line:
            command = shells.without_shell(choices.launcher, "statusline")
        elif other:
            command = self.shell.feeding_both(other, choices.launcher)
        else:
            command = self.shell.command(choices.launcher, "statusline")
        interval = _WRAPPED_REFRESH_S if other else _REFRESH_S
        refresh = {"refreshInterval": interval} if self.host.refreshes_status_line else {}
        if present is None:
            ours = {"type": "command", **refresh}
            document.set(self._COMMAND[:1], {**ours, **setting, "command": command})
        else:
            if refresh and "refreshInterval" not in setting and not self.program(document):
                document.set(self._INTERVAL, interval)
            document.set(("statusLine", "type"), "command")
            document.set(self._COMMAND, command)

    def remove(self, document: Document) -> None:
        if not self.program(document):
            return
        other = self._other_in(document.get(self._COMMAND[:1]))
        if other and other != self._other_in(self._hidden()):
            document.set(self._COMMAND, other)
            if document.get(self._INTERVAL) == _WRAPPED_REFRESH_S:
                document.remove(self._INTERVAL)
        else:
            document.remove(self._COMMAND[:1])

    def program(self, document: Document) -> str | None:
        return shells.program_in(document.get(self._COMMAND))

    def remarks(self, document: Document) -> list[str]:
        if not self.program(document):
            if not shells.embeds_status_line(string(document.get(self._COMMAND))):
                return [
                    "Your status line is left as it is. Pass its input to `ctxwatch statusline`."
                ]
            return ["Your status line already runs ctxwatch, and is left as it is."]
        if self._other_in(document.get(self._COMMAND[:1])):
            return ["Your status line is kept. ctxwatch's shows below it."]
        return []

    def _hidden(self) -> dict[str, Any]:
        """The status line that the user sees where this file sets none."""
        settings = (load_json(path).get("statusLine") for path in self.places.hidden_status_lines)
        return next(filter(None, map(mapping, settings)), {})

    def _other_in(self, setting: dict[str, Any]) -> str:
        command = string(setting.get("command"))
        return (shells.other_status_line(command) or "") if shells.program_in(command) else command

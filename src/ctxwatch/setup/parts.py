"""What `install` puts into a client."""

import os
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from ctxwatch.clients import client_named
from ctxwatch.clients.hooks import CLIENT_TIMEOUT_S, Dialect
from ctxwatch.clients.install import HookCommand, Host, Keys
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings.tool_sets import TOOL_SETS
from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.values import mapping, sequence, string
from ctxwatch.setup import shells, wrapping
from ctxwatch.setup.documents import Document
from ctxwatch.setup.plugin_file import PluginDocument, plugin_text
from ctxwatch.setup.shells import Launcher, Shell

# Claude Code can miss a /clear, so the status line runs at intervals too. The user's own command
# may be slow, and so gets a long one: an unusual number, by which `uninstall` knows it for ours.
_REFRESH_S, _WRAPPED_REFRESH_S = 5, 29
SERVER_NAME = "ctxwatch"
_HOME = "CTXWATCH_HOME"


class InstallChoices(NamedTuple):
    launcher: Launcher
    tools: str | None = None  # None keeps an earlier choice, or takes the client's usual one
    proxy: bool = False


class InstallPart(ABC):
    """One thing, in one client's settings for the user or for a project."""

    title: str
    runs_hooks = False

    def __init__(self, host: Host, project: str | None) -> None:
        self.host = host
        self.places = host.places(project)
        self.shell: Shell = shells.POWERSHELL if host.uses_powershell() else shells.POSIX

    @property
    @abstractmethod
    def path(self) -> str | None:
        """The file that holds it; None if the client has no such thing."""

    @abstractmethod
    def add(self, document: Document, choices: InstallChoices) -> None:
        """Put it in, or bring it up to date."""

    @abstractmethod
    def remove(self, document: Document) -> None: ...

    @abstractmethod
    def program(self, document: Document) -> str | None:
        """The program that it runs; None if it is not installed."""

    def remarks(self, document: Document) -> list[str]:
        """What the user should know once it has been added."""
        return []


class Hooks(InstallPart):
    """A hook for each event that the client's dialect names."""

    title = "hooks"
    runs_hooks = True

    @property
    def path(self) -> str | None:
        return self.places.hooks

    @property
    def _dialect(self) -> Dialect:
        dialect = client_named(self.host.name).hooks
        assert dialect, "a host with a place for hooks has a dialect"
        return dialect

    def add(self, document: Document, choices: InstallChoices) -> None:
        dialect, host = self._dialect, self.host
        native, posix, powershell = (
            shell.command(choices.launcher, f"hook {dialect.client}")
            for shell in (self.shell, shells.POSIX, shells.POWERSHELL)
        )
        timeout = CLIENT_TIMEOUT_S * dialect.units_per_second
        for key, value in host.hook_file_fields.items():
            if document.get((key,)) is None:
                document.set((key,), value)
        for event in dialect.events:
            entry = host.hook_entry(event, HookCommand(native, posix, powershell, timeout))
            ours = [keys for keys in self._ours(document) if keys[1] == event]
            for keys in reversed(ours[1:]):
                self._remove(document, keys)
            if ours:
                for key in (key for key in entry if entry[key] in (posix, powershell)):
                    document.set((*ours[0], key), entry[key])
                continue
            # At the end: Codex remembers by their position which hooks the user trusts.
            place = ("hooks", event, len(sequence(document.get(("hooks", event)))))
            document.set(place, {"hooks": [entry]} if host.has_hook_groups else entry)

    def remove(self, document: Document) -> None:
        for keys in reversed(self._ours(document)):
            self._remove(document, keys)

    def program(self, document: Document) -> str | None:
        return next((_program_of(document.get(keys)) for keys in self._ours(document)), None)

    def missing_events(self, document: Document) -> list[str]:
        present = {keys[1] for keys in self._ours(document)}
        return [event for event in self._dialect.events if event not in present]

    def are_switched_off(self, document: Document) -> bool:
        is_enabled = document.get(("hooksConfig", "enabled")) is not False
        return document.get(("disableAllHooks",)) is True or not is_enabled

    def remarks(self, document: Document) -> list[str]:
        if not self.are_switched_off(document):
            return []
        return [f"All hooks are switched off in {document.path}: switch them on."]

    def _ours(self, document: Document) -> list[Keys]:
        places: list[Keys] = [
            ("hooks", event, index)
            for event, listed in mapping(document.get(("hooks",))).items()
            for index in range(len(sequence(listed)))
        ]
        if self.host.has_hook_groups:
            places = [
                (*group, "hooks", index)
                for group in places
                for index in range(len(sequence(document.get((*group, "hooks")))))
            ]
        return [keys for keys in places if _program_of(document.get(keys))]

    def _remove(self, document: Document, keys: Keys) -> None:
        is_alone_in_group = self.host.has_hook_groups and len(document.get(keys[:-1])) == 1
        document.remove(keys[:-2] if is_alone_in_group else keys)


def _program_of(hook: object) -> str | None:
    return next(filter(None, map(shells.program_in, mapping(hook).values())), None)


class Plugin(InstallPart):
    """A file of our own among the client's plugins, which calls `ctxwatch hook`."""

    title = "plugin"
    runs_hooks = True

    @property
    def path(self) -> str | None:
        return self.places.plugin

    def add(self, document: Document, choices: InstallChoices) -> None:
        assert isinstance(document, PluginDocument)
        if document.text.strip() and not self.program(document):
            raise CtxwatchError(f"{self.path} is not ctxwatch's plugin; left as it is")
        document.replace(plugin_text(self.host.name, choices.launcher))

    def remove(self, document: Document) -> None:
        assert isinstance(document, PluginDocument)
        if self.program(document):
            document.replace("")

    def program(self, document: Document) -> str | None:
        return string(document.get(("command", 0))) or None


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


class Server(InstallPart):
    """ctxwatch's own MCP server, among the client's."""

    title = "MCP tools"

    @property
    def path(self) -> str | None:
        return self.places.servers

    @property
    def _keys(self) -> Keys:
        return (*self.places.servers_at, SERVER_NAME)

    def add(self, document: Document, choices: InstallChoices) -> None:
        present = document.get(self._keys)
        if present is None and self.host.has_plugin() and not choices.tools:
            return
        if present is not None and not self.program(document):
            raise CtxwatchError(
                f"{self.path} has another server named {SERVER_NAME}; left as it is"
            )
        tools = choices.tools or self._tools(document) or self.host.tools
        entry = self.host.server_command([*choices.launcher.words, "mcp", "--tools", tools])
        if variables := choices.launcher.server_variables:
            key = self.host.server_variables_key
            entry[key] = mapping(mapping(present).get(key)) | variables
        if present is None:
            document.set(self._keys, self.host.server_fields | entry)
        for key, value in entry.items():
            document.set((*self._keys, key), value)

    def remove(self, document: Document) -> None:
        if self.program(document):
            document.remove(self._keys)

    def program(self, document: Document) -> str | None:
        words = self._words(document)
        is_ours = "mcp" in words and any("ctxwatch" in word for word in words)
        return words[0] if is_ours else None

    def remarks(self, document: Document) -> list[str]:
        if not self.program(document):
            return ["The ctxwatch plugin brings the MCP tools, so they are not added again."]
        tools = self._tools(document) or self.host.tools
        left_out = [name for name in TOOL_SETS if not {name, "all"} & set(tools.split(","))]
        hint = (
            f" Left out: {', '.join(left_out)}; `--tools {tools},{left_out[0]}` adds one."
            if left_out
            else ""
        )
        return [f"MCP tools: {tools}.{hint}"]

    def _tools(self, document: Document) -> str | None:
        words = self._words(document)
        return words[words.index("--tools") + 1] if "--tools" in words[:-1] else None

    def _words(self, document: Document) -> list[str]:
        return list(map(string, self.host.server_words(mapping(document.get(self._keys)))))


class Proxies(InstallPart):
    """`ctxwatch proxy`, before each of the client's local MCP servers."""

    title = "proxied servers"
    _was_asked_for = False

    @property
    def path(self) -> str | None:
        return self.places.servers

    def add(self, document: Document, choices: InstallChoices) -> None:
        self._was_asked_for = choices.proxy
        for name, words in self._commands(document).items():
            wrapped = wrapping.unwrap(words)
            if wrapped and (choices.proxy or self._is_stale(wrapped, choices)):
                options, command = wrapped.options, wrapped.command
            elif choices.proxy and not wrapping.runs_ctxwatch(words):
                options, command = [f"--name={name}"], words
            else:
                continue
            self._set(document, name, wrapping.wrap(choices.launcher, options, command))
            if not wrapping.has_fallback() and (home := choices.launcher.variables.get(_HOME)):
                document.set(self._home_of(name), home)

    def remove(self, document: Document) -> None:
        for name, wrapped in self._wrapped(document).items():
            self._set(document, name, wrapped.command)
            home = self._home_of(name)
            if not wrapping.has_fallback() and document.get(home):
                document.remove(home)

    def program(self, document: Document) -> str | None:
        return next((wrapped.program for wrapped in self._wrapped(document).values()), None)

    def remarks(self, document: Document) -> list[str]:
        if not self._was_asked_for:
            return []
        wrapped, commands = self._wrapped(document), self._commands(document)
        remarks = [f"Through the proxy: {', '.join(wrapped) or 'no server'}."]
        if wrapped and not wrapping.has_fallback():
            remarks.append(
                "On Windows these servers do not start without ctxwatch:"
                " run `ctxwatch uninstall` before you delete it."
            )
        if left := [name for name in self._entries(document) if name not in commands]:
            remarks.append(f"Not a plain local command, and so left as it is: {', '.join(left)}.")
        return remarks

    def _is_stale(self, wrapped: wrapping.Wrapped, choices: InstallChoices) -> bool:
        """An upgrade may move the files that our own wrapper looks for."""
        return wrapped.program == choices.launcher.words[0] or not os.path.exists(wrapped.program)

    def _home_of(self, server: str) -> Keys:
        return (*self.places.servers_at, server, self.host.server_variables_key, _HOME)

    def _entries(self, document: Document) -> dict[str, Any]:
        return mapping(document.get(self.places.servers_at))

    def _commands(self, document: Document) -> dict[str, list[str]]:
        """A remote server stays with its client, which may sign in to it."""
        commands = {}
        for name, entry in self._entries(document).items():
            words = self.host.server_words(mapping(entry))
            if words and words[0] and all(isinstance(word, str) for word in words):
                is_local = entry.get("type", "stdio") in ("stdio", "local")
                variables = mapping(entry.get(self.host.server_variables_key))
                is_safe = not wrapping.would_change(words[0], variables)
                if is_local and (is_safe or wrapping.unwrap(words)):
                    commands[name] = words
        return commands

    def _wrapped(self, document: Document) -> dict[str, wrapping.Wrapped]:
        found = {name: wrapping.unwrap(words) for name, words in self._all_words(document)}
        return {name: wrapped for name, wrapped in found.items() if wrapped}

    def _all_words(self, document: Document) -> list[tuple[str, list[str]]]:
        return [
            (name, list(map(string, self.host.server_words(entry))))
            for name, entry in self._entries(document).items()
            if isinstance(entry, dict)
        ]

    def _set(self, document: Document, name: str, words: list[str]) -> None:
        keys = (*self.places.servers_at, name)
        for key, value in self.host.server_command(words).items():
            document.set((*keys, key), value)
            if not (value or document.is_users((*keys, key))):
                document.remove((*keys, key))


def parts_by_file(host: Host, project: str | None) -> dict[str, list[InstallPart]]:
    by_file: dict[str, list[InstallPart]] = {}
    for part in (kind(host, project) for kind in (Hooks, Plugin, StatusLine, Server, Proxies)):
        if part.path:
            by_file.setdefault(part.path, []).append(part)
    return by_file

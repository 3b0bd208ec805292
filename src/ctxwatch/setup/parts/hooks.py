"""The hooks: commands in a client's settings, or a plugin that runs them."""

from ctxwatch.clients import client_named
from ctxwatch.clients.hooks import CLIENT_TIMEOUT_S, Dialect
from ctxwatch.clients.install import HookCommand, Keys
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.formats.values import mapping, sequence, string
from ctxwatch.setup import shells
from ctxwatch.setup.documents import Document
from ctxwatch.setup.parts.base import InstallChoices, InstallPart
from ctxwatch.setup.plugin_file import PluginDocument, plugin_text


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

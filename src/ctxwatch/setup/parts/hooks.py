"""A hook for each event that the client's dialect names."""

from ctxwatch.clients import client_named
from ctxwatch.clients.hooks import CLIENT_TIMEOUT_S, Dialect
from ctxwatch.clients.install import Keys
from ctxwatch.formats.values import mapping, sequence
from ctxwatch.setup import shells
from ctxwatch.setup.documents import Document
from ctxwatch.setup.parts.base import Choices, Part


class Hooks(Part):
    title = "hooks"

    @property
    def path(self) -> str | None:
        return self.places.hooks

    @property
    def _dialect(self) -> Dialect:
        dialect = client_named(self.host.name).hooks
        assert dialect, "a host with a place for hooks has a dialect"
        return dialect

    def add(self, document: Document, choices: Choices) -> None:
        dialect = self._dialect
        command = self.shell.command(choices.launcher, f"hook {dialect.client}")
        timeout = CLIENT_TIMEOUT_S * dialect.units_per_second
        for event in dialect.events:
            ours = [keys for keys in self._ours(document) if keys[1] == event]
            for keys in reversed(ours[1:]):
                self._remove(document, keys)
            if ours:
                document.set((*ours[0], "command"), command)
                continue
            # At the end: Codex remembers by their position which hooks the user trusts.
            place = len(sequence(document.get(("hooks", event))))
            handler = {"type": "command", "command": command, "timeout": timeout}
            document.set(("hooks", event, place), {"hooks": [handler]})

    def remove(self, document: Document) -> None:
        for keys in reversed(self._ours(document)):
            self._remove(document, keys)

    def program(self, document: Document) -> str | None:
        commands = (document.get((*keys, "command")) for keys in self._ours(document))
        return shells.program_in(next(commands, None))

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
        return [
            ("hooks", event, group_index, "hooks", index)
            for event, groups in mapping(document.get(("hooks",))).items()
            for group_index, group in enumerate(sequence(groups))
            for index, handler in enumerate(sequence(mapping(group).get("hooks")))
            if shells.program_in(mapping(handler).get("command"))
        ]

    def _remove(self, document: Document, keys: Keys) -> None:
        is_alone = len(document.get(keys[:-1])) == 1
        document.remove(keys[:-2] if is_alone else keys)

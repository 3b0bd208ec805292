"""JSON in which a list or an object may end in a comma."""

from collections.abc import Callable
from typing import Any

from ctxwatch.clients.install import Keys
from ctxwatch.formats.config_files import without_comments, without_trailing_commas
from ctxwatch.setup.json_document import JsonDocument


class JsoncDocument(JsonDocument):
    def _parse(self, text: str) -> dict[str, Any]:
        return super()._parse(without_trailing_commas(text))

    def _with(self, keys: Keys, value: Any) -> str:
        return self._edited(keys[:-1], lambda document: JsonDocument._with(document, keys, value))

    def _without(self, keys: Keys) -> str:
        return self._edited(keys[:-1], lambda document: JsonDocument._without(document, keys))

    def _has_comment(self, keys: Keys) -> bool:
        opening, _, closing = self._container(keys)
        return self.text[opening:closing] != without_comments(self.text)[opening:closing]

    def _edited(self, container: Keys, edit: Callable[[JsonDocument], str]) -> str:
        """A container's last comma is taken out for the edit, and put after its new last member."""
        _, members, closing = self._container(container) if self.data else (0, [], 0)
        comma = without_comments(self.text).find(",", members[-1].end, closing) if members else -1
        if comma < 0:
            return edit(self)
        text = edit(JsoncDocument(self.path, self.text[:comma] + self.text[comma + 1 :]))
        members = JsoncDocument(self.path, text)._container(container)[1]
        return f"{text[: members[-1].end]},{text[members[-1].end :]}" if members else text

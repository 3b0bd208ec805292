"""A reported request in the spool. Its digests are of the real text, so it still finds its run."""

from collections.abc import Container
from typing import Any

import msgspec

from ctxwatch.core.settings import Settings
from ctxwatch.core.wording import Redact
from ctxwatch.formats.model_api.parts import Part
from ctxwatch.formats.otlp.content import Node, Sighting
from ctxwatch.formats.otlp.observation import Observation
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store.database import Database


class OpenWorkspace(Workspace):
    """On a connection that the caller has opened, with its own wait for locks."""

    def __init__(self, db: Database, settings: Settings) -> None:
        super().__init__(settings)
        self._db = db


class SpooledSighting(Sighting):
    def __init__(self, fields: Any) -> None:
        shape = tuple[Observation, dict[str, Node], dict[str, Part]]
        observation, self._nodes, texts = msgspec.convert(fields, shape)
        super().__init__(observation)
        self.texts = texts

    def new_nodes(self, known: Container[str]) -> dict[str, Node]:
        return {key: node for key, node in self._nodes.items() if key not in known}


def fields_of(sighting: Sighting, redact: Redact) -> Any:
    """What `SpooledSighting` takes, as JSON values."""
    observation, nodes = sighting.observation, sighting.new_nodes(())
    observation = msgspec.structs.replace(observation, agent=redact(observation.agent))
    texts = {key: part._replace(text=redact(part.text)) for key, part in sighting.texts.items()}
    return msgspec.to_builtins((observation, nodes, texts))

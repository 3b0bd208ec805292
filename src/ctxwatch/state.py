"""Small files beside the store: what hooks need, and what must outlive a rebuild of the store."""

import json
import os
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, NamedTuple

from ctxwatch.files import data_folder, write_private

KEPT_PER_VERSION = 5


class SeenCompaction(NamedTuple):
    """An automatic compaction, as evidence of where the next one will strike."""

    client: str
    model: str
    window: int
    version: str
    at: int
    tokens: int


class State:
    def __init__(self, folder: str | None = None) -> None:
        self._folder = os.path.join(folder or data_folder(), "state")

    def compactions(self) -> list[SeenCompaction]:
        rows = self._read("compactions.json")
        types = [str, str, int, str, int, int]
        return [
            SeenCompaction(*row)
            for row in (rows if isinstance(rows, list) else ())
            if isinstance(row, list) and [type(value) for value in row] == types
        ]

    def learn(self, seen: Iterable[SeenCompaction]) -> None:
        """Add evidence. Callers hold the store's write lock, so that no update is lost."""
        known = set(self.compactions())
        groups: dict[tuple[object, ...], list[SeenCompaction]] = {}
        for compaction in sorted(known.union(seen)):
            groups.setdefault(compaction[:4], []).append(compaction)
        kept = [each for group in groups.values() for each in group[-KEPT_PER_VERSION:]]
        if set(kept) != known:
            write_private(os.path.join(self._folder, "compactions.json"), json.dumps(kept))

    def forget(self, run_id: str) -> None:
        write_private(self._run_file("forgotten", run_id), "")

    def is_forgotten(self, run_id: str) -> bool:
        return os.path.exists(self._run_file("forgotten", run_id))

    def _run_file(self, kind: str, run_id: str) -> str:
        # A run id comes from a transcript, so it never becomes part of a path.
        name = blake2b(run_id.encode(), digest_size=16).hexdigest()
        return os.path.join(self._folder, kind, name)

    def _read(self, name: str) -> Any:
        """A file's JSON. These files only refine a figure, so a damaged one counts as absent."""
        try:
            with open(os.path.join(self._folder, name), encoding="utf-8") as file:
                return json.load(file)
        except (OSError, ValueError):
            return None

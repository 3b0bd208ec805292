"""A snapshot file for each agent, and one for them all."""

import re
import threading
from functools import partial
from hashlib import blake2b
from pathlib import Path
from unicodedata import normalize

from ctxwatch.compat.praisonai.snapshots.config import with_settings
from ctxwatch.compat.praisonai.snapshots.formats import as_json, render
from ctxwatch.compat.praisonai.snapshots.models import Format, Frequency
from ctxwatch.compat.praisonai.snapshots.monitor import ContextMonitor
from ctxwatch.compat.praisonai.snapshots.paths import StrPath, checked_path, write_snapshot
from ctxwatch.core.events import Json

_COMBINED = "combined"
_NAME_CHARS, _NAME_BYTES = 64, 160


class MultiAgentMonitor:
    """Writes `context_<agent>` and `context_combined`, as .txt or .json, in one folder."""

    @with_settings
    def __init__(
        self,
        base_path: StrPath = "./context",
        format: Format = "human",
        enabled: bool = False,
        redact_sensitive: bool = True,
        *,
        frequency: Frequency = "turn",
    ) -> None:
        self.base_path = Path(checked_path(base_path))
        self.format = format
        self.enabled = enabled
        self.redact = redact_sensitive
        self.frequency = frequency
        self._lock = threading.Lock()
        self._monitors: dict[str, ContextMonitor] = {}
        self._documents: dict[str, Json] = {}
        self._taken = {_COMBINED}

    def get_agent_monitor(self, agent_id: str) -> ContextMonitor:
        with self._lock:
            if agent_id not in self._monitors:
                path = self._path_of(self._free_name(agent_id))
                monitor = ContextMonitor(
                    self.enabled, path, self.format, self.frequency, self.redact, False
                )
                monitor._agent_name = agent_id
                monitor._on_written = partial(self._combine, agent_id)
                self._monitors[agent_id] = monitor
            return self._monitors[agent_id]

    def get_agent_ids(self) -> list[str]:
        return list(self._monitors)

    def enable_all(self) -> None:
        self._switch(True)

    def disable_all(self) -> None:
        self._switch(False)

    def _switch(self, is_on: bool) -> None:
        with self._lock:
            self.enabled = is_on
            for monitor in self._monitors.values():
                monitor.enabled = is_on

    def _free_name(self, agent_id: str) -> str:
        """The first agent gets the plain name. One like it gets a hash of its own id as well."""
        name = re.sub(r"[^\w-]", "_", agent_id.lower())[:_NAME_CHARS].strip("_") or "unknown"
        name = name.encode()[:_NAME_BYTES].decode(errors="ignore")
        # Some file systems take names that differ only in case or accents' encoding for one.
        while (folded := normalize("NFKC", name).casefold()) in self._taken:
            name += "_" + blake2b(agent_id.encode(errors="replace"), digest_size=3).hexdigest()
        self._taken.add(folded)
        return name

    def _path_of(self, name: str) -> Path:
        return self.base_path / f"context_{name}.{'json' if self.format == 'json' else 'txt'}"

    def _combine(self, agent_id: str, document: Json) -> None:
        with self._lock:
            self._documents[agent_id] = document
            agents = dict(sorted(self._documents.items()))
            if self.format == "json":
                text = as_json({"agents": agents}) + "\n"
            else:
                text = "\n".join(render(each, "human") for each in agents.values())
            write_snapshot(self._path_of(_COMBINED), text)

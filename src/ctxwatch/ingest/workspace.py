"""What every report draws on: the settings, the store, and the means to bring it up to date."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from ctxwatch.analysis.limits import Evidence, Limits, gather_evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.core import prices
from ctxwatch.core.events import Json, Trigger, Window, now
from ctxwatch.core.origin import own_origin
from ctxwatch.core.projects import ProjectNames
from ctxwatch.core.settings import Settings, load_settings
from ctxwatch.core.spool_files import SpoolFolder
from ctxwatch.core.state import State
from ctxwatch.core.viewer import UNRESTRICTED, Viewer
from ctxwatch.core.wording import Redact, snippet
from ctxwatch.formats.source import Found
from ctxwatch.ingest.backlog import Backlog
from ctxwatch.ingest.importer import Importer
from ctxwatch.ingest.moves import follow_rename_here
from ctxwatch.ingest.outside_titles import adopt_titles
from ctxwatch.ingest.recorder import Recorder
from ctxwatch.ingest.wiping import finish_owed_wipe
from ctxwatch.redact import Redactor
from ctxwatch.sources.discovery import LIVE_MS, folders_of, scan
from ctxwatch.store import filters, spending
from ctxwatch.store.database import Database
from ctxwatch.store.opening import place_of
from ctxwatch.store.runs import StoredRun
from ctxwatch.store.shared_state import SharedState

# `status` imports this much of live runs (about a second), and previews the rest from their ends.
_LIVE_BYTES = 64 << 20
_LIVE_DELIVERY_S = 1.0


class Workspace:
    """For one thread. The store is opened only when something needs it."""

    def __init__(self, settings: Settings | None = None, *, redact: bool = True) -> None:
        self._redacts = redact
        self._viewer = UNRESTRICTED
        self._db: Database | None = None
        self.use(settings or load_settings())
        self._place = place_of(self.settings)
        self.state = State()
        if self._place.url:
            self.state = SharedState(
                lambda: self.db,
                self.as_stored,
                lambda: self._viewer,
                lambda: own_origin(self.settings).user,
            )

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._db:
            self._db.close()

    def use(self, settings: Settings) -> None:
        self.settings = settings
        self.redact: Redact = Redactor(settings.redact_patterns) if self._redacts else str

    @property
    def db(self) -> Database:
        if self._db is None:
            self._db = self._place.open()
            self._db.viewer = self._viewer
        return self._db

    @property
    def viewer(self) -> Viewer:
        """Who is asking. The store holds every read and write to it."""
        return self._viewer

    @viewer.setter
    def viewer(self, viewer: Viewer) -> None:
        self._viewer = viewer
        if self._db:
            self._db.viewer = viewer

    @contextmanager
    def viewed_by(self, viewer: Viewer) -> Iterator[None]:
        earlier, self.viewer = self.viewer, viewer
        try:
            yield
        finally:
            self.viewer = earlier

    @property
    def recorder(self) -> Recorder:
        return Recorder.on(self.db, self.settings, self.state)

    def store_version(self) -> int:
        """Changes whenever another connection has written to the store."""
        return self.db.version_of_data()

    @property
    def own_user(self) -> str | None:
        """Whose runs count as the caller's own. Outside a team's store, all do."""
        return (self._viewer.user or own_origin(self.settings).user) if self._place.url else None

    def as_stored(self, text: str) -> str:
        """Text as it may be written: a team's store holds no secrets."""
        return Redactor(self.settings.redact_patterns)(text) if self._place.url else text

    def show(self, text: str, most_chars: int = 200) -> str:
        """Text from a transcript as it may leave: redacted, on one line, and short."""
        return snippet(text, self.redact, most_chars) if text else ""

    def project_names(self) -> ProjectNames:
        """Among the store's projects. A report on a file alone opens no store for them."""
        return ProjectNames(filters.projects(self._db) if self._db else (), self.redact)

    def evidence(self) -> Evidence:
        return gather_evidence(self.settings, self.state)

    def evidence_for(self, stored: StoredRun, evidence: Evidence | None = None) -> Evidence:
        """With the stored limits, if another machine records the run.

        For many runs, pass one `evidence()` to all calls.
        """
        evidence, limits = evidence or self.evidence(), stored.checkpoint.get("limits")
        if not limits or stored.origin == own_origin(self.settings):
            return evidence
        # A newer ctxwatch may save more fields.
        window, trigger = limits[0][: len(Window._fields)], limits[1][: len(Trigger._fields)]
        return evidence._replace(recorded=Limits(Window(*window), Trigger(*trigger)))

    def monitor_of(self, stored: StoredRun, evidence: Evidence | None = None) -> Monitor:
        return Monitor(stored.run, self.evidence_for(stored, evidence), stored.checkpoint)

    def rates_of(self, model: str) -> list[Json]:
        if not model:
            return []
        if self._db is None:
            return prices.rates_of(model)
        return spending.rates(self._db, [model])[model]

    def catch_up(
        self,
        *,
        with_text: bool = False,
        with_titles: bool = True,
        on_progress: Callable[[Backlog], None] | None = None,
    ) -> list[Found]:
        """Read all that is new in every transcript. Returns the transcripts."""
        self.catch_up_spool()
        generation = None  # start again if another process repairs the store meanwhile
        while generation != (generation := self.db.file_generation()):
            backlog, found = self._backlog(with_text, with_titles)
            with closing(backlog):
                while backlog.step():
                    if on_progress:
                        on_progress(backlog)
        if with_titles:
            adopt_titles(self.db, self.settings, self.state)
        follow_rename_here(self.db, self.state, own_origin(self.settings))
        if backlog.done_bytes:
            spending.rates(self.db, spending.models(self.db))
        return found

    def catch_up_live(self) -> tuple[list[Found], list[Monitor]]:
        """Read what is new in live runs alone. Also returns previews of those too long for now."""
        self.catch_up_spool(_LIVE_DELIVERY_S)
        backlog, found = self._backlog(with_text=False)
        backlog.catch_up_live(_LIVE_BYTES)
        adopt_titles(self.db, self.settings, self.state, now() - LIVE_MS)
        return found, backlog.previews

    def catch_up_spool(self, within_s: float = math.inf) -> None:
        """Store what the SDK and the proxies could not."""
        if SpoolFolder().files():
            from ctxwatch.ingest.spool import deliver_waiting  # seldom needed, and slow to import

            deliver_waiting(self.settings, within_s)

    def catch_up_text(self, path: str) -> None:
        importer = Importer(self.db, self.settings, self.state)
        while importer.read_text(path):
            pass

    def _backlog(self, with_text: bool, with_titles: bool = True) -> tuple[Backlog, list[Found]]:
        finish_owed_wipe(self.db)
        importer = Importer(self.db, self.settings, self.state, takes_titles=with_titles)
        backlog = Backlog(importer, with_text=with_text)
        found = scan(folders_of(self.settings))
        backlog.add(found)
        return backlog, found

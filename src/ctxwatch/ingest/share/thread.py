"""Keeps every share up to date: once, or in a thread for as long as ctxwatch watches."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.core.settings import Settings
from ctxwatch.ingest.share.config import Share, load_shares
from ctxwatch.ingest.share.copy import ShareLink
from ctxwatch.store.database import Database, StoreError
from ctxwatch.store.opening import Place

_IDLE_S = 1.0
_LOOK_S = 0.3
_RETRY_S = 3.0


def sync_shares(db: Database, settings: Settings) -> list[Json]:
    """For each share: its `project`, how many `runs` it has, those `skipped`, and any `error`."""
    outcomes = []
    for share in () if db.is_shared else load_shares():
        outcome: Json = {"project": share.project, "runs": None, "skipped": {}, "error": None}
        try:
            with closing(ShareLink(db, settings, share)) as link:
                outcome |= {"runs": link.catch_up(), "skipped": link.skipped}
        except StoreError as error:
            outcome["error"] = str(error)
        outcomes.append(outcome)
    return outcomes


class ShareThread:
    def __init__(self, place: Place, settings: Callable[[], Settings]) -> None:
        self.errors: tuple[str, ...] = ()
        self._place = place
        self._settings = settings
        self._stopping = threading.Event()

    def start(self) -> None:
        if not self._place.url:  # a daemon thread: the next start resumes an interrupted copy
            threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                if shares := load_shares():
                    self._follow(shares, self._settings())
                self.errors = ()
            except CtxwatchError as error:
                self.errors = (str(error),)
            self._stopping.wait(_IDLE_S)

    def _follow(self, shares: list[Share], settings: Settings) -> None:
        """Until the shares or the settings change. One team's outage holds up no other."""
        with ExitStack() as opened:
            db = opened.enter_context(closing(self._place.open()))
            links: dict[Share, ShareLink] = {}
            seen = None
            while load_shares() == shares and self._settings() == settings:
                if seen != (seen := db.version_of_data()) or self.errors:
                    errors = []
                    for share in shares:
                        try:
                            if share not in links:
                                links[share] = ShareLink(db, settings, share)
                                opened.callback(links[share].close)
                            links[share].catch_up()
                        except StoreError as error:
                            errors.append(f"Sharing {share.project} waits: {error}")
                    self.errors = tuple(errors)
                if self._stopping.wait(_RETRY_S if self.errors else _LOOK_S):
                    return

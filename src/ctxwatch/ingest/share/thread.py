"""Keeps the shares up to date while ctxwatch watches."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings import Settings
from ctxwatch.ingest.share import take_backs
from ctxwatch.ingest.share.link import ShareLink
from ctxwatch.ingest.share.shares import Share, load_shares
from ctxwatch.store.database import StoreError
from ctxwatch.store.opening import Place

SERVER_PAUSE_S = 1.0  # between one laptop's requests, which a whole team's server must answer
_IDLE_S = 1.0
_LOOK_S = 0.3
_RETRY_S = 3.0
_TAKE_BACK_S = 15.0


class ShareThread:
    def __init__(self, place: Place, settings: Callable[[], Settings]) -> None:
        self.errors: tuple[str, ...] = ()
        self._place = place
        self._settings = settings
        self._stopping = threading.Event()
        self._take_back_at = 0.0
        self._undeleted: tuple[str, ...] = ()

    def start(self) -> None:
        if not self._place.url:  # a daemon thread: the next start resumes an interrupted copy
            threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._take_back()
                if shares := load_shares():
                    self._follow(shares, self._settings())
                self.errors = self._undeleted
            except CtxwatchError as error:
                self.errors = (str(error),)
            self._stopping.wait(_IDLE_S)

    def _take_back(self) -> None:
        if time.monotonic() >= self._take_back_at:
            remains = take_backs.settle(self._settings())
            others = (error for error in self.errors if error not in self._undeleted)
            undeleted = tuple(f"Not deleted yet: {each}" for each in remains)
            self.errors, self._undeleted = (*others, *undeleted), undeleted
            self._take_back_at = time.monotonic() + _TAKE_BACK_S

    def _follow(self, shares: list[Share], settings: Settings) -> None:
        """Until the shares or the settings change. One team's outage holds up no other."""
        pause_s = SERVER_PAUSE_S if any(share.is_through_server for share in shares) else _LOOK_S
        with ExitStack() as opened:
            db = opened.enter_context(closing(self._place.open()))
            links: dict[Share, ShareLink] = {}
            seen, errors = None, list[str]()
            while load_shares() == shares and self._settings() == settings:
                self._take_back()
                if seen != (seen := db.version_of_data()) or errors:
                    errors = []
                    for share in shares:
                        try:
                            if share not in links:
                                links[share] = ShareLink(db, settings, share)
                                opened.callback(links[share].close)
                            links[share].catch_up()
                        except StoreError as error:
                            errors.append(f"Sharing {share.project} waits: {error}")
                    skipped = (each for link in links.values() for each in link.skipped.items())
                    unshared = (f"Not shared: {i}, as {why}." for i, why in skipped)
                    self.errors = (*errors, *unshared, *self._undeleted)
                if self._stopping.wait(_RETRY_S if errors else pause_s):
                    return

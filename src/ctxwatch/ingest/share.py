"""Copies shared projects' runs from the local store to a team's: once, or in a thread.

The team's store saves each copy's cursor in the same transaction as its events, so an
interruption loses and doubles nothing.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from typing import NamedTuple

import msgspec

from ctxwatch.analysis.wordless import without_words
from ctxwatch.clients.self_reported import BUDGET, SELF_REPORTED
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Event, Item, Json, Run
from ctxwatch.core.files import config_folder, read_text, write_private
from ctxwatch.core.origin import own_origin
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.ingest.recorder import Copy, Recorder
from ctxwatch.store import budget_sessions, copies, history, runs, texts
from ctxwatch.store.copies import Extent
from ctxwatch.store.database import Database, RefusedError, StoreError
from ctxwatch.store.index import index_of
from ctxwatch.store.opening import Place
from ctxwatch.store.runs import StoredRun

_BATCH_CHARS = 4 << 20
_IDLE_S = 1.0
_LOOK_S = 0.3
_RETRY_S = 3.0


class Share(NamedTuple):
    project: str
    url: str
    since: int
    text_since: int | None = None  # None for numbers only


def load_shares() -> list[Share]:
    try:
        return [Share(**fields) for fields in msgspec.json.decode(read_text(_path()))]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, TypeError, msgspec.MsgspecError):
        raise CtxwatchError(f"cannot read {_path()}: delete it, and share again") from None


def save_shares(shares: Iterable[Share]) -> None:
    """The file holds passwords, so it is private."""
    write_private(_path(), msgspec.json.encode([share._asdict() for share in shares]).decode())


def _path() -> str:
    return os.path.join(config_folder(), "shares.json")


class ShareLink:
    """One share, with its connection."""

    def __init__(self, local: Database, settings: Settings, share: Share) -> None:
        self.skipped: dict[str, str] = {}  # by run id, why
        self._local, self._share, self._state = local, share, State()
        self._settings = settings._replace(database_url=share.url)
        self._team = Place(url=share.url).open()
        self._recorder = Recorder.on(self._team, self._settings, self._state)
        self._sent: dict[str, Extent] | None = None
        self._inherited: dict[str, tuple[int, set[str]]] = {}  # by generation

    def close(self) -> None:
        self._team.close()

    def catch_up(self) -> int:
        """Returns how many of the project's runs are shared."""
        share = self._share
        if self._sent is None:
            user = own_origin(self._settings).user
            self._sent = copies.of_project(self._team, share.project, user)
        held = copies.originals(self._local, share.project, share.since)
        for run_id, extent in held.items():
            wanted = extent if share.text_since else extent._replace(last_text=0)
            if self._sent.get(run_id) != wanted:
                try:
                    if self._send_numbers(run_id):
                        while share.text_since and self._send_text(run_id):
                            pass
                except RefusedError as error:
                    self.skipped[run_id] = str(error)
                self._sent[run_id] = wanted
        for run_id in filter(self._state.is_forgotten, self._sent.keys() - held.keys()):
            self._take_back(run_id)
            del self._sent[run_id]
        return len(held.keys() - self.skipped.keys())

    def _send_numbers(self, run_id: str) -> bool:
        """False if the team's store has no copy of it afterwards."""
        local, team = self._local, self._team
        with local.reading(), team.writing(run_id):
            stored, theirs = runs.get(local, run_id), runs.get(team, run_id)
            if stored is None:
                return False
            sent = copies.extent_of(team, run_id)
            if theirs and not _may_replace(stored, theirs, is_forwarded=sent is not None):
                self.skipped[run_id] = "the team's store has another run with this id"
                return False
            sent = sent if sent and sent.generation == stored.generation else None
            new = history.events_after(local, stored, sent.events) if sent else None
            events = [stored.run, *history.events_of(local, stored)] if new is None else new
            copy = Copy(self._share.project, stored.origin, stored.worktree)
            # A title sums up the run from its start, so it goes only if all of the run's text may.
            names = [stored.names.as_event()] if self._may_have_words(stored.run.at, False) else []
            self._recorder.write(run_id, [*map(self._allowed, events), *names], copy=copy)
            copies.note(team, run_id, stored.generation, sent.last_text if sent else 0)
            self._send_session(stored.run)
            if copies.extent_of(team, run_id) is None:
                self.skipped[run_id] = "it was forgotten in the team's store"
                return False
        return True

    def _send_session(self, run: Run) -> None:
        if run.client == BUDGET and (session := budget_sessions.get(self._local, run.session_id)):
            owner = own_origin(self._settings).user
            budget_sessions.add(self._team, session._replace(label=None), owner)
            budget_sessions.set_end(self._team, session.id, session.ended_at)

    def _send_text(self, run_id: str) -> bool:
        """One batch. True if more may be left."""
        local, team = self._local, self._team
        with local.reading(), team.writing(run_id):
            stored, sent = runs.get(local, run_id), copies.extent_of(team, run_id)
            if stored is None or sent is None:
                return False
            batch, last_text, room = [], sent.last_text, _BATCH_CHARS
            for last_text, item in self._texts_after(stored, sent.last_text):  # noqa: B007
                batch += [(run_id, item)] if item else []
                if (room := room - len((item and item.text) or "")) <= 0:
                    break
            self._recorder.write_text(batch)
            copies.note(team, run_id, sent.generation, last_text)
        return room <= 0

    def _texts_after(self, stored: StoredRun, key: int) -> Iterator[tuple[int, Item | None]]:
        """Each item whole, as a secret may lie across two parts."""
        inherited = self._inherited_handles(stored)
        for text in texts.after(self._local, stored.key, key):
            is_wanted = not text.part and self._may_have_words(text.at, text.handle in inherited)
            yield text.key, texts.item_of(self._local, stored, text) if is_wanted else None

    def _inherited_handles(self, stored: StoredRun) -> set[str]:
        seen, handles = self._inherited.get(stored.generation, (0, set()))
        new = history.events_after(self._local, stored, seen) if seen else None
        events = history.events_of(self._local, stored) if new is None else new
        handles.update(event.handle for event in events if type(event) is Item and event.inherited)
        self._inherited[stored.generation] = (stored.events, handles)
        return handles

    def _allowed(self, event: Event) -> Event:
        if not isinstance(event, Item | Run):
            return event
        is_inherited = type(event) is Item and event.inherited
        return event if self._may_have_words(event.at, is_inherited) else without_words(event)

    def _may_have_words(self, at: int, is_inherited: bool) -> bool:
        """Whether text may be sent. Inherited text never is, since it may predate the share."""
        since = self._share.text_since
        return since is not None and at >= since and not is_inherited

    def _take_back(self, run_id: str) -> None:
        with self._team.writing(run_id):
            theirs = runs.get(self._team, run_id)
            if (
                theirs
                and not theirs.source
                and theirs.origin.user == own_origin(self._settings).user
            ):
                runs.delete(self._team, theirs)
        index_of(self._team).erase()


def _may_replace(own: StoredRun, theirs: StoredRun, is_forwarded: bool) -> bool:
    """Whether our copy may overwrite the team's. Host names change, so user and client decide."""
    if (
        theirs.source
        or theirs.origin.user != own.origin.user
        or theirs.run.client != own.run.client
    ):
        return False
    if own.run.client not in SELF_REPORTED or theirs.run.at == own.run.at:
        return True
    # An agent chose this id, perhaps on two machines, or again after it cleared the session.
    return is_forwarded and theirs.origin.host == own.origin.host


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

"""Brings a team's copies of a project's runs up to date."""

from contextlib import closing
from urllib.parse import urlsplit

from ctxwatch.analysis.limits import gather_evidence
from ctxwatch.core.addresses import is_loopback
from ctxwatch.core.events import Json
from ctxwatch.core.origin import own_origin
from ctxwatch.core.repository import repository_of
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.ingest.share.packing import DELIVERY_CHARS, Packer, size_of
from ctxwatch.ingest.share.receiving import DatabaseTeam
from ctxwatch.ingest.share.server_team import ServerTeam
from ctxwatch.ingest.share.shares import Share, load_shares
from ctxwatch.ingest.share.team import Parcel, Project, Receipt, Team
from ctxwatch.ingest.share.wire import MAX_PARCELS
from ctxwatch.redact import Redactor
from ctxwatch.store import copies, runs
from ctxwatch.store.copies import Extent
from ctxwatch.store.database import Database, RefusedError, StoreError
from ctxwatch.store.opening import Place


def open_team(share: Share, settings: Settings) -> Team:
    user = own_origin(settings).user
    if share.is_through_server:
        return ServerTeam(share.url, share.token or "", user, Redactor(settings.redact_patterns))
    db = Place(url=share.url).open()
    return DatabaseTeam(db, settings._replace(database_url=share.url), State(), user)


def address_of(share: Share) -> str:
    """The team's address for display and comparison, without any password."""
    return share.url if share.is_through_server else Place(url=share.url).name


def how_to_renew(share: Share) -> str:
    """How to enter a new token or password and keep the share's flags, which `share` replaces.

    Only the team knows whether the text is open, and it may be refusing us.
    """
    command = f"ctxwatch share {share.url if share.is_through_server else 'URL'}"
    if share.url.startswith("http://") and not is_loopback(urlsplit(share.url).hostname or ""):
        command += " --allow-http"
    if share.text_since is None:
        return f"run `{command}` in {share.project}"
    return f"run `{command} --text` in {share.project}, adding --open if the team may read the text"


def shared_project(share: Share) -> Project:
    return Project(share.project, repository_of(share.project))


class ShareLink:
    """One share, with its connection."""

    def __init__(self, local: Database, settings: Settings, share: Share) -> None:
        self.skipped: dict[str, str] = {}  # by run id: why the team refused it
        self.is_open = False
        self._local, self._settings, self._share, self._state = local, settings, share, State()
        self._team, self._project = open_team(share, settings), shared_project(share)
        self._packer = Packer(local, share)
        self._sent: dict[str, Extent] | None = None
        self._refused: dict[str, str] = {}  # by run id: the generation that was refused

    def close(self) -> None:
        self._team.close()

    def catch_up(self) -> int:
        """Returns how many of the project's runs are shared."""
        sent, self._sent = self._sent, None  # after a failure, the team is asked what it has
        if sent is None:
            _, self.is_open, sent = self._team.join(self._project)
        held = copies.originals(self._local, self._share.project, self._share.since)
        if forgotten := list(filter(self._state.is_forgotten, sent.keys() - held.keys())):
            self._team.take_back(forgotten)
            sent = {run_id: sent[run_id] for run_id in sent.keys() - forgotten}
        for run_id in [*self._refused]:
            if run_id not in held or held[run_id].generation != self._refused[run_id]:
                del self._refused[run_id], self.skipped[run_id]
        self._send(held, sent)
        self._sent = sent
        return len(held.keys() - self.skipped.keys())

    def _send(self, held: dict[str, Extent], sent: dict[str, Extent]) -> None:
        waiting = [i for i in held if i not in self.skipped and self._lacks(sent.get(i), held[i])]
        while waiting and (parcels := self._pack(waiting, sent)):
            for parcel, (extent, refusal) in zip(parcels, self._deliver(parcels), strict=True):
                run_id = parcel.run_id
                sent.pop(run_id, None)
                if refusal:
                    self.skipped[run_id], self._refused[run_id] = refusal, parcel.generation
                elif extent:
                    sent[run_id] = extent
                # The run's transcript may have been read anew since `held` was read.
                own = held[run_id]._replace(generation=parcel.generation)
                # No progress means that the run has shrunk here since `held` was read.
                if refusal or extent == parcel.base or not self._lacks(extent, own):
                    waiting.remove(run_id)

    def _lacks(self, sent: Extent | None, own: Extent) -> bool:
        if sent is None or sent.generation != own.generation or sent.events < own.events:
            return True
        return self._share.text_since is not None and sent.last_text < own.last_text

    def _pack(self, waiting: list[str], sent: dict[str, Extent]) -> list[Parcel]:
        """Parcels for the first runs that wait. They are sent after the read transaction ends."""
        evidence = gather_evidence(self._settings, self._state).for_many_runs()
        parcels, room = list[Parcel](), DELIVERY_CHARS
        with self._local.reading():
            for run_id in waiting[:MAX_PARCELS]:
                if (stored := runs.get(self._local, run_id)) is None:
                    waiting.remove(run_id)
                    continue
                parcel = self._packer.parcel(stored, sent.get(run_id), evidence)
                if (room := room - size_of(parcel)) < 0 and parcels:
                    break
                parcels.append(parcel)
        return parcels

    def _deliver(self, parcels: list[Parcel]) -> list[Receipt]:
        """If the team refuses a delivery, send each parcel alone, so one run blocks no other."""
        try:
            return self._team.deliver(self._project, parcels)
        except RefusedError as error:
            if len(parcels) == 1:
                return [Receipt(None, str(error))]
            return [self._deliver([parcel])[0] for parcel in parcels]


def sync_shares(db: Database, settings: Settings) -> list[Json]:
    """For each share: its `project`, how many `runs` it has, those `skipped`, and any `error`.

    `open` says whether all members may read its text; it is None where the team did not answer.
    """
    outcomes = []
    for share in () if db.is_shared else load_shares():
        outcome: Json = {"project": share.project, "runs": None, "skipped": {}}
        outcome |= {"error": None, "open": None}
        try:
            with closing(ShareLink(db, settings, share)) as link:
                outcome |= {"runs": link.catch_up(), "skipped": link.skipped, "open": link.is_open}
        except StoreError as error:
            outcome["error"] = str(error)
        outcomes.append(outcome)
    return outcomes

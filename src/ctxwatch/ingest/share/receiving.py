"""The team's side of a share. It runs on the server, or on a laptop that has the database's URL."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxwatch.clients.self_reported import SELF_REPORTED
from ctxwatch.core.errors import ForbiddenError
from ctxwatch.core.events import Run
from ctxwatch.core.origin import Origin
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.core.viewer import UNRESTRICTED, Viewer
from ctxwatch.ingest.recorder import Copy, Recorder, RunBatch
from ctxwatch.ingest.share.team import Greeting, Joined, Parcel, Project, Receipt
from ctxwatch.store import accounts, budget_sessions, copies, repositories, runs, texts
from ctxwatch.store.database import Database, identity_of
from ctxwatch.store.index import index_of
from ctxwatch.store.runs import StoredRun
from ctxwatch.store.shared_state import drop_pins

_ID_IN_USE = "the team's store has another run with this id"
_FORGOTTEN = "it was forgotten in the team's store"


class Arrival(NamedTuple):
    account: str | None  # the sender's. Without one, the parcel's own claim names the owner.
    project: Project
    parcel: Parcel

    @property
    def origin(self) -> Origin:
        return Origin(self.account or self.parcel.origin.user, self.parcel.origin.host)


class DatabaseTeam:
    """A `Team` that is reached through its database, on behalf of one user."""

    def __init__(self, db: Database, settings: Settings, state: State, user: str) -> None:
        self._db, self._settings, self._state, self._user = db, settings, state, user

    def close(self) -> None:
        self._db.close()

    def greet(self) -> Greeting:
        copies.check_rights(self._db)
        return Greeting(identity_of(self._db), self._user)

    def join(self, project: Project, should_be_open: bool | None = None) -> Joined:
        db, user = self._db, self._user
        name = repositories.project_for(db, *project)
        if project.repository:
            repositories.gather(db, user, project.folder, name)
        if should_be_open is not None:
            accounts.set_open(db, user, name, should_be_open)
        extents = copies.of_project(db, name, project.folder, user)
        return Joined(name, accounts.is_open(db, user, name), extents)

    def deliver(self, project: Project, parcels: Sequence[Parcel]) -> list[Receipt]:
        arrivals = [Arrival(None, project, parcel) for parcel in parcels]
        return receive(self._db, self._settings, self._state, arrivals)

    def take_back(self, run_ids: Sequence[str], generations: Sequence[str] = ()) -> list[str]:
        db, taken = self._db, []
        for run_id in run_ids:
            with db.writing(run_id):
                theirs = runs.get(db, run_id)
                if theirs and theirs.origin.user == self._user and not theirs.source:
                    self._state.clear(run_id)
                    drop_pins(db, run_id)
                    runs.delete(db, theirs)
                    taken.append(run_id)
        index_of(db).erase()  # always, since an earlier attempt may have stopped before this
        for run_id, left in copies.extents(db, run_ids).items():
            if left.generation in generations:
                raise ForbiddenError(
                    f"{run_id!r} was sent as {runs.owner_of(db, run_id)}, and you are"
                    f" {self._user}: ask an admin to forget it there"
                )
        return taken

    def take_back_text(self, project: Project, before: int) -> None:
        texts.prune(self._db, before, self.join(project).extents)
        index_of(self._db).erase()


def receive(
    db: Database, settings: Settings, state: State, arrivals: Sequence[Arrival]
) -> list[Receipt]:
    """Stores the parcels of any number of senders, in one transaction."""
    if not (ids := {each.parcel.run_id for each in arrivals}):
        return []
    recorder, refusals = Recorder.on(db, settings, state), dict[int, str]()
    starting = {each.project for each in arrivals if each.parcel.opening}
    names = {project: repositories.project_for(db, *project) for project in starting}
    with db.writing(*ids), db.viewed_by(UNRESTRICTED):
        known, extents = runs.by_id(db, ids), copies.extents(db, ids)
        taken: dict[str, Parcel] = {}
        for place, arrival in enumerate(arrivals):
            parcel = arrival.parcel
            theirs, extent = known.get(parcel.run_id), extents.get(parcel.run_id)
            if theirs and not _may_write(arrival, theirs, is_forwarded=extent is not None):
                refusals[place] = _ID_IN_USE
            elif (
                parcel.run_id not in taken and extent == parcel.base and (extent or parcel.opening)
            ):
                if refusal := _open(db, recorder, arrival, names):
                    refusals[place] = refusal
                else:
                    taken[parcel.run_id] = parcel
        recorder.write_all(
            (RunBatch(p.run_id, p.events[1:] if p.opening else p.events) for p in taken.values()),
            copy=Copy(None, Origin("", ""), limits={p.run_id: p.limits for p in taken.values()}),
        )
        recorder.write_text((p.run_id, item) for p in taken.values() for item in p.texts)
        copies.note(db, [(p.run_id, p.generation, p.last_text) for p in taken.values()])
        extents = copies.extents(db, ids)
    return [
        Receipt(None, refusals[place]) if place in refusals else Receipt(extents.get(parcel.run_id))
        for place, (_, _, parcel) in enumerate(arrivals)
    ]


def _open(
    db: Database, recorder: Recorder, arrival: Arrival, names: dict[Project, str]
) -> str | None:
    """Creates the parcel's run and budget session with the sender's rights. Returns any refusal."""
    account, project, parcel = arrival
    try:
        with db.viewed_by(Viewer(account, is_admin=False) if account else UNRESTRICTED):
            if session := parcel.session:
                budget_sessions.check_change(db, session.id)
            if run := parcel.opening:
                copy = Copy(names[project], arrival.origin, parcel.worktree)
                recorder.write(run.id, [run], copy=copy._replace(limits={run.id: parcel.limits}))
                if (stored := runs.get(db, run.id)) is None:
                    return _FORGOTTEN
                if project.repository:
                    repositories.place(db, stored.key, project.folder, names[project])
            if session:
                budget_sessions.add(db, session, arrival.origin.user)
                budget_sessions.set_end(db, session.id, session.ended_at)
    except ForbiddenError as error:
        return str(error)
    return None


def _may_write(arrival: Arrival, theirs: StoredRun, is_forwarded: bool) -> bool:
    """Whether the team's run is the sender's copy. Host names change, so user and client decide."""
    own: Run | None = arrival.parcel.opening
    if theirs.source or theirs.origin.user != arrival.origin.user:
        return False
    if own is None:
        return True
    if theirs.run.client != own.client:
        return False
    if own.client not in SELF_REPORTED or theirs.run.at == own.at:
        return True
    # An agent chose this id, perhaps on two machines, or again after it cleared the session.
    return is_forwarded and theirs.origin.host == arrival.origin.host

"""What a laptop asks of its team, whether through the database or through a server."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ctxwatch.analysis.limits import Limits
from ctxwatch.core.events import Event, Item, Run
from ctxwatch.core.origin import Origin
from ctxwatch.store.budget_sessions import BudgetSession
from ctxwatch.store.copies import Extent


class Project(NamedTuple):
    """A project as the laptop knows it. The team's store may call it by another folder."""

    folder: str
    repository: str | None  # see core/repository.py


class Greeting(NamedTuple):
    store: str  # the store's id, which is the same through every server
    user: str  # who will own the runs


class Joined(NamedTuple):
    project: str  # as the team's store calls it
    is_open: bool
    extents: dict[str, Extent]  # by run id: how much the team has of each of the user's runs


class Parcel(NamedTuple):
    """The next part of one run. Stored only if the copy ends at `base`, so a retry is safe."""

    run_id: str
    base: Extent | None
    generation: str
    events: Sequence[Event]  # they begin with the Run, unless they continue `base`
    texts: Sequence[Item]
    last_text: int
    origin: Origin
    worktree: str | None
    limits: Limits  # a server lacks the laptop's settings, and what its hooks were told
    session: BudgetSession | None

    @property
    def opening(self) -> Run | None:
        first = self.events[0] if self.events else None
        return first if type(first) is Run else None


class Receipt(NamedTuple):
    extent: Extent | None  # what the team has of the run now
    refusal: str | None = None  # why it will take none of it


class Team(Protocol):
    """Each method raises `StoreError`, with the cause, unless it has done all that it says."""

    def close(self) -> None: ...

    def greet(self) -> Greeting:
        """Checks that runs may be sent."""

    def join(self, project: Project, should_be_open: bool | None = None) -> Joined:
        """With `should_be_open`, opens or closes the text of the user's runs in it to the team."""

    def deliver(self, project: Project, parcels: Sequence[Parcel]) -> list[Receipt]:
        """At most one parcel for each run. `RefusedError` says that a retry cannot succeed."""

    def take_back(self, run_ids: Sequence[str], generations: Sequence[str] = ()) -> list[str]:
        """Deletes the user's copies of these runs, and returns the ids of those that it had.

        It fails if a copy of one of these `generations` remains, as when the user sent it under
        another name. A run that only has the same id is someone else's, and is passed over.
        """

    def take_back_text(self, project: Project, before: int) -> None:
        """Prunes the user's copies of a project's runs."""

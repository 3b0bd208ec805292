"""Keeps runs with their project when its folder is renamed.

Either of two signs shows that: a repository's fingerprint (`mark_of`) turns up in another folder,
or a session whose folder is gone is resumed in another.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial

from ctxwatch.core.events import Event, Naming, Run
from ctxwatch.core.files import working_folder
from ctxwatch.core.origin import Origin
from ctxwatch.core.projects import Place, is_gone, is_inside, mark_of, place_of_folder, project_of
from ctxwatch.core.repository import repository_of
from ctxwatch.core.state import PinOwner, State
from ctxwatch.sources.projects import place_of_run
from ctxwatch.store import moves, repositories, runs
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun


class Placer:
    """Begins runs of this machine in their projects.

    It serves one transaction, and looks at each folder once, since many runs share one.
    """

    def __init__(self, db: Database, state: State, beginning: Sequence[Run]) -> None:
        self._db, self._state = db, state
        self._place_of, self._mark_of = cache(place_of_folder), cache(mark_of)
        self._is_gone, self._moves = cache(is_gone), cache(partial(moves.known, db))
        self._followed: set[tuple[Origin, str, str]] = set()
        self._parents = runs.with_children(db, [run.id for run in beginning])
        self._parents.update(run.parent_id for run in beginning if run.parent_id)

    def begin(
        self, run: Run, earlier: StoredRun | None, source: str | None, origin: Origin
    ) -> StoredRun:
        """As `runs.begin`. `earlier` is the run as it was stored until now."""
        db = self._db
        parent = runs.get(db, run.parent_id) if run.parent_id else None
        place = first = place_of_run(run, parent.folder if parent else None, self._place_of)
        former = moves.former_project(db, parent.key) if parent else None
        relative = parent
        if not parent and run.cwd and self._is_gone(run.cwd):
            if relative := earlier:  # more was known of the folder then
                place = first = Place(relative.folder, relative.worktree)
            elif (project := present_folder(self._moves(origin), run.cwd)) != run.cwd:
                place, former = Place(project, first.worktree), first.project
        stored = runs.begin(db, run, place, source, origin)
        if former:
            moves.note(db, stored.key, former)
        if place.project and not parent and (mark := self._mark_of(place.project)):
            moves.set_mark(db, stored.key, mark)
            if (sighting := (origin, place.project, mark)) not in self._followed:
                self._followed.add(sighting)
                _follow_mark(db, self._state, *sighting)
                self._moves.cache_clear()
        if db.is_shared:
            stored = _in_repository(db, stored, relative)
        if run.id in self._parents:
            runs.hand_project_down(db, stored)
        return stored

    def follow_resumed(self, stored: StoredRun, events: Iterable[Event]) -> None:
        """Moves a project whose folder is gone to where one of its sessions was resumed."""
        old = stored.folder
        if stored.run.parent_id or not old:
            return
        for cwd in (event.cwd for event in events if type(event) is Naming and event.cwd):
            if not self._is_gone(old) or self._is_gone(cwd) or not os.path.isdir(cwd):
                continue
            new = project_of(cwd)
            marks = {moves.mark_of_run(self._db, stored.key), mark_of(new)} - {None}
            if len(marks) < 2 and not is_inside(old, new):  # else it went on in another project
                _move(self._db, self._state, stored.origin, old, new, None)
                self._moves.cache_clear()


def _in_repository(db: Database, stored: StoredRun, relative: StoredRun | None) -> StoredRun:
    """Puts a run into the project of its parent or its earlier self, or else of its repository."""
    if (folder := stored.project) is None:
        return stored
    if relative and relative.project and relative.project != relative.folder:
        project = relative.project
    elif repository := repository_of(folder):
        project = repositories.project_for(db, folder, repository)
    else:
        return stored
    repositories.place(db, stored.key, folder, project)
    repositories.gather(db, stored.origin.user, folder, project)
    return stored._replace(project=project)


def present_folder(known: Mapping[str, str], folder: str) -> str:
    """The project that a folder went to, if it was in one that is known to have moved."""
    moved = (new for old, new in known.items() if is_inside(folder, old) and is_gone(old))
    return next(moved, folder)


def follow_rename_here(db: Database, state: State, origin: Origin) -> None:
    """For a command that is run in the renamed folder before any agent has been."""
    with suppress(FileNotFoundError):  # the current folder has been deleted
        if mark := mark_of(project := project_of(working_folder())):
            _follow_mark(db, state, origin, project, mark)


def _follow_mark(db: Database, state: State, origin: Origin, project: str, mark: str) -> None:
    for old in moves.others_marked(db, origin, project, mark):
        if mark_of(old) != mark:  # else both paths lead to it
            _move(db, state, origin, old, project, None if is_gone(old) else mark)


def _move(db: Database, state: State, origin: Origin, old: str, new: str, mark: str | None) -> None:
    moves.move(db, origin, old, new, mark)
    for pin in state.user_pins_of(PinOwner("project", old)) if is_gone(old) else ():
        state.add_user_pin(PinOwner("project", new), pin.text)
        state.remove_user_pin(PinOwner("project", old), pin)

"""Keeps a stored run's title and branch up to date."""

from collections.abc import Iterable, Sequence

from ctxwatch.core.events import LABELLED, USER, Event, Item, Naming, now
from ctxwatch.core.names import Names
from ctxwatch.core.projects import branch_of
from ctxwatch.core.settings import Settings
from ctxwatch.redact import Redactor
from ctxwatch.store import runs
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

_JUST_BEGUN_MS = 10 * 60 * 1000


def first_names(stored: StoredRun, *, is_local: bool) -> Naming:
    """Its label. Not every client logs the branch, so a run that has just begun takes git's."""
    run = stored.run
    is_current = is_local and run.at > now() - _JUST_BEGUN_MS
    return Naming(
        run.at, run.label, LABELLED, branch_of(run.cwd) if is_current and run.cwd else None
    )


def update_names(
    db: Database, settings: Settings, additions: Iterable[tuple[StoredRun, Sequence[Event]]]
) -> None:
    changed = {
        stored.key: names
        for stored, events in additions
        if (names := _names_after(stored, events)) != stored.names
    }
    if changed:
        redact = Redactor(settings.redact_patterns)
        runs.set_names(db, {key: names.shown(redact) for key, names in changed.items()})


def add_late_titles(
    db: Database, settings: Settings, additions: Iterable[tuple[StoredRun, Sequence[Event]]]
) -> None:
    """From text that follows its numbers."""
    update_names(db, settings, ((s, _late_offers(s.names, events)) for s, events in additions))


def _names_after(stored: StoredRun, events: Sequence[Event]) -> Names:
    names = stored.names
    for event in events:
        if type(event) is Naming:
            is_pruned = event.at < stored.text_pruned_before and event.rank != LABELLED
            names = names.after(event._replace(title=None) if is_pruned else event)
        elif type(event) is Item and event.kind == USER and event.at >= stored.text_pruned_before:
            names = names.after(event)
    return names


def _late_offers(names: Names, events: Sequence[Event]) -> list[Event]:
    """Without branches, and titles that are neither better nor newer than the stored one."""
    return [
        event._replace(branch=None) if type(event) is Naming else event
        for event in events
        if type(event) is not Naming or event.rank > names.rank or event.at > names.titled_at
    ]

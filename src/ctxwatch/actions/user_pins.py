"""The user's standing notes, for a run or a project.

They are files on this machine, where its hooks read them, and never enter a store.
"""

from collections.abc import Callable
from typing import NamedTuple

from ctxwatch.clients import all_clients, client_named
from ctxwatch.core import hook_log
from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.core.events import Json, Run
from ctxwatch.core.filter import Filter
from ctxwatch.core.origin import own_origin
from ctxwatch.core.projects import Place
from ctxwatch.core.state import Pin, PinOwner
from ctxwatch.core.wording import iso_time, one_line, printable_lines
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.redact import Redactor
from ctxwatch.reports.lookup import find_run, history_in_file, is_path
from ctxwatch.sources.opening import exists
from ctxwatch.store import runs
from ctxwatch.store.runs import StoredRun

# For a run, and again for its project: so little that a handoff note always holds them whole.
MAX_CHARS = 1_500
MAX_PINS = 20


class Target(NamedTuple):
    """A run that the user wants to pin something for."""

    run: Run
    project: str | None
    obstacle: str | None  # why no pin from here would reach its agent


def target_named(workspace: Workspace, name: str, catch_up: Callable[[], object]) -> Target:
    """By id, the start of one, or a transcript's path."""
    if not is_path(name):
        catch_up()
        return target_of(workspace, find_run(workspace, name))
    history = history_in_file(workspace, name)
    run = history.replay.monitor.run
    return Target(run, history.project, _obstacle_to(workspace, run, history.source))


def newest_target(workspace: Workspace, here: Place) -> Target:
    """Of the project's main runs that a pin can reach, the latest active; this worktree's first."""
    project = here.project
    found = runs.newest(workspace.db, Filter(project, user=workspace.own_user), None, 0)
    for stored in sorted(found, key=lambda each: each.worktree != here.worktree):
        if not stored.run.parent_id and not (target := target_of(workspace, stored)).obstacle:
            return target
    raise NotFoundError(
        f"no run in the project {project} that a pin can reach: name one with --run,"
        " or pin it for all of the project's runs with --project"
    )


def target_of(workspace: Workspace, stored: StoredRun) -> Target:
    obstacle = _obstacle_to(workspace, stored.run, stored.source)
    if workspace.own_user is not None and stored.origin != own_origin(workspace.settings):
        obstacle = (
            f"this run was recorded by {one_line('@'.join(stored.origin))}, and hooks read only"
            " the pins on their own machine: pin it there"
        )
    return Target(stored.run, stored.folder, obstacle)


def _obstacle_to(workspace: Workspace, run: Run, transcript: str | None) -> str | None:
    if not client_named(run.client).hooks:
        hooked = ", ".join(each.title for each in all_clients() if each.hooks)
        return f"pins are delivered by hooks, which only these clients have: {hooked}"
    if not (transcript and exists(transcript)):
        return "this run's transcript is not on this machine, so no hook here will run for it"
    if workspace.state.is_any_forgotten(run.id, run.session_id):
        return "this run was forgotten, and hooks say nothing to a forgotten run"
    return None


def pin_for_run(workspace: Workspace, target: Target, scope: str, text: str) -> Json:
    """For that run alone, or with the scope `project` for all runs of its project."""
    if target.obstacle:
        raise CtxwatchError(f"nothing was pinned: {target.obstacle}")
    if scope == "run":
        return _add(workspace, PinOwner("run", target.run.id), text)
    if not target.project:
        raise CtxwatchError("nothing was pinned: this run belongs to no project")
    return pin_for_project(workspace, target.project, text)


def pin_for_project(workspace: Workspace, project: str, text: str) -> Json:
    return _add(workspace, PinOwner("project", project), text)


def _add(workspace: Workspace, owner: PinOwner, text: str) -> Json:
    """The same text again moves its pin to the end."""
    state, text = workspace.state, text.strip()
    if not text:
        raise CtxwatchError("a pin needs some text")
    others = [pin.text for pin in state.user_pins_of(owner)]
    if len(text) <= MAX_CHARS:  # else it is refused as it is, with no time spent on it
        text = printable_lines(text)
    _check_room(workspace, owner, [other for other in others if other != text], text)
    pin = state.add_user_pin(owner, text)
    try:  # another process may have taken the room meanwhile
        _check_room(workspace, owner, [p.text for p in state.user_pins_of(owner) if p != pin], text)
    except CtxwatchError:
        state.remove_user_pin(owner, pin)
        raise
    return _describe(workspace, pin, owner)


def _check_room(workspace: Workspace, owner: PinOwner, others: list[str], text: str) -> None:
    if len(others) >= MAX_PINS:
        raise CtxwatchError(
            f"this {owner.scope} has {MAX_PINS} pins, which is the limit: remove one first"
        )
    used = _size_of(workspace, others)
    size = len(text) if len(text) > MAX_CHARS else _size_of(workspace, [text])
    if used + size > MAX_CHARS:
        room = f", and {max(0, MAX_CHARS - used):,} are left: shorten it, or remove a pin"
        raise CtxwatchError(
            f"this pin takes {size:,} characters, but a {owner.scope}'s pins are limited to"
            f" {MAX_CHARS:,} together{room if used else ''}"
        )


def _size_of(workspace: Workspace, texts: list[str]) -> int:
    """A note holds them redacted, and a mask can be longer than its secret.

    An emoji counts as two, as in UTF-16: Codex caps a note in bytes, at about three a character.
    """
    redact = Redactor(workspace.settings.redact_patterns)
    return sum(max(len(t.encode("utf-16-le")) // 2 for t in (text, redact(text))) for text in texts)


def pins_of_run(workspace: Workspace, target: Target) -> list[Json]:
    """Those that its agent gets, in the note's order."""
    owners = [PinOwner("project", target.project)] if target.project and not target.obstacle else []
    return _pins_of(workspace, [*owners, PinOwner("run", target.run.id)])


def pins_of_project(workspace: Workspace, project: str, *, with_runs: bool) -> list[Json]:
    """The project's own, and then those of each of its runs, or of a run that no store knows."""
    owners = [PinOwner("project", project)]
    for owner in dict.fromkeys(owner for _, owner in workspace.state.all_user_pins()):
        if with_runs and owner.scope == "run":
            stored = runs.get(workspace.db, owner.name)
            owners += [owner] if stored is None or stored.folder == project else []
    return _pins_of(workspace, owners)


def _pins_of(workspace: Workspace, owners: list[PinOwner]) -> list[Json]:
    return [
        _describe(workspace, pin, owner)
        for owner in owners
        for pin in workspace.state.user_pins_of(owner)
    ]


def remove_pin(workspace: Workspace, pin_id: str) -> Json:
    """Of whichever run or project: an id names one pin on this machine."""
    for pin, owner in workspace.state.all_user_pins():
        if pin.id == pin_id.strip().lower():
            workspace.state.remove_user_pin(owner, pin)
            return _describe(workspace, pin, owner)
    shown = workspace.show(pin_id, 80)
    raise NotFoundError(f"you have no pin {shown!r}: `ctxwatch pin --list` shows the ids")


def caution_for(workspace: Workspace, client: str | None) -> str | None:
    """What may keep pins from arriving, at this client or at any, until the user mends it."""
    if not workspace.settings.hook_handoff:
        return "No pin arrives while the setting hook_handoff is off."
    heard = {
        each for _, each, event, _ in hook_log.entries(hook_log.CALLS) if event != "statusline"
    }
    if client in heard if client else heard:
        return None
    whose = f"{client_named(client).title} " if client else ""
    return f"Pins arrive through hooks, and no {whose}hook has run lately: run ctxwatch doctor."


def pin_board(workspace: Workspace, target: Target) -> Json:
    """What the Run page shows."""
    return {
        "pins": pins_of_run(workspace, target),
        "obstacle": target.obstacle,
        "caution": None if target.obstacle else caution_for(workspace, target.run.client),
    }


def _describe(workspace: Workspace, pin: Pin, owner: PinOwner) -> Json:
    return {
        "id": pin.id,
        "scope": owner.scope,
        "run_id": owner.name if owner.scope == "run" else None,
        "project": workspace.redact(owner.name) if owner.scope == "project" else None,
        "at": iso_time(pin.at),
        "text": workspace.redact(pin.text),
    }

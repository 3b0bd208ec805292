"""`forget` and `prune`. Each reports under `remains` what it could not delete, and why."""

import mmap
import shutil
from contextlib import suppress
from pathlib import Path

from ctxwatch.clients.self_reported import BUDGET, SELF_REPORTED
from ctxwatch.core.events import Json, now
from ctxwatch.core.files import data_folder
from ctxwatch.core.proxy_state import ProxyState
from ctxwatch.core.wording import iso_time
from ctxwatch.ingest import wiping
from ctxwatch.ingest.share import take_backs
from ctxwatch.ingest.share.link import address_of
from ctxwatch.ingest.share.shares import Share, load_shares
from ctxwatch.ingest.share.take_backs import Stopped, TakeBack
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import find_run, history_in_file, is_path
from ctxwatch.store import budget_sessions, copies, damage, runs, sources, texts
from ctxwatch.store.index import index_of
from ctxwatch.store.runs import StoredRun

_NOTES_WITH_TEXT = ("checkpoint", "summary")  # the hooks' notes in `state/` that hold text


def to_forget(workspace: Workspace, name: str) -> Json:
    """What `forget` would delete: the run's id, then its subagents' ids, and its title."""
    if is_path(name):
        run_id = history_in_file(workspace, name).replay.monitor.run.id
    else:
        run_id = find_run(workspace, name).run.id
    root = runs.get(workspace.db, run_id)
    ids = [each.run.id for each in runs.family(workspace.db, root)] if root else [run_id]
    title = root.names.shown(workspace.redact).title if root else None
    is_id = name.lower() in run_id.lower() or is_path(name)
    # A script may pass the id of a run that is gone, which could match a word in another's title.
    is_guess = not is_id and len(name.split()) == 1 and name != title
    return {"forgotten": ids, "title": title, "is_guess": is_guess}


def forget(workspace: Workspace, run_id: str) -> Json:
    """Delete a run and its subagents for good. Their transcripts stay, but are not read again."""
    db = workspace.db
    root = runs.get(db, run_id)
    family = runs.family(db, root) if root else []
    paths = {each.source for each in family if each.source}
    # Take all locks at once, or a recorder that holds a subagent's lock could deadlock with us.
    with db.writing(run_id, *(each.run.id for each in family), *paths):
        root = runs.get(db, run_id)
        family = runs.family(db, root) if root else []
        forgotten = list(dict.fromkeys([run_id, *(each.run.id for each in family)]))
        wiping.owe_wipe()
        out_of_reach = _take_back_runs(workspace, family)
        # No transcript can bring back what an agent reported itself, so its id is free again.
        is_reported = root is not None and root.run.client in SELF_REPORTED
        for each_id in forgotten:
            (workspace.state.clear if is_reported else workspace.state.forget)(each_id)
        for stored in family:
            runs.delete(db, stored)
            if stored.run.client == BUDGET and not runs.of_session(
                db, stored.run.session_id, BUDGET
            ):
                budget_sessions.delete(db, stored.run.session_id)
        sources.delete_unused(db, paths)  # a cursor can hold words, such as a queued prompt
    set_aside = [folder for folder in damage.notes() if _mentions(folder, run_id)]
    return {"forgotten": forgotten, "remains": _finish(workspace, True, set_aside) + out_of_reach}


def _take_back_runs(workspace: Workspace, family: list[StoredRun]) -> list[str]:
    """Queue the deletion of each team's copy. Returns the copies that a stopped share has left."""
    db, run_ids, reached = workspace.db, {each.run.id for each in family}, set()
    stopped, generations = _stopped_shares(workspace), tuple(each.generation for each in family)
    for share in _shares(workspace):
        if copied := copies.originals(db, share.project, 0).keys() & run_ids:
            since = min([share.since, *(s.since for s in stopped if s.project == share.project)])
            if any(each.updated_at >= since for each in family):
                take_backs.owe(TakeBack(share, tuple(copied), generations))
                reached.add(address_of(share))
    left = set()
    for project, address, since, until, _ in stopped:
        if address in reached or not family or family[0].run.at > until:
            continue
        if copied := copies.originals(db, project, since).keys() & run_ids:
            share = Share(project, address, since)
            take_backs.owe(TakeBack(share, tuple(copied), generations, needs_access=True))
            left.add(address)
    return _left_by_stopped_shares(left)


def prune(workspace: Workspace, age_ms: int, dry_run: bool) -> Json:
    """Drop the text of older items, and older files beside the store. All numbers stay."""
    db, before = workspace.db, max(0, now() - age_ms)
    items = texts.count_before(db, before)
    report = {"before": iso_time(before), "items": items, "dry_run": dry_run, "remains": []}
    if dry_run:
        return report
    has_old_words = wiping.is_wipe_owed() or not index_of(db).runs() <= runs.names(db).keys()
    wiping.owe_wipe()
    out_of_reach = _take_back_text(workspace, before)
    texts.prune(db, before)
    ProxyState().prune(before)
    workspace.state.drop_notes_before(before, _NOTES_WITH_TEXT)
    _drop_files_before(before)
    set_aside = list(damage.notes()) if items else []
    remains = _finish(workspace, bool(items) or has_old_words, set_aside)
    return report | {"remains": remains + out_of_reach}


def _take_back_text(workspace: Workspace, before: int) -> list[str]:
    """Queue the pruning of each team's copy. Returns the copies that a stopped share has left."""
    db, left = workspace.db, set()
    current = {(share.project, address_of(share)): share for share in _shares(workspace)}
    with_old_text = {key for key, s in current.items() if s.text_since and s.text_since < before}
    for stopped in _stopped_shares(workspace):
        project, address, since, until, text_since = stopped
        if text_since is None or text_since >= before:
            continue
        if (project, address) in current:
            with_old_text.add((project, address))
        # Report these copies only while the local text exists, or every later prune would exit 1.
        elif texts.runs_with_text(db, text_since, min(before, until)) & set(
            copies.originals(db, project, since)
        ):
            share = Share(project, address, since)
            take_backs.owe(TakeBack(share, text_before=before, needs_access=True))
            left.add(address)
    for key in with_old_text:
        take_backs.owe(TakeBack(current[key], text_before=before))
    return _left_by_stopped_shares(left)


def _left_by_stopped_shares(addresses: set[str]) -> list[str]:
    remedy = "before `share --stop`: share the project there again, and sync."
    return [f"the copy sent to {address} {remedy}" for address in sorted(addresses)]


def _stopped_shares(workspace: Workspace) -> list[Stopped]:
    return [] if workspace.db.is_shared else take_backs.stopped_shares()


def _shares(workspace: Workspace) -> list[Share]:
    return [] if workspace.db.is_shared else load_shares()


def _finish(workspace: Workspace, with_index: bool, set_aside: list[str]) -> list[str]:
    """Delete the teams' copies and wipe the store's files. Returns what could not be deleted."""
    unfinished = take_backs.settle(workspace.settings)
    if reason := wiping.wipe(workspace.db, with_index=with_index):
        unfinished.append(f"its traces in the store's files ({reason}). {take_backs.NEXT_SYNC}")
    return [
        *unfinished,
        *(f"a damaged store that was set aside: delete {folder} too." for folder in set_aside),
    ]


def _mentions(folder: str, run_id: str) -> bool:
    """Whether a damaged store may hold the run. An index has no ids, so assume that it does."""
    for path in Path(folder).glob("*.db*"):
        with (
            suppress(OSError, ValueError),  # ValueError: it is empty
            path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            if path.name == "index.db" or data.find(run_id.encode(errors="replace")) >= 0:
                return True
    return False


def _drop_files_before(before: int) -> None:
    """Delete old backups of clients' settings, and old runs' `state/` folders that hold no pin."""

    def is_old(path: Path) -> bool:
        return path.is_dir() or path.stat().st_mtime * 1000 < before

    home = Path(data_folder())
    for folder in home.glob("state/runs/*"):
        with suppress(FileNotFoundError):
            if all(map(is_old, folder.rglob("*"))) and not any(folder.glob("pins/*")):
                shutil.rmtree(folder)
    for backup in home.glob("backups/*.bak"):
        with suppress(FileNotFoundError):
            if is_old(backup):
                backup.unlink()

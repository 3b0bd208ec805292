"""Finds the run that a person means, and replays it from the store or from its file."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ctxwatch.analysis.monitor import Monitor
from ctxwatch.analysis.replay import Replay
from ctxwatch.clients import agent_named
from ctxwatch.clients.proxy import PROXY, is_alerted_elsewhere
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Event, Facts, Item, Request
from ctxwatch.core.files import working_folder
from ctxwatch.core.names import has_words
from ctxwatch.core.projects import place_of_folder
from ctxwatch.core.wording import short_id
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.sources.discovery import key_for
from ctxwatch.sources.opening import exists, first_run_in, replay_source
from ctxwatch.sources.projects import project_of_run
from ctxwatch.store import history, runs, sources, texts
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

_NEAREST = 5
_TEXT_PARTS = 2  # analysis reads no further into one item


class History(NamedTuple):
    replay: Replay
    project: str | None
    source: str | None
    problems: list[str]
    stored: StoredRun | None = None  # None when read from a file
    subagents: tuple[Replay, ...] = ()  # only then


def is_path(name: str | None) -> bool:
    if not name:
        return False
    # Words of a title may hold a slash too, as "fix src/cart.py" does, but not in the first.
    first_word = name.partition(" ")[0]
    looks_like_one = "/" in first_word or os.sep in first_word or name.endswith((".json", ".jsonl"))
    return looks_like_one or exists(name)


def find_run(workspace: Workspace, name: str | None) -> StoredRun:
    db = workspace.db
    if not name:
        here = place_of_folder(working_folder())
        user = workspace.own_user
        if newest := runs.newest_main_run(db, here, user):
            # Prefer a watched client's own run to its proxy's, which has only the MCP calls.
            is_proxy = newest.run.client == PROXY
            is_part = is_proxy and is_alerted_elsewhere(_facts_of(workspace, newest))
            return (runs.newest_main_run(db, here, user, PROXY) if is_part else None) or newest
        raise NotFoundError(
            f"no run in the project {here.project}: run this in the folder where your agent works,"
            " or name a run from `ctxwatch runs`"
        )
    name = os.fsencode(name).decode(errors="replace")
    if exact := runs.get(db, name):
        return exact
    ids = runs.ids(db)
    fitting = [each for each in ids if each.lower().startswith(name.lower())]
    fitting = fitting or [each for each in ids if each.partition(":")[2].startswith(name)]
    # A session's id is also the start of its subagents' ids.
    own = [each for each in fitting if ":" not in each or each.split(":")[0] not in fitting]
    if len(own) == 1 and (found := runs.get(db, own[0])):
        return found
    if own:
        more = f" and {len(own) - _NEAREST} more" if len(own) > _NEAREST else ""
        raise NotFoundError(f"{name!r} fits several runs: {', '.join(own[:_NEAREST])}{more}")
    if workspace.state.is_forgotten(name):
        raise NotFoundError(f"the run {name!r} was forgotten: only its transcript's path shows it")
    if titled := _by_title(workspace, name):
        return titled
    raise NotFoundError(f"no run {name!r}: {_hint(name, ids)}")


def _by_title(workspace: Workspace, words: str) -> StoredRun | None:
    """The whole title counts before some of its words, and a main run before subagents."""
    shown = (
        (run_id, parent, workspace.redact(t)) for run_id, parent, t in runs.titles(workspace.db)
    )
    fitting = [each for each in shown if words.strip() and has_words(each[2], words)]
    fitting = [each for each in fitting if each[2].casefold() == words.casefold()] or fitting
    fitting = [each for each in fitting if not each[1]] or fitting
    if len(fitting) > 1:
        named = (
            f"{short_id(i)} ({workspace.show(title, 40)})" for i, _, title in fitting[:_NEAREST]
        )
        more = f" and {len(fitting) - _NEAREST} more" if len(fitting) > _NEAREST else ""
        raise NotFoundError(f"{words!r} fits several runs: {', '.join(named)}{more}")
    return runs.get(workspace.db, fitting[0][0]) if fitting else None


def _facts_of(workspace: Workspace, stored: StoredRun) -> Facts:
    return Monitor(stored.run, workspace.evidence(), stored.checkpoint).tracker.facts


def _hint(name: str, ids: list[str]) -> str:
    """The ids that it may be a mistyping of, else where to look."""
    from difflib import get_close_matches

    name = name[:100].lower()
    # In reverse, so that a session wins over its subagents, whose ids start with its own.
    by_start = {each[: len(name)].lower(): each for each in sorted(ids, reverse=True)}
    if close := get_close_matches(name, by_start, _NEAREST):
        return f"the nearest are {', '.join(by_start[each] for each in close)}"
    return "no id or title fits. `ctxwatch runs` lists them all" if ids else "there are none yet"


def stored_history(workspace: Workspace, run_id: str, until: str | None = None) -> History:
    """The whole run, or the part of it up to the request with the id `until`."""
    db = workspace.db
    with db.reading():
        stored = runs.get(db, run_id)
        if stored is None:
            raise NotFoundError(f"no run {run_id!r}")
        replay = Replay(stored.run, workspace.evidence_for(stored))
        for event in with_text(db, stored, replay, history.events_of(db, stored)):
            replay.feed(event)
            if type(event) is Request and event.id == until:
                break
        replay.finish()
        problems = sources.problems_of(db, stored.source) if stored.source else []
    return History(replay, stored.project, stored.source, problems, stored)


def with_text(
    db: Database, stored: StoredRun, replay: Replay, events: Iterable[Event]
) -> Iterator[Event]:
    """Add the text that the replay needs. It is lazy, since that depends on earlier events."""
    for event in events:
        if type(event) is Item and replay.wants_text(event):
            yield event._replace(text=texts.text_of(db, stored, event.handle, _TEXT_PARTS))
        else:
            yield event


def history_in_file(workspace: Workspace, path: str) -> History:
    path = key_for(os.path.abspath(os.path.expanduser(path)))
    begin = partial(Replay, evidence=workspace.evidence())
    replays, problems = replay_source(path, begin)
    run = replays[0].monitor.run
    family = {replay.monitor.run.id for replay in replays}
    agent = agent_named(run.client)
    for other in sorted(set(agent.subagent_files(path, run) if agent else ()) - {path}):
        opened = first_run_in(other)
        if opened and opened.parent_id in family and opened.id not in family:
            family.add(opened.id)
            replays += replay_source(other, begin)[0]
    for replay in replays:
        replay.finish()
    return History(replays[0], project_of_run(run), path, problems, subagents=tuple(replays[1:]))

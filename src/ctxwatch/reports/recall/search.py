"""Finding what was said or printed earlier, and bringing one item back in full."""

import re

from ctxwatch.clients.self_reported import MEMORY
from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.core.events import Json
from ctxwatch.core.filter import Filter
from ctxwatch.core.wording import iso_time, one_line, without_colours
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.lookup import find_run
from ctxwatch.reports.recall.later_prompts import LaterPrompts
from ctxwatch.reports.recall.ranking import Hit, best_hits
from ctxwatch.search.messages import Message
from ctxwatch.search.passages import excerpt
from ctxwatch.search.reversals import STATEMENTS
from ctxwatch.search.terms import terms_of
from ctxwatch.store import runs, texts

EXCERPT_CHARS = 300
_HANDLE = re.compile(r"[0-9a-f]{4,12}")


def search(
    workspace: Workspace,
    query: str,
    *,
    run: str | None = None,
    project: str | None = None,
    all_users: bool = False,
    limit: int = 20,
) -> list[Json]:
    """`{handle, run_id, kind, at, score, text}`, best first, of the text that is indexed.

    `run` is an id or the start of one, and `project` a folder or its name; with neither, all is
    searched that is the user's own.
    """
    db = workspace.db
    key = find_run(workspace, run).key if run else None
    where = Filter(project, user=None if all_users else workspace.own_user)
    hits = best_hits(db, query, texts.last_keys(db, key, where), limit)
    return _described(workspace, hits, query)


def pruning_note(workspace: Workspace) -> str:
    """To follow the news that nothing was found."""
    before = runs.text_pruned_before(workspace.db)
    return f" Text from before {iso_time(before)[:10]} was pruned." if before else ""


def describe_hits(workspace: Workspace, hits: list[Hit], query: str) -> list[Json]:
    """For an agent, which would act on an old decision: a hit quotes what may have changed it."""
    notes, by_run = {}, dict[int, LaterPrompts]()
    for hit in hits:
        text = hit.text
        if text.kind in STATEMENTS and (stored := runs.by_key(workspace.db, text.run)):
            if text.run not in by_run:
                by_run[text.run] = LaterPrompts(workspace.db, stored, workspace.redact)
            notes[text.handle] = by_run[text.run].note(Message(text.handle, text.kind, text.body))
    described = _described(workspace, hits, query)
    for each in described:
        if note := notes.get(each["handle"]):
            each["text"] += f" [{note}]"
    return described


def _described(workspace: Workspace, hits: list[Hit], query: str) -> list[Json]:
    terms, names = terms_of(query), runs.names(workspace.db) if hits else {}
    described = []
    for hit in hits:
        text, score, _ = hit
        if text.run not in names:  # forgotten just now
            continue
        run_id, _ = names[text.run]
        body = without_colours(workspace.redact(text_of_hit(workspace, hit)))
        described.append(
            {
                "handle": text.handle,
                "run_id": run_id,
                "kind": text.kind,
                "at": iso_time(text.at),
                "score": score,
                "text": one_line(excerpt(body, query, terms, EXCERPT_CHARS)),
            }
        )
    return described


def text_of_hit(workspace: Workspace, hit: Hit) -> str:
    """The whole item, not only the part that matched: a secret may lie across two parts."""
    is_whole = not hit.text.part and len(hit.text.body) < texts.PART_CHARS
    return hit.text.body if is_whole else _whole_text(workspace, hit.text)


def expand(workspace: Workspace, handle: str, *, for_agent: bool = False) -> Json:
    """`{handle, run_id, kind, at, text}`, by a handle or the start of one.

    An agent gets what it stored itself back as it was. All else is redacted.
    """
    start = handle.strip().lower()
    found = texts.with_handle(workspace.db, start, 2) if _HANDLE.fullmatch(start) else []
    stored = runs.by_key(workspace.db, found[0].run) if found else None
    if stored is None:
        raise NotFoundError(
            f"no item with the handle {one_line(handle[:40])!r}: handles come from a search,"
            " and text that was pruned is gone"
        )
    if found[0].handle != found[-1].handle:
        raise CtxwatchError(f"{start!r} is the start of several handles: give more of it")
    text = _whole_text(workspace, found[0])
    if not (for_agent and stored.run.client == MEMORY):
        text = workspace.redact(text)
    return {
        "handle": found[0].handle,
        "run_id": stored.run.id,
        "kind": found[0].kind,
        "at": iso_time(found[0].at),
        "text": text,
    }


def _whole_text(workspace: Workspace, text: texts.Text) -> str:
    stored = runs.by_key(workspace.db, text.run)
    return (stored and texts.text_of(workspace.db, stored, text.handle)) or ""

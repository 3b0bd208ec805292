"""Finding what was said or printed earlier, and bringing one item back in full."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ctxwatch.clients import client_named
from ctxwatch.clients.calls import as_fields
from ctxwatch.clients.todos import arguments_of
from ctxwatch.core import events as ev
from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.core.events import Json
from ctxwatch.core.filter import Filter
from ctxwatch.core.wording import Redact, iso_time, one_line, snippet, without_colours
from ctxwatch.formats.reader import label_of
from ctxwatch.formats.values import compact_json
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.conversation import SPEAKERS
from ctxwatch.reports.lookup import find_run
from ctxwatch.reports.recall.paging import Page, page_of_hits
from ctxwatch.reports.recall.ranking import Hit
from ctxwatch.search.marks import pattern_for, pieces_of
from ctxwatch.search.messages import ChatMessage
from ctxwatch.search.passages import excerpt
from ctxwatch.search.reversals import STATEMENTS, Reversals
from ctxwatch.search.terms import terms_of
from ctxwatch.store import runs, texts
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

EXCERPT_CHARS = 300
_HANDLE = re.compile(r"[0-9a-f]{4,12}")
_CACHED_RUNS = 32
_QUOTED_PROMPTS = 2
_QUOTED_CHARS = 160


class Found(NamedTuple):
    hits: list[Json]  # `{handle, run_id, kind, at, score, text}`
    page: Page

    def caveat(self, query: str) -> str | None:
        if not (self.page.total and self.page.lacks_exact):
            return None
        words = snippet(query.strip(), str, _QUOTED_CHARS)
        return f"Nothing holds the exact words “{words}”. These hold some of them, or like ones."


def search(
    workspace: Workspace,
    query: str,
    *,
    run: str | None = None,
    project: str | None = None,
    all_users: bool = False,
    limit: int = 20,
    offset: int = 0,
) -> Found:
    """One page of the hits, best first, of the text that is indexed.

    `run` is an id or the start of one, and `project` a folder or its name; with neither, all is
    searched that is the user's own.
    """
    db = workspace.db
    key = find_run(workspace, run).key if run else None
    where = Filter(project, user=None if all_users else workspace.own_user)
    page = page_of_hits(db, query, texts.last_keys(db, key, where), offset, limit)
    return Found(_described(workspace, page.hits, query), page)


def for_reading(workspace: Workspace, found: Found, query: str) -> Json:
    """A page for the dashboard: each hit says where it came from, and has its matches marked."""
    by_handle, hits = {hit.text.handle: hit for hit in found.page.hits}, []
    for described in found.hits:
        hit, shown = by_handle[described["handle"]], described["text"]
        if hit.text.kind == ev.TOOL_INPUTS:
            arguments = as_fields(workspace.redact(text_of_hit(workspace, hit)))
            shown = one_line(excerpt(arguments, query, terms_of(query), EXCERPT_CHARS))
        pieces = pieces_of(shown, pattern_for(shown, query))
        hits.append({**described, "source": _source_of(workspace, hit.text), "pieces": pieces})
    if found.page.total:
        note = found.caveat(query)
    elif runs.count(workspace.db, Filter()):
        note = f"Nothing holds this. Try fewer or other words.{pruning_note(workspace)}"
    else:
        note = "There is nothing to search yet. Runs appear here once an agent has worked."
    return {"hits": hits, "total": found.page.total, "note": note}


def _source_of(workspace: Workspace, text: texts.Text) -> str:
    """Who said it, or the call that printed it."""
    is_result = text.kind == ev.TOOL_RESULTS and text.call_id
    call = texts.call_of(workspace.db, text) if is_result else text
    if call is None or call.kind != ev.TOOL_INPUTS:
        return SPEAKERS.get(text.kind, "Other")
    label = label_of(arguments_of(ev.Item("", "", 0, call.kind, 0, call.body)))
    return workspace.show(
        f"{'Result' if is_result else 'Call'} of {call.tool}: {label}".strip(": ")
    )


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
            notes[text.handle] = by_run[text.run].note(
                ChatMessage(text.handle, text.kind, text.body)
            )
    described = _described(workspace, hits, query)
    for each in described:
        if note := notes.get(each["handle"]):
            each["text"] += f" [{note}]"
    return described


def _described(workspace: Workspace, hits: list[Hit], query: str) -> list[Json]:
    terms, names = terms_of(query), runs.names(workspace.db) if hits else {}
    described = []
    for hit in hits:
        text, score = hit.text, hit.score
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
    if not (for_agent and client_named(stored.run.client).is_self_filled):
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


class LaterPrompts:
    """What the user said after a message of a stored run, which may take that message back.

    For one answer of a tool, in which no prompt is quoted twice.
    """

    def __init__(self, db: Database, stored: StoredRun, redact: Redact) -> None:
        self.reversals = db.companion(_Cache).reversals(stored)
        self._redact = redact
        self.shown: set[str] = set()

        def read(handle: str) -> ChatMessage | None:
            item = texts.stored_item(db, stored, handle)
            return ChatMessage(handle, item.kind, item.text or "") if item else None

        self.read: Callable[[str], ChatMessage | None] = cache(read)

    def note(self, message: ChatMessage) -> str:
        """Quotes those of the likeliest later prompts that the answer lacks, in order."""
        later = [prompt for prompt in self.reversals.after(message) if not prompt.is_routine]
        chain = self.reversals.with_likely([message], self.read)[1:]
        ids = [each.id for each in chain if each.kind == ev.USER]
        ids = ids or [prompt.id for prompt in later[:_QUOTED_PROMPTS]]
        ids.sort(key=self.reversals.place_of)
        # Of a long chain of changes, the first overrides the message, and the last is current.
        ends = dict.fromkeys(ids[:1] + ids[-_QUOTED_PROMPTS:])
        prompts = [found for each in ends if each not in self.shown and (found := self.read(each))]
        self.shown.update(ends)
        quotes = (
            f"{each.id} {compact_json(snippet(each.text, self._redact, _QUOTED_CHARS))}"
            for each in prompts
        )
        return f"Later the user said: {', then '.join(quotes)}" if prompts else ""


class _Cache:
    """Each run is read once, and from then on only what it has added."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._runs: dict[tuple[int, int, bool], tuple[int, Reversals]] = {}

    def close(self) -> None:
        self._runs.clear()

    def reversals(self, stored: StoredRun) -> Reversals:
        name = (stored.key, stored.text_pruned_before, stored.is_withheld)
        cursor, reversals = self._runs.pop(name, (0, Reversals()))
        is_self_filled = client_named(stored.run.client).is_self_filled
        last_key = cursor
        for text in texts.after(self._db, stored.key, cursor):
            last_key = text.key
            if text.part:
                continue
            if cursor and text.handle in reversals:  # the transcript was rewritten
                return self.reversals(stored)
            is_oldest = is_self_filled and text.kind == ev.SUMMARY
            reversals.add(ChatMessage(text.handle, text.kind, text.body), is_oldest=is_oldest)
        self._runs[name] = (last_key, reversals)
        if len(self._runs) > _CACHED_RUNS:
            del self._runs[next(iter(self._runs))]
        return reversals

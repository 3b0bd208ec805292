"""One item as a person reads it: a call beside its result, with a query's matches marked."""

import re
from collections.abc import Iterator
from itertools import groupby

from ctxwatch.clients import client_named
from ctxwatch.clients.calls import CODE, DIFF, CallFormat, CallPart
from ctxwatch.core import events as ev
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Json
from ctxwatch.core.wording import one_line, without_colours
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.conversation import SPEAKERS
from ctxwatch.search.marks import pattern_for, pieces_of
from ctxwatch.store import texts
from ctxwatch.store.runs import StoredRun

PAGE_CHARS = 50_000
_PROSE, _NOTE = "prose", "note"
_NO_TEXT = "No text is kept: it was not logged, or was pruned."
_WITHHELD = "Withheld: its owner has not opened this project's text to the team."
_TONES = {"+": "added", "-": "removed", "@": "heading", "*": "heading"}
# The parts of a window that are no item, by kind: a title, and what they are.
_UNITEMISED = {
    ev.STARTUP: (
        "The start-up load that is not itemised",
        "The first request carried these tokens, and the transcript does not say what they are."
        " Mostly they are the client's system prompt, the definitions of its own tools and of MCP"
        " servers, and instruction files. Every request carries them again.\n\n"
        "After a compaction, what the client sends anew without logging it counts here too, such"
        " as files that were read lately.",
    ),
    ev.THINKING: (
        "Thinking that was not logged",
        "The provider counted more output than the transcript shows, and the window grew by as"
        " much. So this is most likely the model's thinking, whose text is not at hand.",
    ),
    ev.UNATTRIBUTED: (
        "Tokens that no item explains",
        "The window holds more than the logged items account for. Clients add reminders that they"
        " do not log, and each item's size is an estimate.",
    ),
}


def reading_of(
    workspace: Workspace,
    stored: StoredRun,
    conversation: Json,
    handle: str,
    query: str = "",
    offset: int | None = None,
) -> Json:
    """`handle` may also be the kind of a part of the window that is no item.

    Each section has one page of its text: from `offset`, or else the page of its first match.
    """
    if handle in _UNITEMISED:
        return _explanation(stored, handle)
    rows = ((turn, row) for turn in conversation["turns"] for row in turn["rows"])
    found = ((turn, row) for turn, row in rows if handle in (row["id"], row["result"]))
    turn, row = next(found, None) or (None, _loose_text(workspace, stored, handle))
    parts = list(_parts(workspace, stored, row))
    pattern = pattern_for("\n".join(part.text for _, part in parts), query)
    is_call = row["kind"] == ev.TOOL_INPUTS
    return {
        "title": row["who"],
        "subject": row["text"] if is_call else "",
        "row": row if turn else None,
        "turn": turn["number"] if turn else None,
        "sections": [_section(owner, part, pattern, offset) for owner, part in parts],
    }


def _loose_text(workspace: Workspace, stored: StoredRun, handle: str) -> Json:
    """Stands in for the row of a text that search can find, and the run's history does not hold."""
    item = texts.stored_item(workspace.db, stored, handle) if handle.isalnum() else None
    if item is None:
        raise NotFoundError(f"the run has no item {one_line(handle[:40])!r}")
    who = SPEAKERS.get(item.kind, "Other")
    return {"id": handle, "result": None, "kind": item.kind, "who": who, "text": "", "action": ""}


def _parts(workspace: Workspace, stored: StoredRun, row: Json) -> Iterator[tuple[str, CallPart]]:
    """Each with the handle of its item."""
    client = client_named(stored.run.client)
    for handle in filter(None, (row["id"], row["result"])):
        item = texts.stored_item(workspace.db, stored, handle)
        kind = row["kind"] if handle == row["id"] else ev.TOOL_RESULTS
        heading = {ev.TOOL_INPUTS: "Input", ev.TOOL_RESULTS: "Result"}.get(kind, "Text")
        text = workspace.redact(item.text or "") if item else ""
        if item is None:
            parts = [CallPart(heading, _NOTE, _WITHHELD if stored.is_withheld else _NO_TEXT)]
        elif kind == ev.TOOL_INPUTS:
            calls = client.calls or CallFormat(client.edit_keys)
            parts = calls.parts_of(item.tool, row["action"], text)
        else:
            is_prose = kind in (ev.USER, ev.ASSISTANT, ev.THINKING, ev.SUMMARY)
            parts = [CallPart(heading, _PROSE if is_prose else CODE, text)]
        for part in parts:
            yield handle, part._replace(text=without_colours(part.text))


def _section(
    handle: str | None, part: CallPart, pattern: re.Pattern[str] | None, offset: int | None
) -> Json:
    if offset is None:
        match = pattern.search(part.text) if pattern else None
        offset = match.start() // PAGE_CHARS * PAGE_CHARS if match else 0
    page = part.text[offset : offset + PAGE_CHARS]
    spans = [("", page)]
    if part.style == DIFF:
        by_tone = groupby(re.findall(r".*\n|.+", page), lambda line: _TONES.get(line[0], ""))
        spans = [(tone, "".join(lines)) for tone, lines in by_tone]
    return {
        "handle": handle,
        "heading": part.heading,
        "style": part.style,
        "spans": [
            {"tone": tone, "pieces": pieces_of(text, None if part.style == _NOTE else pattern)}
            for tone, text in spans
        ],
        "start": offset,
        "end": offset + len(page),
        "total_chars": len(part.text),
    }


def _explanation(stored: StoredRun, kind: str) -> Json:
    title, text = _UNITEMISED[kind]
    parts = [CallPart("What it is", _NOTE, text)]
    if kind == ev.STARTUP:
        remedies = client_named(stored.run.client).remedies
        steps = [
            remedies.see_startup if remedies else "",
            "`ctxwatch tools` shows what each MCP server adds, and `ctxwatch review` what to cut.",
        ]
        parts.append(CallPart("What to do", _NOTE, " ".join(filter(None, steps))))
    sections = [_section(None, part, None, None) for part in parts]
    return {"title": title, "subject": "", "row": None, "turn": None, "sections": sections}

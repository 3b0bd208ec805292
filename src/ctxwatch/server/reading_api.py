"""The dashboard's routes for reading: a run's conversation, one item, and a page of hits."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from ctxwatch.actions.catch_up import index_briefly, run_with_text
from ctxwatch.core.events import Json
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.conversation import handles_holding
from ctxwatch.reports.live.cache import CachedRun
from ctxwatch.reports.reading import reading_of
from ctxwatch.reports.recall.search import for_reading, search
from ctxwatch.reports.runs import describe_stored
from ctxwatch.server import shapes
from ctxwatch.server.api import INTERNAL, Limit, Offset
from ctxwatch.server.shapes import Internal
from ctxwatch.server.workers import Pool

router = APIRouter(prefix="/api/v1", tags=[INTERNAL], responses={"4XX": {"model": shapes.Failure}})

Words = Annotated[str, Query(min_length=1)]


class ConversationRow(Internal):
    """A message, a call with its result, or a compaction, a drop or a cache rebuild."""

    id: str  # an item's handle
    kind: str
    who: str
    text: str
    action: str
    result: str | None  # its handle
    tokens: int
    after_requests: int
    failed: bool
    is_jump: bool
    is_copy: bool
    absence: str | None  # why it is out of the window


class Turn(Internal):
    number: int
    title: str
    at: str
    requests: int
    added_tokens: int
    window_tokens: int | None
    cost_usd: float | None
    unpriced_models: list[str]
    rows: list[ConversationRow]


class Conversation(Internal):
    run: shapes.Run
    turns: list[Turn]


class Span(Internal):
    tone: str
    pieces: list[str]  # every second one matches the query


class Section(Internal):
    handle: str | None
    heading: str
    style: str
    spans: list[Span]
    start: int
    end: int
    total_chars: int


class Reading(Internal):
    title: str
    subject: str
    row: ConversationRow | None
    turn: int | None
    sections: list[Section]


class MarkedHit(shapes.Hit, Internal):
    source: str
    pieces: list[str]


class Hits(Internal):
    hits: list[MarkedHit]
    total: int
    note: str | None


@router.get("/runs/{run:path}/conversation", response_model=Conversation)
async def conversation(pool: Pool, run: str) -> Any:
    """A run's turns in order."""

    def report(workspace: Workspace, kept: CachedRun) -> Json:
        [entry] = describe_stored(workspace, [kept.stored])
        return {"run": entry["run"], **kept.conversation(workspace)}

    return await pool.answer(lambda w: pool.recent.of_history(w, run_with_text(w, run), report))


@router.get("/runs/{run:path}/reading/{handle}", response_model=Reading)
async def reading(
    pool: Pool,
    run: str,
    handle: str,
    q: str = "",
    offset: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
) -> Any:
    """An item in sections, with the matches of `q` marked."""

    def report(workspace: Workspace, kept: CachedRun) -> Json:
        return reading_of(workspace, kept.stored, kept.conversation(workspace), handle, q, offset)

    return await pool.answer(lambda w: pool.recent.of_history(w, run_with_text(w, run), report))


@router.get("/runs/{run:path}/matches", response_model=list[str])
async def matches(pool: Pool, run: str, q: Words) -> Any:
    """The handles of a run's items whose text holds these words."""
    return await pool.answer(lambda w: handles_holding(w, run_with_text(w, run), q))


@router.get("/hits", response_model=Hits)
async def hits(
    pool: Pool,
    q: Words,
    project: str | None = None,
    all_users: bool = False,
    limit: Limit = 20,
    offset: Offset = 0,
) -> Any:
    """As /search, with what the Search page shows besides."""
    within = project or None
    await pool.ask(index_briefly, None, within, all_users)

    def report(workspace: Workspace) -> Json:
        found = search(
            workspace, q, project=within, all_users=all_users, limit=limit, offset=offset
        )
        return for_reading(workspace, found, q)

    return await pool.answer(report)

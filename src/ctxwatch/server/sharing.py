"""The routes through which laptops share their runs. The token says whose they are."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from typing import Annotated, NamedTuple

import msgspec
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, now
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.formats.value_limit import TOO_MANY_VALUES, has_too_many_values
from ctxwatch.ingest.pool import WorkspacePool
from ctxwatch.ingest.share import wire
from ctxwatch.ingest.share.receiving import Arrival, DatabaseTeam, receive
from ctxwatch.ingest.share.team import Project, Receipt
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.server.workers import Pool, ReportPool, as_response
from ctxwatch.store.database import RefusedError, StoreError

_GATHER_S = 0.1
_MOST_PARCELS = 500  # in one transaction, which holds a lock for each


class _Delivery(NamedTuple):
    account: str | None
    question: wire.Question
    answer: asyncio.Future[list[Receipt]]


class Inbox:
    """Stores the deliveries that arrive together in one transaction: a group commit."""

    def __init__(self, settings: SettingsWatch) -> None:
        self._pool = WorkspacePool(settings, 1)
        self._waiting: asyncio.Queue[_Delivery] = asyncio.Queue()

    def close(self) -> None:
        self._pool.close()

    async def deliver(self, account: str | None, question: wire.Question) -> list[Receipt]:
        answer: asyncio.Future[list[Receipt]] = asyncio.get_running_loop().create_future()
        self._waiting.put_nowait(_Delivery(account, question, answer))
        return await answer

    async def run(self) -> None:
        while True:
            group = [await self._waiting.get()]
            await asyncio.sleep(_GATHER_S)
            room = _MOST_PARCELS - len(group[0].question.parcels)
            while room > 0 and not self._waiting.empty():
                group.append(self._waiting.get_nowait())
                room -= len(group[-1].question.parcels)
            await self._store(group)

    async def _store(self, group: list[_Delivery]) -> None:
        try:
            receipts = await asyncio.wrap_future(self._pool.submit(lambda w: _receive(w, group)))
        except Exception as error:  # which the request raises
            is_outage = isinstance(error, StoreError) and not isinstance(error, RefusedError)
            for each in group:
                if len(group) > 1 and not is_outage:  # one bad delivery must not fail the others
                    await self._store([each])
                elif not each.answer.done():
                    each.answer.set_exception(error)
            return
        for each in group:
            count = len(each.question.parcels)
            own, receipts = receipts[:count], receipts[count:]
            if not each.answer.done():  # else its request was cut off
                each.answer.set_result(own)


def _receive(workspace: Workspace, group: list[_Delivery]) -> list[Receipt]:
    _check_team_store(workspace)
    try:
        arrivals = [
            Arrival(account, _project_of(question), wire.parcel_from_json(fields))
            for account, question, _ in group
            for fields in question.parcels
        ]
    except ValueError as error:
        raise RefusedError(f"this run cannot be stored: {error}") from None
    # A copy's alerts skip the recorder's own destinations, which here are the team's.
    settings = workspace.settings._replace(
        webhook_url=None, notify_urls=(), desktop_notifications=False
    )
    return receive(workspace.db, settings, workspace.state, arrivals)


def _check_team_store(workspace: Workspace) -> None:
    if not workspace.db.is_shared:
        raise CtxwatchError("this server has no team's store: start it with CTXWATCH_DATABASE_URL")


def _project_of(question: wire.Question) -> Project:
    if not question.folder:
        raise CtxwatchError("`folder` is missing")
    return Project(question.folder, question.repository or None)


@asynccontextmanager
async def _receiving(app: FastAPI) -> AsyncIterator[None]:
    with closing(Inbox(app.state.pool.follower.settings)) as app.state.inbox:
        task = asyncio.create_task(app.state.inbox.run())
        try:
            yield
        finally:
            task.cancel()


async def _question(request: Request) -> wire.Question:
    try:
        if has_too_many_values(body := await request.body()):
            raise HTTPException(413, f"the body is {TOO_MANY_VALUES}")
        return msgspec.json.decode(body, type=wire.Question)
    except (msgspec.MsgspecError, UnicodeError, RecursionError, ClientDisconnect) as error:
        raise CtxwatchError(f"the body cannot be read: {error}") from None


Asked = Annotated[wire.Question, Depends(_question)]
router = APIRouter(prefix=wire.PREFIX, include_in_schema=False, lifespan=_receiving)


async def _answer(
    pool: ReportPool, claimed: str, job: Callable[[DatabaseTeam], object]
) -> Response:
    def run(workspace: Workspace) -> object:
        _check_team_store(workspace)
        if not (user := pool.viewer.user or claimed):
            raise CtxwatchError("`user` is missing")
        return job(DatabaseTeam(workspace.db, workspace.settings, workspace.state, user))

    return await pool.answer(run)


@router.post("/greet")
async def greet(pool: Pool, asked: Asked) -> Response:
    return await _answer(pool, asked.user, DatabaseTeam.greet)


@router.post("/join")
async def join(pool: Pool, asked: Asked) -> Response:
    return await _answer(pool, asked.user, lambda team: team.join(_project_of(asked), asked.open))


@router.post("/deliver")
async def deliver(request: Request) -> Response:
    inbox: Inbox = request.app.state.inbox
    if len((asked := await _question(request)).parcels) > wire.MAX_PARCELS:
        raise HTTPException(413, f"the limit is {wire.MAX_PARCELS} runs in one request")
    try:
        return as_response(await inbox.deliver(request.state.viewer.user, asked))
    except RefusedError as error:  # no 503, which would have it sent again
        raise HTTPException(422, str(error)) from None


@router.post("/take-back")
async def take_back(pool: Pool, asked: Asked) -> Response:
    return await _answer(
        pool, asked.user, lambda team: team.take_back(asked.run_ids, asked.generations)
    )


@router.post("/take-back-text")
async def take_back_text(pool: Pool, asked: Asked) -> Response:
    def prune(team: DatabaseTeam) -> Json:
        team.take_back_text(_project_of(asked), max(0, min(asked.before, now())))
        return {}

    return await _answer(pool, asked.user, prune)

"""/api/v1: the JSON of the commands, and what the dashboard needs besides."""

import asyncio
from contextlib import suppress
from datetime import date
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response, WebSocket, WebSocketDisconnect
from pydantic import BeforeValidator
from pydantic_core import PydanticCustomError

from ctxwatch.actions import user_pins
from ctxwatch.actions.catch_up import history_named, index_briefly, run_with_text
from ctxwatch.actions.review import catch_up_charges
from ctxwatch.actions.settings_form import check_changeable
from ctxwatch.actions.upkeep import reset
from ctxwatch.alerts.destinations import send_test_alert
from ctxwatch.core.events import Json
from ctxwatch.core.filter import Filter
from ctxwatch.core.settings import change_settings
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.alerts import newest_alerts
from ctxwatch.reports.diff import names_in, sets_diff
from ctxwatch.reports.handoff import handoff_of
from ctxwatch.reports.live.overview import filter_choices
from ctxwatch.reports.lookup import find_run
from ctxwatch.reports.recall.search import search as find
from ctxwatch.reports.review.report import review_of
from ctxwatch.reports.run_order import Column, sorted_runs
from ctxwatch.reports.runs import all_runs, captions_of, count_runs, live_runs
from ctxwatch.reports.settings import name_of, settings_report
from ctxwatch.reports.tools.costs import tool_costs
from ctxwatch.reports.usage import filter_of
from ctxwatch.reports.window import item_text, window_at
from ctxwatch.server import shapes
from ctxwatch.server.broadcast import Broadcast
from ctxwatch.server.workers import Pool, as_response

INTERNAL = "internal"  # the tag of a route that only the dashboard may rely on

router = APIRouter(
    prefix="/api/v1",
    tags=["ctxwatch"],
    responses={"4XX": {"model": shapes.Failure}},
)


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise PydanticCustomError("date", "must be a date, such as 2026-01-31") from None


Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
Day = Annotated[date, BeforeValidator(_day)]  # or a number would pass as one
Names = Annotated[str, Query(min_length=1, description="Ids or their starts, with commas between.")]


async def _filter(
    project: str | None = None,
    client: str | None = None,
    since: Day | None = None,
    until: Day | None = None,
    user: str | None = None,
    host: str | None = None,
    words: Annotated[str | None, Query(max_length=1000)] = None,
) -> Filter:
    where = filter_of(project or None, client or None, since, until, user or None, host or None)
    return where._replace(words=words or None)


Where = Annotated[Filter, Depends(_filter)]


def _page(request: Request, rows: list[Json], total: int, offset: int) -> Response:
    headers = {"X-Total-Count": str(total)}
    if offset + len(rows) < total:
        following = request.url.include_query_params(offset=offset + len(rows))
        headers["Link"] = f'<{following}>; rel="next"'
    return as_response(rows, headers=headers)


@router.get("/status", response_model=list[shapes.Entry])
async def status(pool: Pool, request: Request, limit: Limit = 200, offset: Offset = 0) -> Any:
    """Live runs, the most urgent first, as `ctxwatch status --json`."""
    entries = await pool.ask(live_runs, pool.follower.status.previews)
    return _page(request, entries[offset : offset + limit], len(entries), offset)


@router.get("/runs", response_model=list[shapes.Entry])
async def runs(
    pool: Pool,
    request: Request,
    where: Where,
    limit: Limit = 50,
    offset: Offset = 0,
    *,
    sort: Annotated[Column, Query(include_in_schema=False)] = "active",  # for History alone
    ascending: Annotated[bool, Query(include_in_schema=False)] = False,
) -> Any:
    """All runs, the latest active first, as `ctxwatch runs --json`."""

    def listed(workspace: Workspace) -> list[Json]:
        if sort == "active" and not ascending:  # the store's own order, which reads one page
            return all_runs(workspace, where, limit, offset)
        return sorted_runs(workspace, where, sort, ascending, limit, offset)

    rows, total = await pool.ask(lambda w: (listed(w), count_runs(w, where)))
    return _page(request, rows, total, offset)


@router.get("/runs/{run:path}/window", response_model=shapes.Contents)
async def window(pool: Pool, run: str, request: str | None = None) -> Any:
    """Every item in the window: now, or at the request with this id."""
    if request:
        return await pool.answer(lambda w: window_at(w, run_with_text(w, run), request))
    return await pool.answer(
        lambda w: pool.recent.of_history(w, run_with_text(w, run), lambda _, kept: kept.window())
    )


@router.get("/runs/{run:path}/items/{handle}", response_model=shapes.ItemText)
async def item(
    pool: Pool,
    run: str,
    handle: str,
    limit: Annotated[int, Query(ge=1, le=1_000_000)] = 50_000,
    offset: Offset = 0,
) -> Any:
    """An item's text, paged by characters. It is null where the store has none."""
    return await pool.answer(lambda w: item_text(w, run_with_text(w, run), handle, offset, limit))


@router.get("/runs/{run:path}/handoff", response_model=shapes.Handoff)
async def handoff(pool: Pool, run: str) -> Any:
    """The note that the agent would get if it compacted now, as `ctxwatch handoff --json`."""
    return await pool.answer(lambda w: handoff_of(w, run_with_text(w, run)))


def _pin_target(workspace: Workspace, name: str) -> user_pins.Target:
    return user_pins.target_of(workspace, find_run(workspace, name))


@router.get("/runs/{run:path}/pins", response_model=shapes.PinBoard, tags=[INTERNAL])
async def pins(pool: Pool, run: str) -> Any:
    """The user's pins that a run gets, and whatever keeps them from it."""
    return await pool.answer(lambda w: user_pins.pin_board(w, _pin_target(w, run)))


@router.post("/runs/{run:path}/pins", response_model=shapes.Pin, tags=[INTERNAL])
async def add_pin(pool: Pool, run: str, pin: shapes.NewPin) -> Any:
    """Pin a note of the user's, for this run or for its project."""
    return await pool.answer(
        lambda w: user_pins.pin_for_run(w, _pin_target(w, run), pin.scope, pin.text)
    )


@router.delete("/pins/{pin}", response_model=shapes.Pin, tags=[INTERNAL])
async def remove_pin(pool: Pool, pin: str) -> Any:
    """Remove one of the user's pins."""
    return await pool.answer(user_pins.remove_pin, pin)


@router.get("/runs/{run:path}", response_model=shapes.Detail)
async def show(pool: Pool, run: str) -> Any:
    """Everything about one run, as `ctxwatch show --json`."""
    return await pool.answer(
        lambda w: pool.recent.of_history(w, run_with_text(w, run), lambda w, kept: kept.detail(w))
    )


@router.get("/captions", response_model=list[shapes.Caption])
async def captions(
    pool: Pool, run: Annotated[list[str], Query(default_factory=list, max_length=200)]
) -> Any:
    """The names and first prompt of each of these runs."""
    return await pool.answer(captions_of, run)


@router.get("/alerts", response_model=list[shapes.Alert])
async def alerts(
    pool: Pool, request: Request, run: str | None = None, limit: Limit = 50, offset: Offset = 0
) -> Any:
    """Alerts of all runs or of one, the latest first."""
    return _page(request, *await pool.ask(newest_alerts, limit, offset, run or None), offset)


@router.get("/usage", response_model=shapes.Usage)
async def usage(
    pool: Pool,
    where: Where,
    by: Literal["day", "model", "project", "client", "run", "user"] = "day",
) -> Any:
    """Tokens and cost, as `ctxwatch usage --json`."""
    return await pool.answer(pool.recent.usage, by, where)


@router.get("/review", response_model=shapes.Review)
async def review(pool: Pool, where: Where) -> Any:
    """The few changes that would save the most, as `ctxwatch review --json`."""
    await pool.ask(catch_up_charges, where)
    return await pool.answer(review_of, where)


@router.get("/tools", response_model=shapes.ToolCosts)
async def tools(pool: Pool, project: str | None = None) -> Any:
    """Cost and use of MCP servers, as `ctxwatch tools --json`."""
    return await pool.answer(tool_costs, project or None)


@router.post("/runs/{run:path}/reset", response_model=shapes.Entry)
async def reset_run(pool: Pool, run: str) -> Any:
    """End a proxy's run. The next call through its proxies begins another."""
    return await pool.answer(reset, run)


@router.get("/diff", response_model=shapes.Diff)
async def diff(pool: Pool, a: Names, b: Names) -> Any:
    """Two runs compared, or two sets of runs, as `ctxwatch diff --json`."""

    def compared(workspace: Workspace) -> Json:
        sides = (map(partial(history_named, workspace), names_in(workspace, s)) for s in (a, b))
        return sets_diff(workspace, *sides)

    return await pool.answer(compared)


@router.get("/search", response_model=list[shapes.Hit])
async def search(
    pool: Pool,
    request: Request,
    q: Annotated[str, Query(min_length=1)],
    run: str | None = None,
    project: str | None = None,
    all_users: bool = False,
    limit: Limit = 20,
    offset: Offset = 0,
) -> Any:
    """The best hits first, as `ctxwatch search --all-projects --json`."""
    place = {"run": run or None, "project": project or None}
    await pool.ask(lambda w: index_briefly(w, **place, all_users=all_users))
    hits, page = await pool.ask(
        lambda w: find(w, q, **place, all_users=all_users, limit=limit, offset=offset)
    )
    response = _page(request, hits, page.total, offset)
    response.headers["X-Exact-Match"] = "false" if page.lacks_exact else "true"
    return response


@router.get("/filters", response_model=shapes.Choices)
async def filters(pool: Pool) -> Any:
    """The projects, clients, users and hosts that have runs."""
    return await pool.answer(filter_choices)


@router.get("/settings", response_model=shapes.Settings)
async def settings() -> Any:
    """As `ctxwatch config --json`: secrets are masked."""
    return as_response(settings_report())


@router.patch("/settings", response_model=shapes.Settings)
async def change(pool: Pool, changes: dict[str, Any]) -> Any:
    """Save thresholds and alert destinations in config.toml. Null puts back the default."""
    pool.viewer.check_admin("change this server's settings")
    check_changeable(changes)
    change_settings(changes)
    return as_response(settings_report())


@router.post("/settings/test-alert", response_model=list[shapes.Delivery])
async def test_alert(pool: Pool) -> Any:
    """Send a made-up alert to every destination."""
    pool.viewer.check_admin("send a test alert")
    settings = pool.follower.settings.current()
    outcomes = await asyncio.to_thread(send_test_alert, settings)
    return as_response(
        [{"channel": to.channel, "name": name_of(to, settings), "error": e} for to, e in outcomes]
    )


@router.get("/overview", response_model=shapes.Overview)
async def overview(request: Request) -> Any:
    """What the Now page shows. The WebSocket /api/v1/live sends it anew at each change."""
    broadcast: Broadcast = request.app.state.broadcast
    return Response(
        (await broadcast.current(request.state.viewer)).text, media_type="application/json"
    )


@router.websocket("/live")
async def live(socket: WebSocket) -> None:
    broadcast: Broadcast = socket.app.state.broadcast

    async def answer_heartbeat(text: str) -> None:
        """A page cannot send the protocol's own pings."""
        if text == "ping":
            with suppress(WebSocketDisconnect, RuntimeError):  # it closed meanwhile
                await socket.send_text("pong")

    await broadcast.serve(socket, lambda frame: socket.send_text(frame.text), answer_heartbeat)

"""ContextPulse's routes and socket."""

import math
from typing import Annotated, Any

import socketio
from fastapi import APIRouter, Query, Response

from ctxwatch.compat.contextpulse import shapes as pulse
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, now
from ctxwatch.core.wording import iso_time
from ctxwatch.server.broadcast import Hub
from ctxwatch.server.workers import AtDesk, Desk

MOST_RUNS, MOST_ALERTS = 100, 200
_NAMESPACE = "/events"

router = APIRouter(
    prefix="/api",
    tags=["ContextPulse"],
    responses={"4XX": {"description": "`message`, `error` and `statusCode`"}},
)


def _limit(given: str, default: int, most: int) -> int:
    try:
        number = float(given)
    except ValueError:
        return default
    return default if math.isnan(number) or number < 1 else int(min(number, most))


@router.get("/sessions")
async def sessions(desk: AtDesk) -> Response:
    return await desk.answer(pulse.sessions)


@router.get("/sessions/{session_id:path}")
async def session(desk: AtDesk, session_id: str) -> Response:
    return await desk.answer(pulse.session, session_id)


@router.get("/runs")
async def runs(
    desk: AtDesk, session_id: Annotated[str, Query(alias="sessionId")] = "", limit: str = ""
) -> Response:
    return await desk.answer(pulse.run_list, session_id or None, _limit(limit, 20, MOST_RUNS))


@router.get("/runs/live/active")
async def active_runs(desk: AtDesk) -> Response:
    return await desk.answer(pulse.active_runs)


@router.get("/runs/{run_id:path}/timeline")
async def timeline(desk: AtDesk, run_id: str) -> Response:
    return await desk.answer(pulse.timeline, run_id)


@router.get("/runs/{run_id:path}/tool-calls")
async def tool_calls(desk: AtDesk, run_id: str) -> Response:
    return await desk.answer(pulse.tool_calls, run_id)


@router.get("/runs/{run_id:path}/alerts")
async def run_alerts(desk: AtDesk, run_id: str) -> Response:
    return await desk.answer(pulse.run_alerts, run_id)


@router.get("/runs/{run_id:path}")
async def run(desk: AtDesk, run_id: str) -> Response:
    return await desk.answer(pulse.run, run_id)


@router.get("/alerts")
async def alerts(
    desk: AtDesk, alert_type: Annotated[str, Query(alias="type")] = "", limit: str = ""
) -> Response:
    return await desk.answer(pulse.alert_list, alert_type, _limit(limit, 50, MOST_ALERTS))


@router.get("/diff")
async def diff(
    desk: AtDesk,
    a: Annotated[str, Query(alias="runA")] = "",
    b: Annotated[str, Query(alias="runB")] = "",
) -> Response:
    if not a or not b:
        raise CtxwatchError("Both runA and runB are required")
    if a == b:
        raise CtxwatchError("runA and runB must be different runs")
    return await desk.answer(pulse.diff, a, b)


def hub_with_socket(desk: Desk) -> tuple[Hub, Any]:
    """The hub, and the Socket.IO app through which it tells of events."""
    # An empty list turns off its own check of the Origin: the guard has made that one.
    server = socketio.AsyncServer(
        async_mode="asgi", cors_allowed_origins=[], namespaces=[_NAMESPACE]
    )

    async def emit(name: str, payload: Json) -> None:
        await server.emit(name, payload, namespace=_NAMESPACE)

    hub = Hub(desk, emit)

    async def greet(client: str) -> None:
        await server.emit("connected", {"timestamp": iso_time(now())}, client, namespace=_NAMESPACE)

    async def connect(client: str, *_: object) -> None:
        await hub.join(client, hears_events=True)
        server.start_background_task(greet, client)  # so that it follows the acceptance

    async def disconnect(client: str, *_: object) -> None:
        hub.leave(client)

    server.on("connect", connect, namespace=_NAMESPACE)
    server.on("disconnect", disconnect, namespace=_NAMESPACE)
    return hub, socketio.ASGIApp(server)

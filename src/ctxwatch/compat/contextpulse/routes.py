"""ContextPulse's routes and socket."""

import math
from functools import partial
from http import HTTPStatus
from typing import Annotated, Any

import socketio
from fastapi import APIRouter, FastAPI, Query, Response

from ctxwatch.compat.contextpulse import shapes as pulse
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, now
from ctxwatch.core.wording import iso_time
from ctxwatch.server.broadcast import Broadcast, EventSink, audience_of
from ctxwatch.server.guard import Extension
from ctxwatch.server.workers import Pool

MOST_RUNS, MOST_ALERTS = 100, 200
_PATHS = ("/api/sessions/", "/api/runs/", "/api/alerts/", "/api/diff/", "/socket.io/")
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
async def sessions(pool: Pool) -> Response:
    return await pool.answer(pulse.sessions)


@router.get("/sessions/{session_id:path}")
async def session(pool: Pool, session_id: str) -> Response:
    return await pool.answer(pulse.session, session_id)


@router.get("/runs")
async def runs(
    pool: Pool, session_id: Annotated[str, Query(alias="sessionId")] = "", limit: str = ""
) -> Response:
    return await pool.answer(pulse.run_list, session_id or None, _limit(limit, 20, MOST_RUNS))


@router.get("/runs/live/active")
async def active_runs(pool: Pool) -> Response:
    return await pool.answer(pulse.active_runs)


@router.get("/runs/{run_id:path}/timeline")
async def timeline(pool: Pool, run_id: str) -> Response:
    return await pool.answer(pulse.timeline, run_id)


@router.get("/runs/{run_id:path}/tool-calls")
async def tool_calls(pool: Pool, run_id: str) -> Response:
    return await pool.answer(pulse.tool_calls, run_id)


@router.get("/runs/{run_id:path}/alerts")
async def run_alerts(pool: Pool, run_id: str) -> Response:
    return await pool.answer(pulse.run_alerts, run_id)


@router.get("/runs/{run_id:path}")
async def run(pool: Pool, run_id: str) -> Response:
    return await pool.answer(pulse.run, run_id)


@router.get("/alerts")
async def alerts(
    pool: Pool, alert_type: Annotated[str, Query(alias="type")] = "", limit: str = ""
) -> Response:
    return await pool.answer(pulse.alert_list, alert_type, _limit(limit, 50, MOST_ALERTS))


@router.get("/diff")
async def diff(
    pool: Pool,
    a: Annotated[str, Query(alias="runA")] = "",
    b: Annotated[str, Query(alias="runB")] = "",
) -> Response:
    if not a or not b:
        raise CtxwatchError("Both runA and runB are required")
    if a == b:
        raise CtxwatchError("runA and runB must be different runs")
    return await pool.answer(pulse.diff, a, b)


def pulse_api(origin: str | None) -> Extension:
    """`origin` is that of ContextPulse's dashboard. It is set under --compat, and has no token."""
    return Extension(
        claims=lambda scope: f"{scope['path']}/".startswith(_PATHS),
        add_routes=_add_routes,
        error_body=_error_body,
        cors_origin=origin,
        is_open_locally=origin is not None,
    )


def _error_body(status: int, message: str) -> Json:
    return {"message": message, "error": HTTPStatus(status).phrase, "statusCode": status}


def _add_routes(app: FastAPI) -> None:
    app.include_router(router)
    app.mount("/socket.io", _socket_io(app.state.broadcast))


def _socket_io(broadcast: Broadcast) -> Any:
    # An empty list turns off Socket.IO's Origin check, which the guard has already made.
    server = socketio.AsyncServer(
        async_mode="asgi", cors_allowed_origins=[], namespaces=[_NAMESPACE]
    )
    sink = EventSink(pulse.socket_event, partial(server.emit, namespace=_NAMESPACE))

    async def greet(client: str) -> None:
        await server.emit("connected", {"timestamp": iso_time(now())}, client, namespace=_NAMESPACE)

    async def connect(client: str, environ: Json, *_: object) -> None:
        viewer = environ["asgi.scope"]["state"]["viewer"]
        await server.enter_room(client, audience_of(viewer), _NAMESPACE)
        await broadcast.join(client, viewer, sink)
        server.start_background_task(greet, client)  # so that it follows the acceptance

    async def disconnect(client: str, *_: object) -> None:
        broadcast.leave(client)

    server.on("connect", connect, namespace=_NAMESPACE)
    server.on("disconnect", disconnect, namespace=_NAMESPACE)
    return socketio.ASGIApp(server)

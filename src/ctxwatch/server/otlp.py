"""OTLP over HTTP: /v1/traces and /v1/logs. A batch is in the store before it is answered."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from http import HTTPStatus
from typing import TypeVar

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.gauge_words import GAP_NOTES
from ctxwatch.formats.otlp import wire
from ctxwatch.formats.otlp.span import TooLargeError
from ctxwatch.ingest.follower import Follower
from ctxwatch.ingest.pool import WorkspacePool
from ctxwatch.ingest.telemetry.intake import Intake, sightings_in
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.server.guard import Extension
from ctxwatch.store.database import RefusedError

T = TypeVar("T")
_BODIES_AT_ONCE = 4  # the others wait unread, which bounds the memory
_UPLOAD_S = 60
_ENCODINGS = {wire.JSON: {"schema": {"type": "object"}}, wire.PROTOBUF: {}}
_TAKES_AN_EXPORT = {"requestBody": {"required": True, "content": _ENCODINGS}}


class Receiver:
    """Writes on a thread of its own, so that a busy sender holds up no page."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._pool = WorkspacePool(follower.settings, 1)
        self._turns = asyncio.Semaphore(_BODIES_AT_ONCE)
        self.intake = Intake()

    async def take(self, request: Request, job: Callable[[Workspace, bytes], T]) -> T:
        """Runs `job` with the unpacked body, as the user whose token came with it."""
        encoding = request.headers.get("content-encoding", "identity").strip().lower()
        if encoding not in ("identity", "gzip", ""):
            raise HTTPException(415, "the Content-Encoding must be gzip, or none")
        viewer = request.state.viewer
        async with self._turns:
            body = await _body_of(request)

            def run(workspace: Workspace) -> T:
                return job(workspace, wire.gunzipped(body) if encoding == "gzip" else body)

            try:
                with self._follower.giving_way():
                    return await asyncio.wrap_future(self._pool.submit(run, viewer=viewer))
            except TooLargeError as error:
                raise HTTPException(413, str(error)) from None
            except RefusedError as error:  # no 503, which would have it sent again
                raise CtxwatchError(str(error)) from None

    def close(self) -> None:
        self._pool.close()


@asynccontextmanager
async def _receiving(app: FastAPI) -> AsyncIterator[None]:
    with closing(Receiver(app.state.pool.follower)) as app.state.receiver:
        yield


_REFUSED = {"description": "A `google.rpc.Status`, in the request's encoding."}
router = APIRouter(
    prefix="/v1", tags=["opentelemetry"], lifespan=_receiving, responses={"4XX": _REFUSED}
)


async def _body_of(request: Request) -> bytes:
    length = request.headers.get("content-length", "")
    if length.isdecimal() and int(length) > wire.MAX_BODY_BYTES:
        raise HTTPException(413, wire.TOO_LARGE)
    chunks, size = [], 0
    try:
        async with asyncio.timeout(_UPLOAD_S):
            async for chunk in request.stream():
                if (size := size + len(chunk)) > wire.MAX_BODY_BYTES:
                    raise HTTPException(413, wire.TOO_LARGE)
                chunks.append(chunk)
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"the body did not arrive whole within {_UPLOAD_S} s") from None
    return b"".join(chunks)


def _media_type(request: HTTPConnection) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _refusal(request: HTTPConnection, status: int, message: str) -> Response:
    """OTLP's `Status`, in the request's encoding."""
    media_type = wire.PROTOBUF if _media_type(request) == wire.PROTOBUF else wire.JSON
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        message += ": lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE"
    return Response(wire.failure(media_type, status, message), status, media_type=media_type)


async def _export(request: Request, are_logs: bool) -> Response:
    if (media_type := _media_type(request)) not in (wire.JSON, wire.PROTOBUF):
        raise HTTPException(415, f"the Content-Type must be {wire.PROTOBUF} or {wire.JSON}")
    receiver: Receiver = request.app.state.receiver

    def store(workspace: Workspace, body: bytes) -> bytes:
        sightings = sightings_in(wire.spans_in(body, media_type, are_logs))
        receiver.intake.store(workspace, sightings)
        gaps = {each.observation.gap for each in sightings}
        return wire.success(media_type, " ".join(GAP_NOTES[gap] for gap in sorted(gaps) if gap))

    return Response(await receiver.take(request, store), media_type=media_type)


@router.post("/traces", openapi_extra=_TAKES_AN_EXPORT)
async def traces(request: Request) -> Response:
    """An OTLP export of spans, in protobuf or JSON."""
    return await _export(request, are_logs=False)


@router.post("/logs", openapi_extra=_TAKES_AN_EXPORT)
async def logs(request: Request) -> Response:
    """An OTLP export of log records, in protobuf or JSON."""
    return await _export(request, are_logs=True)


@router.post("/metrics")
async def metrics(request: Request) -> Response:
    """Discards them. Senders have one endpoint for all signals, and would log each refusal."""
    media_type = wire.PROTOBUF if _media_type(request) == wire.PROTOBUF else wire.JSON
    warning = "ctxwatch keeps no metrics: set OTEL_METRICS_EXPORTER=none"
    return Response(wire.success(media_type, warning), media_type=media_type)


OTLP = Extension(
    claims=lambda scope: scope["path"].startswith("/v1/"),
    add_routes=lambda app: app.include_router(router),
    error_response=_refusal,
)

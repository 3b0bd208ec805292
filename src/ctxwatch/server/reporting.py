"""The route by which any program reports a request to a model, and gets its gauge."""

from typing import Any

import msgspec
from fastapi import APIRouter, Request

from ctxwatch.core.events import Json
from ctxwatch.formats.otlp.plain import Report, read_report
from ctxwatch.ingest.telemetry.plain import record_request
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.runs import describe_stored
from ctxwatch.server import shapes
from ctxwatch.server.guard import Extension
from ctxwatch.server.otlp import Receiver
from ctxwatch.server.workers import as_response

_PATH = "/api/v1/requests"
_SCHEMA = msgspec.json.schema(Report)["$defs"]["Report"]

router = APIRouter(tags=["ctxwatch"], responses={"4XX": {"model": shapes.Failure}})


@router.post(
    _PATH,
    response_model=shapes.Entry,
    openapi_extra={
        "requestBody": {"required": True, "content": {"application/json": {"schema": _SCHEMA}}}
    },
)
async def report_request(request: Request) -> Any:
    """Record one request to a model. The answer has its run and that run's gauge."""
    receiver: Receiver = request.app.state.receiver

    def record(workspace: Workspace, body: bytes) -> Json:
        stored = record_request(workspace, receiver.intake, read_report(body))
        return describe_stored(workspace, [stored])[0]

    return as_response(await receiver.take(request, record))


REPORTING = Extension(
    claims=lambda scope: scope["path"] == _PATH,
    add_routes=lambda app: app.include_router(router),
    has_own_body_limit=True,
)

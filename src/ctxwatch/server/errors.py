"""Failures as JSON: ContextPulse's body on its routes, and `{"error": …}` on all others."""

import re
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Json
from ctxwatch.server.workers import as_response
from ctxwatch.store.database import StoreError

_PULSE_ROOTS = ("/api/sessions/", "/api/runs/", "/api/alerts/", "/api/diff/", "/socket.io/")


def is_pulse_path(path: str) -> bool:
    return f"{path}/".startswith(_PULSE_ROOTS)


def refusal(path: str, status: int, message: str) -> Response:
    if not is_pulse_path(path):
        return as_response({"error": message}, status)
    body = {"message": message, "error": HTTPStatus(status).phrase, "statusCode": status}
    return as_response(body, status)


def _methods_at(path: str, described: Json) -> str:
    """The router names only those of the first route that fits, and each route has one."""
    fitting = [each for each in described if re.fullmatch(re.sub(r"\{\w+\}", ".+", each), path)]
    return ", ".join(described[max(fitting, key=len)]).upper() if fitting else "GET"


async def explain(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    if isinstance(error, HTTPException):
        response = refusal(path, error.status_code, error.detail)
        if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
            response.headers["Allow"] = _methods_at(path, request.app.openapi()["paths"])
        return response
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        return refusal(path, 400, f"{fault['loc'][-1]}: {fault['msg']}")
    if isinstance(error, NotFoundError):
        return refusal(path, 404, str(error))
    return refusal(path, 503 if isinstance(error, StoreError) else 400, str(error))

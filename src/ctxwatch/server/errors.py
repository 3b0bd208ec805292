"""Failures as JSON: ContextPulse's body on its routes, and `{"error": …}` on all others."""

from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from ctxwatch.errors import NotFoundError
from ctxwatch.server.desk import as_response
from ctxwatch.store.database import StoreError

_PULSE_ROOTS = ("/api/sessions/", "/api/runs/", "/api/alerts/", "/api/diff/", "/socket.io/")


def is_pulse_path(path: str) -> bool:
    return f"{path}/".startswith(_PULSE_ROOTS)


def refusal(path: str, status: int, message: str) -> Response:
    if not is_pulse_path(path):
        return as_response({"error": message}, status)
    body = {"message": message, "error": HTTPStatus(status).phrase, "statusCode": status}
    return as_response(body, status)


async def explain(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    if isinstance(error, HTTPException):
        return refusal(path, error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        return refusal(path, 400, f"{fault['loc'][-1]}: {fault['msg']}")
    if isinstance(error, NotFoundError):
        return refusal(path, 404, str(error))
    return refusal(path, 503 if isinstance(error, StoreError) else 400, str(error))

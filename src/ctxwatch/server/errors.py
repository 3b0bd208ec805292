"""Failures as JSON, in the error body of the API that the request is for."""

import re
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import Json
from ctxwatch.server.workers import as_response
from ctxwatch.store.database import StoreError


def refusal(request: HTTPConnection, status: int, message: str) -> Response:
    return as_response(request.state.extension.error_body(status, message), status)


def _methods_at(path: str, described: Json) -> str:
    """All methods allowed at a path. The router would list only the first matching route's."""
    fitting = [each for each in described if re.fullmatch(re.sub(r"\{\w+\}", ".+", each), path)]
    return ", ".join(described[max(fitting, key=len)]).upper() if fitting else "GET"


async def explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = refusal(request, error.status_code, error.detail)
        if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
            response.headers["Allow"] = _methods_at(
                request.scope["path"], request.app.openapi()["paths"]
            )
        return response
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        return refusal(request, 400, f"{fault['loc'][-1]}: {fault['msg']}")
    if isinstance(error, NotFoundError):
        return refusal(request, 404, str(error))
    return refusal(request, 503 if isinstance(error, StoreError) else 400, str(error))

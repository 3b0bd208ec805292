"""How another tool's API is added to the server, behind the same guard."""

from collections.abc import Callable
from typing import NamedTuple

from fastapi import FastAPI
from starlette.requests import HTTPConnection
from starlette.types import Scope

from ctxwatch.core.events import Json


def _native_error(status: int, message: str) -> Json:
    return {"error": message}


class Extension(NamedTuple):
    """The fields after `add_routes` apply only to the requests that it claims."""

    claims: Callable[[Scope], bool]
    add_routes: Callable[[FastAPI], None]  # `app.state` has the `pool` and the `broadcast`
    error_body: Callable[[int, str], Json] = _native_error
    cors_origin: str | None = None
    is_open_locally: bool = False  # callers on this machine need no token
    admits: Callable[[HTTPConnection], bool] | None = None  # replaces all of the guard's checks


NATIVE = Extension(claims=lambda scope: True, add_routes=lambda app: None)

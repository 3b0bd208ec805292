"""The checks that every request and socket passes, and how a refusal or a failure is answered."""

import re
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from hmac import compare_digest
from http import HTTPStatus
from ipaddress import ip_address
from typing import NamedTuple, cast

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ctxwatch.core.addresses import is_loopback
from ctxwatch.core.errors import ForbiddenError, NotFoundError
from ctxwatch.core.events import Json
from ctxwatch.core.viewer import UNRESTRICTED
from ctxwatch.ingest.share import wire
from ctxwatch.server import pages
from ctxwatch.server.access import Access
from ctxwatch.server.identities import Identities, RevokedError
from ctxwatch.server.operations import HEALTH
from ctxwatch.server.workers import as_response
from ctxwatch.store.database import StoreError

MAX_REQUEST_BYTES = 1 << 20
CHANGE_HEADER = "X-Requested-With"
_NEEDS_TOKEN = (
    "this needs the token that `ctxwatch token` prints, or your personal one on a team's server:"
    " send it as `Authorization: Bearer TOKEN`, or open /?token=TOKEN in a browser"
)
_CLOSE = {"type": "websocket.close", "code": 1008}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")
_READING = ("GET", "HEAD", "OPTIONS")
_COOKIE_S = 400 * 24 * 3600  # the most that browsers allow
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self';"
        " connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


def _native_error(status: int, message: str) -> Json:
    return {"error": message}


class Extension(NamedTuple):
    """Another tool's API. The fields after `add_routes` apply only to the requests it claims."""

    claims: Callable[[Scope], bool]
    add_routes: Callable[[FastAPI], None]  # `app.state` has the `pool` and the `broadcast`
    error_body: Callable[[int, str], Json] = _native_error
    # In place of `error_body`, for an API whose errors are not always JSON.
    error_response: Callable[[HTTPConnection, int, str], Response] | None = None
    has_own_body_limit: bool = False
    cors_origin: str | None = None
    is_open_locally: bool = False  # callers on this machine need no token
    admits: Callable[[HTTPConnection], bool] | None = (
        None  # replaces the checks of Host, Origin and token
    )


NATIVE = Extension(claims=lambda scope: True, add_routes=lambda app: None)


class Guard:
    """It leaves the `viewer` in the state of each request that it lets through."""

    def __init__(
        self, app: ASGIApp, access: Access, identities: Identities, extensions: Sequence[Extension]
    ) -> None:
        self._identities = identities
        self._app = app
        self._access = access
        self._extensions = extensions
        self._names = {"localhost", access.host.lower()}
        if access.public_host:
            self._names.add(access.public_host.partition(":")[0])
        if not is_loopback(access.host):
            machine = socket.gethostname().lower()
            self._names |= {machine, f"{machine}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request, extra = HTTPConnection(scope), dict(_HEADERS)
        extension = next((each for each in self._extensions if each.claims(scope)), NATIVE)
        request.state.extension, request.state.viewer = extension, UNRESTRICTED
        request.state.still_valid = None

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(extra)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            answer = await self._check(request, extra)
        except StoreError as error:
            answer = refusal(request, 503, str(error))
        receive = receive if extension.has_own_body_limit else _limit_body(scope, receive)
        if answer and scope["type"] == "websocket":
            await send(_CLOSE)  # the client gets a 403
        elif answer or request.state.still_valid is None:
            await (answer or self._app)(scope, receive, send_with_headers)
        else:
            await self._serve_until_revoked(request, receive, send_with_headers)

    async def _check(self, request: HTTPConnection, extra: dict[str, str]) -> Response | None:
        if (admits := request.state.extension.admits) is None:
            return self._check_origin(request, extra) or await self._check_token(request, extra)
        if admits(request) and (
            await self._admit_without_token(request) or await self._admit(request, _bearer(request))
        ):
            return None
        return refusal(request, 403, "not allowed")

    async def _serve_until_revoked(
        self, request: HTTPConnection, receive: Receive, send: Send
    ) -> None:
        """A socket, a stream or a long poll may outlast the token that it was opened with."""
        has_begun = False

        async def noting(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            async with self._identities.as_long_as(request.state.still_valid):
                await self._app(request.scope, receive, noting)
        except RevokedError:
            with suppress(RuntimeError, OSError):  # it has ended already
                if request.scope["type"] == "websocket":
                    await send(_CLOSE)
                elif has_begun:
                    await send({"type": "http.response.body"})
                else:
                    await refusal(request, 401, _NEEDS_TOKEN)(request.scope, receive, send)

    def _check_origin(self, request: HTTPConnection, extra: dict[str, str]) -> Response | None:
        """Refuses an unknown Host, against DNS rebinding, and other sites' pages. Answers CORS."""
        path, headers = request.scope["path"], request.headers
        hosts, origins = headers.getlist("host"), headers.getlist("origin")
        if path == HEALTH:  # a load balancer asks under any name, and learns nothing else
            return None
        if len(hosts) != 1 or not self._is_own(hosts[0].lower()):
            return refusal(
                request, 403, "this Host is not served: use the address that was printed"
            )
        public = self._access.public_host
        if origins in ([], [f"http://{hosts[0]}"]) or (public and origins == [f"https://{public}"]):
            return None
        if origins != [request.state.extension.cors_origin]:
            return refusal(request, 403, "requests from this Origin are not allowed")
        extra["Access-Control-Allow-Origin"], extra["Vary"] = origins[0], "Origin"
        extra["Access-Control-Allow-Credentials"] = "true"
        if request.scope.get("method") != "OPTIONS":
            return None
        extra["Access-Control-Allow-Methods"] = "GET, POST"
        extra["Access-Control-Allow-Headers"] = headers.get("access-control-request-headers", "")
        return Response(status_code=204)

    def _is_own(self, host: str) -> bool:
        if not (parts := _HOST.fullmatch(host)):
            return False
        name = parts[1] or parts[2]
        try:
            return ip_address(name).is_loopback or not is_loopback(self._access.host)
        except ValueError:
            return name in self._names

    async def _check_token(self, request: HTTPConnection, extra: dict[str, str]) -> Response | None:
        path, method = request.scope["path"], request.scope.get("method", "GET")
        if path.startswith(pages.ASSETS) or path == HEALTH:
            return None
        # Cookies are shared between ports, and the demo has a token of its own.
        cookie = f"ctxwatch-{'public' if self._access.public_host else request.scope['server'][1]}"
        request.state.cookie = cookie
        is_page = request.scope["type"] == "http" and method == "GET" and pages.is_page(path)
        if is_page and await self._admit(request, given := request.query_params.get("token", "")):
            # No redirect: after one that began in another site, a Strict cookie is not sent.
            attributes = f"Path=/; Max-Age={_COOKIE_S}; HttpOnly; SameSite=Strict"
            if self._is_public(request):
                attributes += "; Secure"
            extra["Set-Cookie"] = f"{cookie}={given}; {attributes}"
            return None
        has_bearer = await self._admit(request, _bearer(request))
        if not (
            has_bearer
            or await self._admit(request, request.cookies.get(cookie, ""))
            or await self._is_open(request)
        ):
            extra["WWW-Authenticate"] = "Bearer"
            if pages.is_visit(request):
                return pages.shell(401)
            return refusal(request, 401, _NEEDS_TOKEN)
        is_change = method not in _READING and path.startswith("/api/v1/")
        if is_change and not has_bearer and CHANGE_HEADER not in request.headers:
            return refusal(request, 403, f"a change needs the header {CHANGE_HEADER}")
        return None

    def _is_public(self, request: HTTPConnection) -> bool:
        """Whether it came through the TLS proxy, which may have put our own address in its Host."""
        public, headers = self._access.public_host, request.headers
        return public is not None and (
            headers["host"].lower() == public or headers.get("x-forwarded-proto") == "https"
        )

    async def _admit(self, request: HTTPConnection, token: str) -> bool:
        """Whether it is the server's token or an account's. The account becomes the viewer."""
        own = self._access.token
        if not token or (own and compare_digest(token.encode(errors="replace"), own.encode())):
            return bool(token)
        if (viewer := (await self._identities.roster()).viewer_with(token)) is None:
            return False
        request.state.viewer = viewer
        request.state.still_valid = lambda roster: roster.renewed(viewer)
        return True

    async def _admit_without_token(self, request: HTTPConnection) -> bool:
        """Every way in that needs no token closes with a team's first account."""
        if (await self._identities.roster()).has_begun:
            return False
        request.state.still_valid = lambda roster: not roster.has_begun
        return True

    async def _is_open(self, request: HTTPConnection) -> bool:
        is_local = request.client is not None and is_loopback(request.client.host)
        is_local = is_local and not self._access.public_host  # through a proxy, all look local
        is_open = self._access.token is None or (
            is_local and request.state.extension.is_open_locally
        )
        return is_open and await self._admit_without_token(request)


def _bearer(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _limit_body(scope: Scope, receive: Receive) -> Receive:
    """Refuses a large body before it is buffered. MCP and Socket.IO have limits of their own."""
    size = 0
    most = wire.MAX_BODY_BYTES if scope["path"].startswith(f"{wire.PREFIX}/") else MAX_REQUEST_BYTES

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > most:
            raise HTTPException(413, f"the body is larger than the limit of {most >> 20} MB")
        return message

    return counting if scope["type"] == "http" and scope["path"].startswith("/api/") else receive


def refusal(request: HTTPConnection, status: int, message: str) -> Response:
    """As JSON, in the error body of the API that the request is for."""
    if respond := request.state.extension.error_response:
        return cast(Response, respond(request, status, message))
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
    if isinstance(error, ForbiddenError):
        return refusal(request, 403, str(error))
    if isinstance(error, NotFoundError):
        return refusal(request, 404, str(error))
    return refusal(request, 503 if isinstance(error, StoreError) else 400, str(error))

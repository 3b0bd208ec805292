"""Refuses a large body before it is held in memory. Starlette's own limit answers in plain text."""

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 1 << 20


class BodyLimit:
    """For the API. MCP and Socket.IO have limits of their own."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MAX_REQUEST_BYTES:
                limit = f"{MAX_REQUEST_BYTES >> 20} MB"
                raise HTTPException(413, f"the body is larger than the limit of {limit}")
            return message

        is_api = scope["type"] == "http" and scope["path"].startswith("/api/")
        await self._app(scope, counting if is_api else receive, send)

"""The built dashboard: one page for all its addresses, and the files that it loads."""

from pathlib import Path
from zlib import crc32

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from ctxwatch.core.errors import NotFoundError

ASSETS = "/assets/"
_BUILT = Path(__file__).with_name("static")
_PAGES = ("/runs/", "/history/", "/compare/", "/review/", "/tools/", "/search/", "/settings/")
# Named here, as Windows may report a wrong type.
_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
    ".woff2": "font/woff2",
}

router = APIRouter(include_in_schema=False)


def is_page(path: str) -> bool:
    return path == "/" or f"{path}/".startswith(_PAGES)


def is_visit(request: HTTPConnection) -> bool:
    """Whether a person opened this address in a browser, and so should get a page and not JSON."""
    is_get = request.scope["type"] == "http" and request.scope["method"] == "GET"
    wants_html = "text/html" in request.headers.get("accept", "")
    return is_get and wants_html and not request.scope["path"].startswith("/api/")


def shell(status: int = 200) -> Response:
    try:
        return Response((_BUILT / "index.html").read_bytes(), status, media_type="text/html")
    except FileNotFoundError:
        message = "This copy of ctxwatch lacks its built dashboard: install it again."
        return Response(message, 500, media_type="text/plain")


@router.get(ASSETS + "{name}")
async def asset(request: Request, name: str) -> Response:
    for file in _BUILT.glob("*"):
        if file.name == name and file.suffix in _TYPES:
            # A browser that keeps the script also keeps its compiled form.
            headers = {"Cache-Control": "no-cache", "ETag": f'"{crc32(data := file.read_bytes())}"'}
            if request.headers.get("If-None-Match") == headers["ETag"]:
                return Response(None, 304, headers)
            return Response(data, 200, headers, _TYPES[file.suffix])
    raise NotFoundError("no such file")


@router.get("/{path:path}")
async def page(request: Request, path: str) -> Response:
    if is_page(f"/{path}"):
        return shell()
    if f"/{path}" in request.app.openapi()["paths"]:  # a route for other methods
        raise HTTPException(405)
    if is_visit(request):
        return shell(404)
    raise NotFoundError(f"Cannot GET /{path}")

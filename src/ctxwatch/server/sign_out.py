"""Signing out of the dashboard. The guard signs in, by trading a token for a cookie."""

from fastapi import APIRouter, Request, Response

from ctxwatch.server import shapes
from ctxwatch.server.api import INTERNAL
from ctxwatch.server.workers import as_response

router = APIRouter(prefix="/api/v1", tags=[INTERNAL], responses={"4XX": {"model": shapes.Failure}})


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    """Delete the cookie. The token itself stays valid."""
    response = as_response({})
    response.delete_cookie(request.state.cookie, httponly=True, samesite="strict")
    return response

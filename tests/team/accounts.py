"""A team's server with accounts, and laptops that share through it."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

from tests.mcp_server import support as mcp
from tests.support.command import ctxwatch
from tests.support.transcripts import Claude
from tests.team.members import member


def add_user(url, name, *flags):
    """Returns the token."""
    with member("operator", url=url):
        outcome = ctxwatch("user", "add", name, *flags)
    assert outcome.code == 0, outcome.err
    return outcome.out.removesuffix("\n")


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


@contextmanager
def laptop(login, token="", folder="shop"):
    """A machine with a store of its own and no database password, in a project's folder."""
    with member(login, url="none") as own, pytest.MonkeyPatch.context() as patch:
        patch.delenv("CTXWATCH_DATABASE_URL")
        patch.setenv("CTXWATCH_SHARE_TOKEN", token)
        (project := Path(own, folder)).mkdir(parents=True, exist_ok=True)
        patch.chdir(project)
        yield project


def session(name, **options):
    """One that begins now, in the current folder."""
    return Claude(name, **{"cwd": os.getcwd(), "start": time.time(), **options})


def agent_at(server, token, **headers):
    http = httpx2.AsyncClient(
        headers=bearer(token) | headers,
        limits=httpx2.Limits(max_keepalive_connections=0),  # so that none is left to close
        trust_env=False,
        timeout=60,
    )
    return mcp.connect(streamable_http_client(f"{server.origin}/mcp", http_client=http))

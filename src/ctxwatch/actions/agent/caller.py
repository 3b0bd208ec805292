"""Which watched run an MCP call comes from."""

from itertools import chain
from typing import NamedTuple

from ctxwatch.clients import all_agents
from ctxwatch.clients.base import Client
from ctxwatch.clients.proxy import client_greeting_as
from ctxwatch.core.events import Json, now
from ctxwatch.core.projects import place_of_folder, project_of
from ctxwatch.formats.values import name
from ctxwatch.ingest.catch_up import Head, heads, read_transcripts
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.sources.discovery import LIVE_MS
from ctxwatch.sources.opening import ending_of
from ctxwatch.sources.projects import place_of_run
from ctxwatch.store import runs, texts
from ctxwatch.store.runs import StoredRun

_NAMELESS = ("", "mcp")  # the SDK's default


class Caller(NamedTuple):
    """What is known of whoever calls a tool."""

    name: str = ""  # as its MCP client gave it
    meta: Json = {}  # noqa: RUF012 (never changed)
    cwd: str | None = None  # None unless it started this process
    connection: str = ""
    user: str = ""  # as a request to a team's server names it

    @property
    def client(self) -> Client | None:
        """The watched agent that it is, if any."""
        if named := client_greeting_as(self.name):
            return named if named.has_runs else None
        known = [(client, client.mcp) for client in all_agents() if client.mcp]
        marked = (client for client, mcp in known if mcp.mark and mcp.mark in self.meta)
        # Variables are inherited, so they count only where no name says otherwise.
        may_be_child = self.cwd and self.name.lower() in _NAMELESS
        parents = (
            client for client, mcp in known if may_be_child and mcp.has_started_this_process()
        )
        return next(chain(marked, parents), None)

    @property
    def project(self) -> str | None:
        client = self.client
        named = client.mcp.project_folder() if client and client.mcp else None
        return project_of(named or self.cwd) if self.cwd else None


class Identified(NamedTuple):
    id: str
    stored: StoredRun | None  # None until its transcript has been written
    doubt: str | None = None  # why it may be another one


def identify(
    workspace: Workspace, caller: Caller, files: list[Head] | None = None
) -> Identified | None:
    """The caller's run, read up to its end. Never one of another client."""
    client = caller.client
    if client is None or client.mcp is None:
        return None
    own = [
        head
        for head in (heads(workspace) if files is None else files)
        if head.run.client == client.name and not workspace.state.is_forgotten(head.run.session_id)
    ]
    run_id, doubt = client.mcp.session_of(caller.meta, is_parent_process=bool(caller.cwd))
    call_id = name(caller.meta.get(client.mcp.call_key))
    session_id = "" if doubt else run_id
    if call_id and (by_call := _run_of_call(workspace, caller, own, call_id, session_id)):
        return Identified(by_call.run.id, by_call)
    if not run_id:
        project = caller.project
        fitting = [h for h in own if not h.run.parent_id and project in (None, h.project)]
        if not fitting:
            return None
        worktree = place_of_folder(caller.cwd).worktree if caller.cwd else None
        alike = (head for head in fitting if place_of_run(head.run).worktree == worktree)
        run_id = next(alike, fitting[0]).run.id
        doubt = f"the latest active one{' in this project' if project else ''}"
    read_transcripts(workspace, [head for head in own if head.run.id == run_id])
    stored = runs.get(workspace.db, run_id)
    if workspace.state.is_forgotten(run_id) or (stored and stored.run.client != client.name):
        return None
    return Identified(run_id, stored, doubt)


def _run_of_call(
    workspace: Workspace, caller: Caller, files: list[Head], call_id: str, session_id: str
) -> StoredRun | None:
    """The transcript that holds this very call, which also tells a subagent from its parent."""
    project = caller.project
    for head in files:
        if session_id:
            is_near = head.run.session_id == session_id
        else:
            is_near = project in (None, head.project)
        if is_near and head.file.modified_at > now() - LIVE_MS and _ends_with(head, call_id):
            read_transcripts(workspace, [head])
            stored = runs.get(workspace.db, head.run.id)
            if stored and texts.has_recent_call(workspace.db, stored, call_id):
                return stored
    return None


def _ends_with(head: Head, call_id: str) -> bool:
    """A look at the end of a file, which saves reading every transcript of the project."""
    return call_id.encode(errors="replace") in ending_of(head.file.path, 1 << 20)

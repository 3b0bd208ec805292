"""Which watched run an MCP call comes from."""

import os
from contextlib import suppress
from typing import NamedTuple

from ctxwatch.clients.claude_code.folders import config_folders
from ctxwatch.core.events import Json, now
from ctxwatch.core.files import project_of
from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.values import name
from ctxwatch.ingest.catch_up import Head, heads, read_transcripts
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.sources.discovery import LIVE_MS
from ctxwatch.store import runs, texts
from ctxwatch.store.runs import StoredRun

_CLAUDE, _CODEX = "claude-code", "codex"
_CLIENT_NAMES = {"claude-code": _CLAUDE, "codex": _CODEX, "gemini-cli": "gemini"}
_NAMELESS = ("", "mcp")  # the SDK's default
_TOOL_USE = "claudecode/toolUseId"
_LAUNCHERS = 3  # processes that may lie between a client and its server, such as uvx and a shell


class Caller(NamedTuple):
    """What is known of whoever calls a tool."""

    name: str = ""  # as its MCP client gave it
    meta: Json = {}  # noqa: RUF012 (never changed)
    cwd: str | None = None  # None unless it started this process
    connection: str = ""
    user: str = ""  # as a request to a team's server names it

    @property
    def client(self) -> str | None:
        """The watched client that it is, if any."""
        own = self.name.lower()
        if known := next((c for start, c in _CLIENT_NAMES.items() if own.startswith(start)), None):
            return known
        if _TOOL_USE in self.meta:
            return _CLAUDE
        if "threadId" in self.meta:
            return _CODEX
        # Variables are inherited, so they count only where no name says otherwise.
        is_started_by_claude = self.cwd and "CLAUDE_CODE_SESSION_ID" in os.environ
        return _CLAUDE if is_started_by_claude and own in _NAMELESS else None

    @property
    def project(self) -> str | None:
        named = os.environ.get("CLAUDE_PROJECT_DIR") if self.client == _CLAUDE else None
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
    if client is None:
        return None
    own = [
        head
        for head in (heads(workspace) if files is None else files)
        if head.run.client == client and not workspace.state.is_forgotten(head.run.session_id)
    ]
    run_id, doubt = name(caller.meta.get("threadId")) if client == _CODEX else "", None
    if client == _CLAUDE:
        run_id = _session_of_parent() if caller.cwd else ""
        if by_call := _run_of_call(workspace, caller, own, run_id):
            return Identified(by_call.run.id, by_call)
        if not run_id and caller.cwd and (run_id := os.environ.get("CLAUDE_CODE_SESSION_ID", "")):
            doubt = "named when this server started; out of date after /clear or --continue"
    if not run_id:
        project = caller.project
        fitting = [h for h in own if not h.run.parent_id and project in (None, h.project)]
        if not fitting:
            return None
        run_id = fitting[0].run.id
        doubt = f"the latest active one{' in this project' if project else ''}"
    read_transcripts(workspace, [head for head in own if head.run.id == run_id])
    stored = runs.get(workspace.db, run_id)
    if workspace.state.is_forgotten(run_id) or (stored and stored.run.client != client):
        return None
    return Identified(run_id, stored, doubt)


def _run_of_call(
    workspace: Workspace, caller: Caller, files: list[Head], session_id: str
) -> StoredRun | None:
    """The transcript that holds this very call, which also tells a subagent from its parent."""
    if not (call_id := name(caller.meta.get(_TOOL_USE))):
        return None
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
    try:
        with open(head.file.path, "rb") as file:
            file.seek(max(0, head.file.size - (1 << 20)))
            return call_id.encode(errors="replace") in file.read()
    except OSError:
        return False


def _session_of_parent() -> str:
    """Claude Code keeps a file for each of its processes, and updates it on /clear."""
    import psutil

    with suppress(psutil.Error):
        for parent in psutil.Process().parents()[:_LAUNCHERS]:
            for folder in config_folders():
                session = load_json(os.path.join(folder, "sessions", f"{parent.pid}.json"))
                if session_id := name(session.get("sessionId")):
                    return session_id
    return ""

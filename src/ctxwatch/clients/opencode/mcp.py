"""How OpenCode shows itself to an MCP server. A call names no session, but the database does."""

from collections.abc import Iterator
from contextlib import suppress

from ctxwatch.clients.base import McpIdentity
from ctxwatch.clients.opencode import folders
from ctxwatch.core.events import Json, now

_RECENT_MS = 1_800_000


class OpenCodeIdentity(McpIdentity):
    def __init__(self) -> None:
        super().__init__("opencode")

    def session_of(self, meta: Json, *, is_parent_process: bool) -> tuple[str, str | None]:
        calling = list(_sessions_calling_us())
        return (calling[0] if len(calling) == 1 else ""), None


def _sessions_calling_us() -> Iterator[str]:
    from ctxwatch.clients.opencode import database

    query = """SELECT 1 FROM part WHERE message_id IN
        (SELECT id FROM message WHERE session_id = ? ORDER BY time_created DESC, id DESC LIMIT 2)
        AND CASE WHEN json_valid(data) THEN json_extract(data, '$.tool') GLOB 'ctxwatch_*'
            AND json_extract(data, '$.state.status') IN ('pending', 'running') END"""
    since = now() - _RECENT_MS
    for path in folders.databases():
        with suppress(OSError), database.snapshot(path) as db:
            recent = [each.session for each in database.activity(db) if each.at > since]
            yield from [each for each in recent if db.execute(query, [each]).fetchone()]

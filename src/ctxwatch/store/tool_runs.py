"""Which runs have to do with MCP tools."""

from ctxwatch.store.database import Database


def mentioning_mcp(db: Database, since: int) -> set[int]:
    """The keys of recent runs whose events may name an MCP tool. Most runs need not be read."""
    rows = db.rows(
        """SELECT key FROM runs WHERE updated_at >= ? AND EXISTS (
            SELECT 1 FROM events WHERE run = runs.key AND batch LIKE '%"mcp!_%' ESCAPE '!')""",
        [since],
    )
    return {key for (key,) in rows}

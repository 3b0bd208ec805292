"""Hides the rows that hold other users' text from every query made for a team's member.

Each such table is shadowed by a filtered common table expression of the same name, so a new query
needs no check of its own. Only reads of the bare name are filtered: `ctxwatch.texts` is not, nor is
the target of an UPDATE or DELETE. Where text and numbers share a row, the table's own module blanks
the text: `runs`, `history`, `alerts` and `budget_sessions`.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ctxwatch.core.viewer import Viewer

_BY_KEY = "run IN (SELECT key FROM readable_runs)"
# For each table that holds words, the condition under which a row may be read.
SCOPED_TABLES = {
    "texts": _BY_KEY,
    "charges": _BY_KEY,
    "pins": "run_id IN (SELECT id FROM readable_runs)",
}
# The rule of `Viewer.may_read`, in SQL: keep the two alike.
_READABLE_RUNS = """readable_runs AS NOT MATERIALIZED (SELECT key, id FROM runs WHERE user_name = ?
    OR (user_name, project) IN (SELECT * FROM unnest(?::TEXT[], ?::TEXT[])))"""
_TABLE = re.compile(rf"\b(?:{'|'.join(SCOPED_TABLES)})\b")
_OWN_WITH = re.compile(r"\s*WITH( RECURSIVE)?\s")


def scoped(viewer: Viewer, sql: str, values: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """A PostgreSQL query and its values, as this viewer may run it."""
    if viewer.is_admin or (shadowed := _shadowed(sql)) is None:
        return sql, values
    owners, projects = ([each[column] for each in viewer.opened] for column in range(2))
    return shadowed, [viewer.user, owners, projects, *values]


@lru_cache(maxsize=256)
def _shadowed(sql: str) -> str | None:
    shadows = [
        f"{table} AS NOT MATERIALIZED (SELECT * FROM ctxwatch.{table} WHERE {SCOPED_TABLES[table]})"
        for table in sorted(set(_TABLE.findall(sql)))
    ]
    if not shadows:
        return None
    tables = ", ".join([_READABLE_RUNS, *shadows])
    if own := _OWN_WITH.match(sql):
        return f"{own[0]}{tables}, {sql[own.end() :]}"
    return f"WITH {tables} {sql}"

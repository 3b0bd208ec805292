"""Reads ContextPulse's tables, in a transaction that cannot change them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import psycopg

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.store.budget_sessions import BudgetSession
from ctxwatch.store.postgres_link import Connection, Link

_PAGE = 200


class PulseRun(NamedTuple):
    id: str
    session_id: str
    label: str | None
    started_at: int
    ended_at: int | None


class PulseCall(NamedTuple):
    id: str
    tool: str
    arguments: Any
    output: Any
    input_tokens: int
    output_tokens: int
    started_at: int
    completed_at: int


def _ms(column: str) -> str:
    return f"(EXTRACT(EPOCH FROM {column}) * 1000)::bigint"


class PulseTables:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def sessions(self) -> list[BudgetSession]:
        query = f"""SELECT session_id, label, context_limit, {_ms("started_at")}, {_ms("ended_at")}
            FROM cp_sessions"""
        return list(map(BudgetSession._make, self._connection.execute(query)))

    def runs(self) -> list[PulseRun]:
        query = f"""SELECT run_id, session_id, label, {_ms("started_at")}, {_ms("ended_at")}
            FROM cp_runs ORDER BY started_at, run_id"""
        return list(map(PulseRun._make, self._connection.execute(query)))

    def calls(self, run_id: str) -> Iterator[PulseCall]:
        """In the order in which they were reported."""
        end = "COALESCE(completed_at, started_at + COALESCE(duration_ms, 0) * interval '1 ms')"
        with psycopg.RawServerCursor(self._connection, "calls") as cursor:
            cursor.itersize = _PAGE
            cursor.execute(
                f"""SELECT tool_call_id, tool_name, arguments, output, COALESCE(input_tokens, 0),
                    COALESCE(output_tokens, 0), {_ms("started_at")}, {_ms(end)}
                FROM cp_tool_calls WHERE run_id = $1 ORDER BY {end}, tool_call_id""",
                [run_id],
            )
            yield from map(PulseCall._make, cursor)


@contextmanager
def pulse_tables(url: str) -> Iterator[PulseTables]:
    link = Link(url)
    try:
        with link.connect() as connection:
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield PulseTables(connection)
    except psycopg.errors.UndefinedTable:
        raise CtxwatchError(f"{link.name} has none of ContextPulse's tables") from None
    except psycopg.Error as error:
        raise link.failure(error) from None

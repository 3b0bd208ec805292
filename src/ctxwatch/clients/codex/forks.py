"""Telling the history that a fork or subagent copied from what it did itself."""

from typing import Any

from ctxwatch.clients.codex.rollouts import find_rollout
from ctxwatch.core.events import Json
from ctxwatch.formats.jsonl import records_of
from ctxwatch.formats.values import mapping, name

# With no better sign, the copy is what was written this soon after the file's first line.
_COPY_TAKES_MS = 1_000


class CopiedHistory:
    """Follows the start of a rollout until the copy ends. Its state is the reader's."""

    def __init__(self, path: str, state: Json) -> None:
        self._path = path
        self._state = state
        self._parent_totals: set[int] | None = None

    def begin(self, meta: Json, at: int, spawned_by: str | None) -> None:
        forked_from = name(meta.get("forked_from_id"))
        parent = forked_from or spawned_by
        if parent and "forked_from_ordinal_exclusive" not in meta and "history_base" not in meta:
            self._state["copy"] = {
                "parent": parent,
                "at": at,
                "is_unannounced": not forked_from,  # a spawned thread may or may not have a copy
                "born": _time_in(meta.get("id")),
                "ordinal": meta.get("subagent_history_start_ordinal"),
            }

    def covers(self, record: Json, payload: Json, at: int) -> bool:
        copy = self._state.get("copy")
        if copy is not None and self._is_own(copy, record, payload, at):
            del self._state["copy"]
        return "copy" in self._state

    def _is_own(self, copy: Json, record: Json, payload: Json, at: int) -> bool:
        if type(copy["ordinal"]) is int and type(record.get("ordinal")) is int:
            return bool(record["ordinal"] >= copy["ordinal"])
        # Copied lines get new timestamps, but a turn's id holds the time when it began.
        if copy["born"] and (began := _time_in(payload.get("turn_id"))):
            copy["by_turn"] = True
            return bool(began >= copy["born"])
        if "by_turn" in copy:
            return False
        if copy.get("is_unannounced") and at >= copy["at"] - _COPY_TAKES_MS:
            return "turn_id" in payload or not copy["born"] or "role" in payload
        totals = self._totals_of(copy["parent"])
        if not totals:
            return bool(at > copy["at"] + _COPY_TAKES_MS)
        total = _running_total(payload)
        if total is None:
            return bool(copy.get("total") == max(totals))
        copy["total"] = total
        return total not in totals

    def _totals_of(self, thread_id: str) -> set[int]:
        if self._parent_totals is None:
            path = find_rollout(self._path, thread_id)
            payloads = (mapping(r.get("payload")) for r in (records_of(path) if path else ()))
            self._parent_totals = {t for t in map(_running_total, payloads) if t is not None}
        return self._parent_totals


def _running_total(payload: Json) -> int | None:
    usage = mapping(mapping(payload.get("info")).get("total_token_usage"))
    total = usage.get("total_tokens", usage.get("input_tokens"))
    return total if type(total) is int else None


def _time_in(uuid: Any) -> int | None:
    """The time in a version 7 UUID."""
    if type(uuid) is not str or len(uuid) != 36 or uuid[14] != "7":
        return None
    try:
        return int(uuid[:8] + uuid[9:13], 16)
    except ValueError:
        return None

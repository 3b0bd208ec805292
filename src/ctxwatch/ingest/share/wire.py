"""A share's requests as JSON. Events are in the form of an export's lines.

Either side ignores the fields that it does not know, so the two need not be of one release.
"""

from typing import Any

import msgspec

from ctxwatch.analysis.limits import Limits
from ctxwatch.core.events import Event, Facts, Item, Json, Naming, Run, Trigger, Window
from ctxwatch.core.origin import Origin
from ctxwatch.formats.event_lines import EVENTS, as_line, from_line
from ctxwatch.ingest.share.team import Parcel
from ctxwatch.store.budget_sessions import BudgetSession
from ctxwatch.store.copies import Extent

PREFIX = "/api/v1/share"
MAX_BODY_BYTES = 32 << 20
MAX_PARCELS = 200  # in one request
MAX_TEXT_CHARS = 4_000_000  # per item: this fits in a body even if every character is escaped
_KINDS = {**EVENTS, "run": Run, "naming": Naming}


class Question(msgspec.Struct):
    """The body of every request. Each reads the fields that it needs."""

    user: str = ""  # the sender's own claim; ignored with a personal token
    folder: str = ""
    repository: str | None = None
    open: bool | None = None
    parcels: list[Json] = []
    run_ids: list[str] = []
    generations: list[str] = []
    before: int = 0


class _Parcel(msgspec.Struct):
    run_id: str
    base: Extent | None
    generation: str
    events: list[Json]
    texts: list[Json]
    last_text: int
    origin: Origin
    worktree: str | None
    window: Json
    trigger: Json
    session: Json | None


def parcel_as_json(parcel: Parcel) -> Json:
    fields = parcel._asdict()
    window, trigger = fields.pop("limits")
    return fields | {
        "events": list(map(_as_line, parcel.events)),
        "texts": list(map(_as_line, parcel.texts)),
        "window": window._asdict(),
        "trigger": trigger._asdict(),
        "session": parcel.session and parcel.session._asdict(),
    }


def _as_line(event: Event) -> Json:
    return as_line(type(event).__name__.lower(), event)


def parcel_from_json(fields: Json) -> Parcel:
    """ValueError names what is wrong with it."""
    try:
        given = msgspec.convert(fields, _Parcel)
        events = list(map(_event_of, given.events))
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    if any(type(event) is Run for event in events[1:]):
        raise ValueError("a run begins in the middle of its events")
    limits = Limits(from_line(Window, given.window), from_line(Trigger, given.trigger))
    if not limits.window.tokens or not 0 <= given.last_text < 1 << 63:
        raise ValueError("`window` or `last_text` is out of range")
    parcel = Parcel(
        given.run_id,
        given.base,
        given.generation,
        events,
        [from_line(Item, line) for line in given.texts],
        given.last_text,
        given.origin,
        given.worktree,
        limits,
        from_line(BudgetSession, given.session) if given.session else None,
    )
    if (run := parcel.opening) and not (run.id == parcel.run_id and run.id and run.client):
        raise ValueError("a run with another id, or with no id or no client")
    return parcel


def _event_of(line: Json) -> Any:
    """An event of an unknown kind becomes a no-op, so that later events keep their positions."""
    kind = _KINDS.get(str(line.get("type")))
    return from_line(kind, line) if kind else Facts()

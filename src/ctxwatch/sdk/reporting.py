"""`record`: the plain way in, for a program that no watcher or instrumentation covers."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import fields, is_dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.gauge import Gauge
from ctxwatch.core.settings import Settings, load_settings
from ctxwatch.sdk.background import Worker, harmless
from ctxwatch.sdk.recorder import recorder_for
from ctxwatch.store.database import RefusedError, StoreError
from ctxwatch.store.opening import place_of

if TYPE_CHECKING:
    from ctxwatch.formats.otlp.content import Sighting
    from ctxwatch.ingest.telemetry.intake import Intake

_LOCK_WAIT_S = 2.0  # the caller waits too, but gets a gauge only from the store

_worker = Worker("ctxwatch-record")
_intakes: "list[Intake]" = []  # one, made at the first call
_stalled: set[int] = set()  # has this process's id while a request outlasts its caller's wait


def record(
    model: str,
    usage: Any,
    *,
    conversation: str | None = None,
    messages: Sequence[Any] | None = None,
    reply: Any = None,
    system: Any = None,
    tools: Sequence[Any] | None = None,
    label: str | None = None,
    window: int | None = None,
    id: str | None = None,
) -> Gauge | None:
    """Record one request to a model, and return the gauge of its run.

    Wrong arguments raise ValueError. Any other trouble is logged, and gives None. A request that
    the store cannot take now goes to the spool.
    """
    given = dict(locals())
    from ctxwatch.formats.otlp.plain import read_report  # a mere watcher has no use for these

    try:
        body = json.dumps(given, default=_as_json).encode()
        report = read_report(body)
    except (CtxwatchError, TypeError) as error:
        raise ValueError(str(error)) from None
    with harmless():
        settings = load_settings()
        recorder = recorder_for(settings)  # whose sender delivers the alerts
        outcome = _store_in_time(settings, report)
        if not isinstance(outcome, Exception):
            return outcome
        if isinstance(outcome, RefusedError) or not isinstance(outcome, StoreError):
            raise outcome
        copy = read_report(body)  # the worker may still be using the first
        copy.observation = report.observation
        recorder.spool_report(copy, outcome)
    return None


def _store_in_time(settings: Settings, report: "Sighting") -> Gauge | Exception:
    outcomes: list[Gauge | Exception] = []

    def store() -> None:
        try:
            outcomes.append(_store(settings, report))
        except Exception as error:
            outcomes.append(error)

    if os.getpid() not in _stalled:
        _worker.submit(store)
        if not _worker.wait():
            _stalled.add(os.getpid())
            _worker.submit(_stalled.clear)
    return outcomes[0] if outcomes else StoreError("the store does not answer")


def _store(settings: Settings, report: "Sighting") -> Gauge:
    from ctxwatch.ingest.telemetry.intake import Intake
    from ctxwatch.ingest.telemetry.plain import record_request
    from ctxwatch.ingest.telemetry.spooled import OpenWorkspace

    if not _intakes:
        _intakes.append(Intake())
    # Open only for now, so that no fork inherits a connection.
    with closing(place_of(settings).open(_LOCK_WAIT_S)) as db:
        workspace = OpenWorkspace(db, settings)
        stored = record_request(workspace, _intakes[0], report)
        return workspace.monitor_of(stored).gauge(workspace.show)


def _as_json(value: Any) -> Any:
    """SDKs give their usage and messages as pydantic models or dataclasses."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    if is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, Decimal):  # pydantic-ai's usage has its cost as one
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"the request cannot be recorded: a {type(value).__name__} is not JSON")

"""`record`: the plain way in, for a program that no watcher or instrumentation covers."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.gauge import Gauge
from ctxwatch.sdk.background import Worker, at_exit, complain, harmless
from ctxwatch.sdk.recorder import recorder_for

if TYPE_CHECKING:
    from ctxwatch.formats.otlp.content import Sighting
    from ctxwatch.ingest.telemetry.intake import Intake

_worker = Worker("ctxwatch-record")
_intakes: "list[Intake]" = []  # one, made at the first call
at_exit(_worker.wait)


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

    Wrong arguments raise ValueError. Any other trouble is logged, and gives None.
    """
    given = dict(locals())
    from ctxwatch.formats.otlp.plain import read_report  # a mere watcher has no use for these

    try:
        report = read_report(json.dumps(given, default=_as_json).encode())
    except (CtxwatchError, TypeError) as error:
        raise ValueError(str(error)) from None
    gauges: list[Gauge] = []
    with harmless():
        _worker.submit(lambda: gauges.append(_store(report)))
        if not _worker.wait():
            complain(CtxwatchError("the store is busy, so a request is recorded later"))
    return gauges[0] if gauges else None


def _store(report: "Sighting") -> Gauge:
    from ctxwatch.ingest.telemetry.intake import Intake
    from ctxwatch.ingest.telemetry.plain import record_request
    from ctxwatch.ingest.workspace import Workspace

    if not _intakes:
        _intakes.append(Intake())
    with Workspace() as workspace:  # open only for now, so that no fork inherits a connection
        recorder_for(workspace.settings)  # whose sender delivers the alerts
        stored = record_request(workspace, _intakes[0], report)
        return workspace.monitor_of(stored).gauge(workspace.show)


def _as_json(value: Any) -> Any:
    """The providers' SDKs give their usage and messages as pydantic models."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"the request cannot be recorded: a {type(value).__name__} is not JSON")

"""Brings ContextPulse's sessions and runs into the store, as runs of the `cp_*` tools."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from ctxwatch.clients.self_reported import BUDGET
from ctxwatch.compat.contextpulse.budget_runs import call_items
from ctxwatch.core.events import End, Event, Facts, Item, Json, Run
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import budget_sessions, history, runs
from ctxwatch.store.opening import need_team_extra

if TYPE_CHECKING:
    from ctxwatch.store.contextpulse import PulseCall, PulseRun

_BATCH_EVENTS = 400


def import_pulse(workspace: Workspace, url: str) -> Json:
    """Reports as `import_runs` does. A second time, it adds only the calls that are new."""
    need_team_extra()
    from ctxwatch.store.contextpulse import pulse_tables

    db, report = workspace.db, Json(imported=[], unchanged=[], skipped=[])
    with pulse_tables(url) as tables:
        limits = {}
        for session in tables.sessions():
            # That tool takes a limit of zero or less.
            limit = session.limit if session.limit > 0 else workspace.settings.context_limit
            label = session.label and workspace.as_stored(session.label)
            budget_sessions.add(db, session._replace(limit=limit, label=label))
            limits[session.id] = limit
        for run in tables.runs():
            with db.writing(run.id):
                if reason := _obstacle(workspace, run):
                    report["skipped"].append({"id": run.id, "reason": reason})
                    continue
                events = _new_events(workspace, run, limits[run.session_id], tables.calls(run.id))
                outcome = "unchanged"
                while batch := list(islice(events, _BATCH_EVENTS)):
                    workspace.recorder.write(run.id, batch, sends_alerts=False)
                    outcome = "imported"
            report[outcome].append(run.id)
    return report


def _obstacle(workspace: Workspace, run: "PulseRun") -> str | None:
    if workspace.state.is_any_forgotten(run.id, run.session_id):
        return "it was forgotten here"
    stored = runs.get(workspace.db, run.id)
    if stored and (stored.run.client, stored.run.at) != (BUDGET, run.started_at):
        return "a different run has this id here"
    return None


def _new_events(
    workspace: Workspace, run: "PulseRun", limit: int, calls: Iterable["PulseCall"]
) -> Iterator[Event]:
    stored = runs.get(workspace.db, run.id)
    known = list(history.events_of(workspace.db, stored)) if stored else []
    known_calls = {event.call_id for event in known if type(event) is Item}
    if not stored:
        yield Run(run.id, run.session_id, BUDGET, run.started_at, label=run.label)
        yield Facts(window=limit)
    for call in calls:
        if call.id not in known_calls:
            times = (call.started_at, call.completed_at)
            tokens = (call.input_tokens, call.output_tokens)
            yield from call_items(
                run.id, call.id, call.tool, call.arguments, call.output, times, tokens
            )
    if run.ended_at and End(run.ended_at) not in known:
        yield End(run.ended_at)

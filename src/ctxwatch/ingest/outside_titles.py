"""Takes up the titles that clients keep outside their sessions."""

from ctxwatch.clients import all_agents
from ctxwatch.core.events import Naming
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.ingest.recorder import Recorder, RunBatch
from ctxwatch.redact import Redactor
from ctxwatch.store import runs
from ctxwatch.store.database import Database


def outside_titles() -> dict[str, Naming]:
    return {run_id: each for agent in all_agents() for run_id, each in agent.titles().items()}


def adopt_titles(db: Database, settings: Settings, state: State, since: int = 0) -> None:
    """For the runs that have been active since then. It writes only if one has changed."""
    if not (titles := outside_titles()):
        return
    redact = Redactor(settings.redact_patterns)
    wanted = list(titles.keys() & runs.ids_active_since(db, since))
    for run_id, (names, _) in runs.names_by_id(db, wanted).items():
        naming = titles[run_id]
        if naming.title == names.title or names.after(naming).shown(redact).title == names.title:
            continue
        stored = runs.get(db, run_id)
        if stored and stored.source and naming.at >= stored.text_pruned_before:
            batch, sources = RunBatch(run_id, [naming]), {run_id: stored.source}
            Recorder.on(db, settings, state).write_all([batch], sources=sources)

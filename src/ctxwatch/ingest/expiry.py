"""Raises the one alert that no event causes, but the passing of time."""

from ctxwatch.alerts.cache_expiry import expiry_cause
from ctxwatch.alerts.destinations import destinations_of
from ctxwatch.analysis.limits import gather_evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.core.events import LONG_LIFETIME_MS, now
from ctxwatch.core.origin import own_origin
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.sources.discovery import running_sessions
from ctxwatch.store import alerts, outbox, runs
from ctxwatch.store.database import Database


def alert_on_expiring_caches(db: Database, settings: Settings, state: State) -> None:
    """Of the user's own runs, and to the user's own destinations: nobody else can answer."""
    evidence, running = gather_evidence(settings, state), running_sessions()
    for stored in runs.active_since(db, now() - LONG_LIFETIME_MS):
        if stored.origin != own_origin(settings):
            continue
        monitor = Monitor(stored.run, evidence, stored.checkpoint)
        if cause := expiry_cause(monitor, state, running.get(stored.run.id), now()):
            with db.writing(stored.run.id):
                if (key := alerts.add(db, stored.key, *cause)) is not None:
                    outbox.enqueue(db, key, set(destinations_of(settings)))

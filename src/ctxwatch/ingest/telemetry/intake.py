"""Takes a batch of spans into the store."""

from collections.abc import Iterable, Sequence
from functools import cache

from ctxwatch.clients import all_clients
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import now
from ctxwatch.formats.otlp.content import Sighting
from ctxwatch.formats.otlp.dialects import Dialect, read_span
from ctxwatch.formats.otlp.series import plan_of
from ctxwatch.formats.otlp.span import Span
from ctxwatch.ingest.telemetry.changes import GroupChanges, existing
from ctxwatch.ingest.telemetry.groups import (
    MAX_GROUP_SPANS,
    Cluster,
    Group,
    GroupCache,
    clusters_of,
    key_of,
    random_key,
)
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import spans
from ctxwatch.store.database import Database
from ctxwatch.store.runs import RUNLESS_SPANS_MS
from ctxwatch.store.spans import GroupRow


@cache
def _dialects() -> list[Dialect]:
    return [client.telemetry for client in all_clients() if client.telemetry]


def sightings_in(batch: Iterable[Span]) -> list[Sighting]:
    """Each span as its client reads it, or else as the conventions do."""
    found, dialects = [], _dialects()
    for span in batch:
        if not span.end:
            span = span._replace(start=now() * 1000, end=now() * 1000)
        read = next((each.read for each in dialects if each.claims(span)), read_span)
        try:
            found += read(span)
        except RecursionError:
            raise CtxwatchError(f"the span {span.name[:80]!r} is nested too deeply") from None
    return found


class Intake:
    """For one thread at a time. Any number of processes may have one for the same store."""

    def __init__(self) -> None:
        self._cache = GroupCache()

    def store(self, workspace: Workspace, sightings: Sequence[Sighting]) -> dict[str, str]:
        """In one transaction. The spans of each account are kept apart from all others.

        Returns the ids of the runs that were looked at, each by the id of its latest observation.
        """
        db, member = workspace.db, workspace.viewer.user or ""
        by_key = {key_of(member, each.observation.id): each for each in reversed(sightings)}
        with db.writing(f"spans of {member}"):
            known = spans.known(db, list(by_key))
            new = {each: key for key, each in by_key.items() if key not in known}
            changes = self._add(workspace, member, new)
            if subjects := set().union(*(each.subjects for each in changes)):
                with db.writing(*subjects):
                    _write(workspace, changes, subjects)
            full = [each for each in changes if len(each.group.observations) >= MAX_GROUP_SPANS]
            expiry = now() + RUNLESS_SPANS_MS
            spans.save(db, [each.group.row(None if each.has_runs else expiry) for each in changes])
            for each in full:
                spans.close(db, each.group.id)
            spans.expire(db, now())
        self._cache.put(each.group for each in changes if each.has_runs and each not in full)
        return {step: run for each in changes for step, run in each.run_of.items()}

    def store_one(self, workspace: Workspace, sighting: Sighting) -> str | None:
        """Returns the id of its run, also if it is a repeat. None if it has no run."""
        db, own = workspace.db, sighting.observation.id
        if run_id := self.store(workspace, [sighting]).get(own):
            return run_id
        with db.reading():
            row = spans.group_of(db, key_of(workspace.viewer.user or "", own))
            group = Group.load(db, row) if row else Group(0)
        for series in plan_of(group.observations).series:
            if series.name in group.written and any(step.id == own for step in series.steps):
                return group.written[series.name].run.id
        return None

    def _add(
        self, workspace: Workspace, member: str, new: dict[Sighting, int]
    ) -> list[GroupChanges]:
        db, changes = workspace.db, []
        clusters = clusters_of(db, member, list(new))
        rows = spans.groups(db, [group for each in clusters for group in each.groups])
        bodies: list[tuple[int, int, str]] = []
        links: list[tuple[int, int]] = []
        for cluster in clusters:
            group = self._joined(db, cluster, rows)
            for sighting in cluster.sightings:
                if db.is_shared and (agent := sighting.observation.agent):
                    sighting.observation.agent = workspace.as_stored(agent)
                bodies.append((new[sighting], group.id, group.add(sighting)))
            links += ((link, group.id) for link in cluster.offers)
            changes.append(GroupChanges(workspace, member, group, cluster.sightings))
        spans.add(db, bodies, links)
        return changes

    def _joined(self, db: Database, cluster: Cluster, rows: dict[int, GroupRow]) -> Group:
        groups = [self._cache.take(db, rows[each]) for each in cluster.groups if each in rows]
        largest, *others = sorted(groups, key=lambda g: -g.entries) or [Group(random_key())]
        for other in others:
            largest.absorb(other)
            spans.merge(db, other.id, into=largest.id)
        return largest


def _write(workspace: Workspace, changes: list[GroupChanges], subjects: set[str]) -> None:
    stored, from_spans = existing(workspace, subjects)
    for each in changes:
        each.work_out(stored, from_spans)
    workspace.recorder.revise(
        [batch for each in changes for batch in each.batches],
        rewritten=[
            (stored[run], handles) for each in changes for run, handles in each.stale_texts.items()
        ],
        retired=[stored[run] for each in changes for run in each.retired],
    )
    spans.mark_runs(workspace.db, [mark for each in changes for mark in each.marks])

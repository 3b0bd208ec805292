"""Works out what a group's new observations change in its runs."""

from collections.abc import Callable, Sequence
from uuid import UUID, uuid5
from zlib import crc32

from ctxwatch.clients import agent_named, client_named
from ctxwatch.core.events import USER, Event, Item, Run
from ctxwatch.formats.otlp.content import Sighting, has_text
from ctxwatch.formats.otlp.dialects import Dialect
from ctxwatch.formats.otlp.observation import Observation
from ctxwatch.formats.otlp.series import Series, plan_of
from ctxwatch.formats.otlp.window import Window
from ctxwatch.ingest.masking import without_secrets
from ctxwatch.ingest.recorder import RunBatch
from ctxwatch.ingest.telemetry.groups import Group, Progress, Written, as_json
from ctxwatch.ingest.telemetry.items import Items
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import runs, spans
from ctxwatch.store.runs import StoredRun

_NAMESPACE = UUID("0b6c1f0e-6f0b-4c57-9d55-3c1f4e7a9b21")
_PLAIN_DIALECT = Dialect()


class GroupChanges:
    """Of one group, in one transaction. The caller locks `subjects`, and then calls `work_out`."""

    def __init__(
        self, workspace: Workspace, member: str, group: Group, sightings: Sequence[Sighting]
    ) -> None:
        self._workspace, self._member, self.group = workspace, member, group
        self._plan = plan_of(group.observations)
        self._items = Items(workspace.db, group, sightings)
        self._sightings = sightings
        self.batches: list[RunBatch] = []
        self.stale_texts: dict[str, list[str]] = {}  # handles to drop, by rewritten run
        self.retired: list[str] = []  # the runs that were merged into others
        self.marks: list[tuple[int, str, str, str]] = []  # group, conversation, member and run
        self.run_of: dict[str, str] = {}  # by the id of a run's last step
        self.has_runs = False

    @property
    def subjects(self) -> set[str]:
        """The ids of the runs that it may change, or that may show the same conversations."""
        written, found = self.group.written, set()
        for series in self._plan.series:
            known = written.get(series.name)
            found.add(known.run.id if known else self._usual_id(series, series.name))
            if conversation := series.conversation:
                found |= {conversation, self._usual_id(series, conversation)}
        return found | {each.run.id for each in written.values()}

    def work_out(self, stored: dict[str, StoredRun], from_spans: set[int]) -> None:
        """`stored` has the subjects that exist. `from_spans` has the keys of those from spans."""
        group, headers = self.group, dict[Series, Run]()
        before, group.written = group.written, {}
        progress, group.progress = group.progress, {}
        for series in self._plan.series:
            written = before.get(series.name)
            own = stored.get(written.run.id) if written else None
            if not own or own.key not in from_spans:
                written = None
            if series.parent and series.parent not in headers:
                continue
            if self._is_shown(series, stored, from_spans):
                continue
            run_id = written.run.id if written else self._free_id(series, stored, from_spans)
            run = self._header(series, run_id, headers)
            if run_id and (written or not self._is_forgotten(series, run)):
                headers[series] = run
                self._follow(series, run, written, progress.get(series.name))
        kept = {written.run.id for written in group.written.values()}
        earlier = (stored.get(written.run.id) for written in before.values())
        self.retired = [
            each.run.id
            for each in earlier
            if each and each.key in from_spans and each.run.id not in kept
        ]
        self.has_runs = bool(kept)
        self._hold_orphans()

    def _usual_id(self, series: Series, name: str) -> str:
        """A client's own id, unless a member sent it: that must not take another member's."""
        if series.is_id and not self._member:
            return name
        return str(uuid5(_NAMESPACE, ascii((self._member, series.first.client, name))))

    def _free_id(self, series: Series, stored: dict[str, StoredRun], from_spans: set[int]) -> str:
        """The usual id; another if a closed group's run has that; "" if a transcript's run has."""
        usual = self._usual_id(series, series.name)
        if usual not in stored:
            return usual
        other = stored[usual]
        # A run from spans has lost its mark if it was imported, or saved from a damaged store.
        is_unmarked = not other.source and other.run.client == series.first.client
        is_ours = other.key in from_spans or is_unmarked
        return str(uuid5(_NAMESPACE, f"{usual} {self.group.id}")) if is_ours else ""

    def _is_shown(self, series: Series, stored: dict[str, StoredRun], from_spans: set[int]) -> bool:
        """Whether a transcript of the same user shows its session."""
        other = stored.get(series.conversation)
        if not other or other.key in from_spans or not agent_named(other.run.client):
            return False
        return self._member in ("", other.origin.user)

    def _is_forgotten(self, series: Series, run: Run) -> bool:
        ids = {run.id, run.session_id, self._usual_id(series, series.name), series.conversation}
        return self._workspace.state.is_any_forgotten(*filter(None, ids))

    def _header(self, series: Series, run_id: str, headers: dict[Series, Run]) -> Run:
        first, session, parent = series.first, run_id, None
        if series.parent:
            session, parent = headers[series.parent].session_id, headers[series.parent].id
        elif first.run:
            session = self._usual_id(series, series.conversation)
            parent = None if series.name == series.conversation else session
        # Without a label, the first prompt gives the title.
        label = series.agent or (None if series.is_id or first.history else first.service) or None
        cwd = None if self._member else first.cwd  # a member's folder is not this machine's
        return Run(run_id, session, first.client, first.start // 1000, parent, cwd or None, label)

    def _follow(
        self, series: Series, run: Run, written: Written | None, progress: Progress | None
    ) -> None:
        """Add to the run if it only grows, and else write it anew."""
        group, steps = self.group, series.steps
        done = written.steps if written and written.run == run else 0
        self.run_of[steps[-1].id] = run.id
        if (
            not written
            or not progress
            or (progress.window.run, progress.steps) != (run, steps[:done])
        ):
            checksum = _checksum(steps)
            if written != (run, len(steps), checksum):
                progress = Progress(steps, self._start_over(series, run, written))
                group.progress[series.name] = progress
        else:
            checksum = _checksum(steps[done:], written.checksum)
            events = self._events(progress.window, steps[done:], prefers_stored=False)
            self.batches.append(RunBatch(run.id, self._with_text(events)))
            group.progress[series.name] = Progress(steps, progress.window)
        group.written[series.name] = Written(run, len(steps), checksum)
        if not written or len(steps) != done:
            self.marks.append((group.id, series.conversation, self._member, run.id))

    def _start_over(self, series: Series, run: Run, written: Written | None) -> Window:
        """Go through all steps again, and compare their events with those in the store."""
        window = Window(run, client_named(run.client).bytes_per_token)
        events = self._events(window, series.steps, prefers_stored=written is not None)
        old = self._items.events_of(run.id) if written else []
        if written and written.run == run and events[: len(old)] == old:
            self.batches.append(RunBatch(run.id, self._with_text(events[len(old) :])))
            return window
        # Text that stays as it is need not be stored and indexed again.
        same = {_text_key(each) for each in old} & {_text_key(each) for each in events}
        if written:
            stale = (each for each in old if _text_key(each) not in same)
            self.stale_texts[run.id] = [each.handle for each in stale if type(each) is Item]
        self.batches.append(RunBatch(run.id, [run, *self._with_text(events, same)]))
        return window

    def _events(
        self, window: Window, steps: list[Observation], prefers_stored: bool
    ) -> list[Event]:
        find = self._items.finder(_action_of(window.run.client), prefers_stored=prefers_stored)
        return window.events_of(steps, self.group.nodes, find)

    def _with_text(self, events: list[Event], stored: set[object] | None = None) -> list[Event]:
        """A prompt gets its text even if that is `stored`, since it may give the run its title."""
        return [
            self._items.with_text(each)
            if type(each) is Item and (each.kind == USER or _text_key(each) not in (stored or ()))
            else each
            for each in events
        ]

    def _hold_orphans(self) -> None:
        """A tool's text waits for the call that gives it a run."""
        find, held = self._items.finder(_PLAIN_DIALECT.action_of, prefers_stored=False), {}
        fresh = {key for each in self._sightings for key in each.texts} | self.group.held.keys()
        for part in (part for tool in self._plan.orphans for part in tool.parts):
            if has_text(part) and part.text in fresh and (item := find(part)):
                masked = without_secrets(item, self._workspace.as_stored)
                held[part.text] = masked if type(masked) is Item else item
        self.group.held = held


def existing(workspace: Workspace, subjects: set[str]) -> tuple[dict[str, StoredRun], set[int]]:
    """The arguments of `GroupChanges.work_out`."""
    stored = runs.by_id(workspace.db, subjects)
    return stored, spans.marked(workspace.db, [each.key for each in stored.values()])


def _action_of(client: str) -> Callable[[str], str]:
    return (client_named(client).telemetry or _PLAIN_DIALECT).action_of


def _text_key(event: Event) -> object:
    return (event.handle, event.kind, event.at, event.size) if type(event) is Item else None


def _checksum(steps: list[Observation], earlier: int = 0) -> int:
    for step in steps:
        earlier = crc32(as_json(step).encode(), earlier)
    return earlier

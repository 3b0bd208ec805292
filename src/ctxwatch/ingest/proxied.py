"""The run that all proxies of one client process write to, and when the next one begins."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial

from ctxwatch.analysis.scale import Scale
from ctxwatch.clients import client_named
from ctxwatch.clients.proxy import PROXY, Proxy, client_behind, idle_ms, tool_name
from ctxwatch.core import events as ev
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import End, Event, Facts, Item, Json, Removal, Run, handle_of, now
from ctxwatch.core.files import working_folder
from ctxwatch.core.origin import own_origin
from ctxwatch.core.settings import Settings, SettingsWatch
from ctxwatch.core.state import State
from ctxwatch.core.tokens import measure
from ctxwatch.formats.mcp.content import definition_text
from ctxwatch.formats.mcp.traffic import Traffic
from ctxwatch.ingest.recorder import Recorder, RunBatch
from ctxwatch.store import history, runs
from ctxwatch.store.database import Database
from ctxwatch.store.opening import place_of
from ctxwatch.store.runs import StoredRun

# A result that is to be shortened waits for the store, and its client with it.
_WAIT_FOR_LOCK_S = 0.25
_SCALE = Scale(Proxy.bytes_per_token, Proxy.tokens_per_item)


def definitions_in(events: Iterable[Event]) -> dict[str, Item]:
    """The tool definitions that a run holds after these events, by tool."""
    defined: dict[str, Item] = {}
    for event in events:
        if type(event) is Item and event.kind == ev.TOOL_DEFINITIONS:
            defined[event.tool] = event
        elif type(event) is Removal and event.records:
            defined = {tool: d for tool, d in defined.items() if d.record not in event.records}
    return defined


class SharedRun:
    """One proxy's writer to that run. The proxies coordinate only by the store's write lock."""

    def __init__(self, session_id: str) -> None:
        self.id: str | None = None
        self.definitions: dict[str, Json] = {}  # as last saved
        self._session_id = session_id
        self._client = ""
        self._db: Database | None = None
        self._watch: SettingsWatch | None = None
        self.recorder = Recorder(lambda: nullcontext(self._store()), self._settings, State())

    def close(self) -> None:
        if self._db:
            self._db.close()

    def add(self, items: Sequence[Item]) -> None:
        """Buffered under the session's id, since the run is chosen only when they are stored."""
        self.recorder.add(self._session_id, items, os.urandom(8).hex())

    def flush(self, traffic: Traffic, retry_s: float = 0) -> None:
        """With no news, this ends an idle run, or joins one that another proxy began."""
        self.recorder.flush(retry_s, partial(self._write, traffic))

    def _store(self) -> Database:
        self._db = self._db or place_of(self._settings()).open(_WAIT_FOR_LOCK_S)
        return self._db

    def _settings(self) -> Settings:
        """Loaded on first use, as the store is opened, so that an error fails only a flush."""
        self._watch = self._watch or SettingsWatch()
        return self._watch.current()

    def _write(self, traffic: Traffic, batches: list[RunBatch]) -> None:
        items = [event for batch in batches for event in batch.events if type(event) is Item]
        has_news = bool(items) or traffic.tools != self.definitions
        if not has_news:
            latest = self._latest()
            if not latest or _ended_at(latest):
                return
            if latest.run.id == self.id and not self._is_over(latest, now()):
                return
        with self._store().writing(self._session_id):
            at = items[0].at if items else now()
            latest = self._latest()
            if latest and self._is_over(latest, at):
                if not _ended_at(latest):
                    self._record(latest.run.id, traffic, [End(latest.updated_at)])
                latest = None
            if not latest and not has_news:
                return
            run_id = latest.run.id if latest else f"{os.urandom(4).hex()}-proxy"
            events: list[Event] = [] if latest else [self._opening(run_id, traffic, at)]
            if traffic.client and (run_id, traffic.client) != (self.id, self._client):
                events.append(Facts(version=traffic.client))
            if run_id != self.id or traffic.tools != self.definitions:
                earlier = history.events_of(self._store(), latest) if latest else ()
                events += _redefine(traffic, definitions_in(earlier), at)
            self._record(run_id, traffic, events, batches)
        self.id, self.definitions, self._client = run_id, traffic.tools, traffic.client

    def add_shortened(self, traffic: Traffic, result: Item, record_id: str, text: str) -> None:
        """Store the original for `expand`, then replace it in the window with the short one."""
        assert self.id
        whole = result._replace(record=record_id, call_id="", failed=False, inherited=True)
        removal = Removal(result.at, records=(record_id,), tokens=_SCALE.of(whole))
        short = result._replace(text=text, size=measure(text)[0])
        with self._store().writing(self._session_id):
            if not runs.get(self._store(), self.id):
                raise NotFoundError("the run was forgotten while its call was under way")
            self._record(self.id, traffic, [whole, removal, short])

    def _latest(self) -> StoredRun | None:
        found = runs.of_session(self._store(), self._session_id, PROXY)
        if self._store().is_shared:
            # Machines booted from one image give their clients the same ids.
            origin = own_origin(self._settings())
            found = [stored for stored in found if stored.origin == origin]
        return next(reversed(found), None)

    def _is_over(self, stored: StoredRun, at: int) -> bool:
        idle_for = at - stored.updated_at
        return bool(_ended_at(stored)) or idle_for >= idle_ms(self._settings())

    def _opening(self, run_id: str, traffic: Traffic, at: int) -> Run:
        try:
            cwd = working_folder()
        except OSError:
            cwd = None
        label = client_named(client_behind(Facts(traffic.client))).title if traffic.client else None
        return Run(run_id, self._session_id, PROXY, at, cwd=cwd, label=label)

    def _record(
        self,
        run_id: str,
        traffic: Traffic,
        events: Sequence[Event],
        buffered: Sequence[RunBatch] = (),
    ) -> None:
        def placed(event: Event) -> Event:
            if type(event) is not Item:
                return event
            handle = handle_of(run_id, event.record, 0)
            return event._replace(handle=handle, tool=tool_name(traffic.server, event.tool))

        self.recorder.write_all(
            RunBatch(run_id, list(map(placed, batch.events)), batch.id)
            for batch in (RunBatch(run_id, events), *buffered)
        )


def _ended_at(stored: StoredRun) -> int | None:
    ended_at: int | None = stored.checkpoint["tracker"]["ended_at"]
    return ended_at


def _redefine(traffic: Traffic, in_run: dict[str, Item], at: int) -> Iterator[Event]:
    """The events that update the run's definitions of this server's tools to its present list."""
    prefix, batch = tool_name(traffic.server, ""), os.urandom(4).hex()
    earlier = {
        tool.removeprefix(prefix): d for tool, d in in_run.items() if tool.startswith(prefix)
    }
    added = []
    for tool, definition in traffic.tools.items():
        text = definition_text(definition)
        size, digest = measure(text)
        if tool in earlier and earlier[tool].digest == digest:
            del earlier[tool]
        else:
            item = Item("", f"{batch}:{tool}", at, ev.TOOL_DEFINITIONS, size, text, prefix + tool)
            added.append(item._replace(tool=tool, digest=digest))
    if earlier and traffic.has_listed:
        records = tuple(item.record for item in earlier.values())
        yield Removal(at, records, tokens=sum(map(_SCALE.of, earlier.values())))
    yield from added

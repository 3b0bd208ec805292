"""The run that all proxies of one client process write to, and when the next one begins."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from ctxwatch.analysis.scale import Scale
from ctxwatch.clients import client_named
from ctxwatch.clients.proxy import PROXY, Proxy, client_behind, idle_ms, tool_name
from ctxwatch.core import events as ev
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import End, Event, Facts, Item, Json, Removal, Run, handle_of, now
from ctxwatch.core.origin import own_origin
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.core.tokens import measure
from ctxwatch.formats.mcp.content import definition_text
from ctxwatch.ingest.recorder import Recorder, RunBatch
from ctxwatch.store import batch_ids, history, runs
from ctxwatch.store.database import Database
from ctxwatch.store.runs import StoredRun

_SCALE = Scale(Proxy.bytes_per_token, Proxy.tokens_per_item)


class Server(NamedTuple):
    """All that it takes to store a proxy's messages, also for another process."""

    session_id: str
    name: str
    client: str  # as that introduced itself
    cwd: str | None
    has_listed: bool
    definitions: tuple[Item, ...]  # without their records and times


def definitions_of(tools: dict[str, Json]) -> tuple[Item, ...]:
    def item(tool: str, text: str) -> Item:
        size, digest = measure(text)
        return Item("", "", 0, ev.TOOL_DEFINITIONS, size, text, tool=tool, digest=digest)

    return tuple(item(tool, definition_text(definition)) for tool, definition in tools.items())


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

    def __init__(self, db: Database, settings: Callable[[], Settings], state: State) -> None:
        self.db = db
        self.id: str | None = None
        self.definitions: tuple[Item, ...] = ()  # as last saved
        self._client = ""
        self._settings = settings
        self._recorder = Recorder(lambda: nullcontext(db), settings, state)

    def write(self, server: Server, batches: Sequence[RunBatch]) -> None:
        """With no news, this ends an idle run, or joins one that another proxy began."""
        has_news = bool(batches) or server.definitions != self.definitions
        if not has_news:
            latest = self._latest(server)
            if not latest or _ended_at(latest):
                return
            if latest.run.id == self.id and not self._is_over(latest, now()):
                return
        with self.db.writing(server.session_id):
            # A batch that comes again may be in an earlier run than the one that it would get now.
            known = batch_ids.known(self.db, (batch.id for batch in batches if batch.id))
            stored_ids = {batch_id for _, batch_id in known}
            batches = [batch for batch in batches if batch.id not in stored_ids]
            if stored_ids and not batches:
                return
            at = next((e.at for b in batches for e in b.events if type(e) is Item), now())
            latest = self._latest(server)
            if latest and self._is_over(latest, at):
                if not _ended_at(latest):
                    self._record(latest.run.id, server, [End(latest.updated_at)])
                latest = None
            if not latest and not has_news:
                return
            run_id = latest.run.id if latest else f"{os.urandom(4).hex()}-proxy"
            events: list[Event] = [] if latest else [_opening(run_id, server, at)]
            if server.client and (run_id, server.client) != (self.id, self._client):
                events.append(Facts(version=server.client))
            if run_id != self.id or server.definitions != self.definitions:
                earlier = history.events_of(self.db, latest) if latest else ()
                events += _redefine(server, definitions_in(earlier), at)
            self._record(run_id, server, events, batches)
        self.id, self.definitions, self._client = run_id, server.definitions, server.client

    def add_shortened(self, server: Server, result: Item, record_id: str, text: str) -> None:
        """Store the original for `expand`, then replace it in the window with the short one."""
        assert self.id
        whole = result._replace(record=record_id, call_id="", failed=False, inherited=True)
        removal = Removal(result.at, records=(record_id,), tokens=_SCALE.of(whole))
        short = result._replace(text=text, size=measure(text)[0])
        with self.db.writing(server.session_id):
            if not runs.get(self.db, self.id):
                raise NotFoundError("the run was forgotten while its call was under way")
            self._record(self.id, server, [whole, removal, short])

    def _latest(self, server: Server) -> StoredRun | None:
        found = runs.of_session(self.db, server.session_id, PROXY)
        if self.db.is_shared:
            # Machines booted from one image give their clients the same ids.
            origin = own_origin(self._settings())
            found = [stored for stored in found if stored.origin == origin]
        return next(reversed(found), None)

    def _is_over(self, stored: StoredRun, at: int) -> bool:
        idle_for = at - stored.updated_at
        return bool(_ended_at(stored)) or idle_for >= idle_ms(self._settings())

    def _record(
        self,
        run_id: str,
        server: Server,
        events: Sequence[Event],
        buffered: Sequence[RunBatch] = (),
    ) -> None:
        def placed(event: Event) -> Event:
            if type(event) is not Item:
                return event
            handle = handle_of(run_id, event.record, 0)
            return event._replace(handle=handle, tool=tool_name(server.name, event.tool))

        self._recorder.write_all(
            RunBatch(run_id, list(map(placed, batch.events)), batch.id)
            for batch in (RunBatch(run_id, events), *buffered)
        )


def _opening(run_id: str, server: Server, at: int) -> Run:
    label = client_named(client_behind(Facts(server.client))).title if server.client else None
    return Run(run_id, server.session_id, PROXY, at, cwd=server.cwd, label=label)


def _ended_at(stored: StoredRun) -> int | None:
    ended_at: int | None = stored.checkpoint["tracker"]["ended_at"]
    return ended_at


def _redefine(server: Server, in_run: dict[str, Item], at: int) -> Iterator[Event]:
    """The events that update the run's definitions of this server's tools to its present list."""
    prefix, batch = tool_name(server.name, ""), os.urandom(4).hex()
    earlier = {
        tool.removeprefix(prefix): d for tool, d in in_run.items() if tool.startswith(prefix)
    }
    added = []
    for item in server.definitions:
        if item.tool in earlier and earlier[item.tool].digest == item.digest:
            del earlier[item.tool]
        else:
            record, label = f"{batch}:{item.tool}", prefix + item.tool
            added.append(item._replace(record=record, at=at, label=label))
    if earlier and server.has_listed:
        records = tuple(item.record for item in earlier.values())
        yield Removal(at, records, tokens=sum(map(_SCALE.of, earlier.values())))
    yield from added

"""The run that all proxies of one client process write to, and when the next one begins."""

import os
from collections.abc import Iterable, Iterator, Sequence

from ctxwatch.analysis.scale import Scale
from ctxwatch.clients import client_named
from ctxwatch.clients.proxy import PROXY, Proxy, client_behind, idle_ms, tool_name
from ctxwatch.core import events as ev
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.events import End, Event, Facts, Item, Json, Removal, Run, handle_of, now
from ctxwatch.core.files import working_folder
from ctxwatch.core.origin import own_origin
from ctxwatch.core.settings import SettingsWatch
from ctxwatch.core.state import State
from ctxwatch.core.tokens import measure
from ctxwatch.formats.mcp.content import definition_text
from ctxwatch.formats.mcp.traffic import Traffic
from ctxwatch.ingest.record import record
from ctxwatch.store import history, runs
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
    """One proxy's part in it. The store's write lock is all that the proxies agree by."""

    def __init__(self, session_id: str) -> None:
        self.id: str | None = None
        self.definitions: dict[str, Json] = {}  # as last saved
        self._session_id = session_id
        self._client = ""
        self._state = State()
        self._settings = SettingsWatch()
        self._db = place_of(self._settings.current()).open(_WAIT_FOR_LOCK_S)

    def close(self) -> None:
        self._db.close()

    def add(self, traffic: Traffic, items: Sequence[Item]) -> None:
        """With no news, this ends an idle run, or joins one that another proxy began."""
        has_news = bool(items) or traffic.tools != self.definitions
        if not has_news:
            latest = self._latest()
            if not latest or _ended_at(latest):
                return
            if latest.run.id == self.id and not self._is_over(latest, now()):
                return
        with self._db.writing(self._session_id):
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
                earlier = history.events_of(self._db, latest) if latest else ()
                events += _redefine(traffic, definitions_in(earlier), at)
            self._record(run_id, traffic, [*events, *items])
        self.id, self.definitions, self._client = run_id, traffic.tools, traffic.client

    def add_shortened(self, traffic: Traffic, result: Item, record_id: str, text: str) -> None:
        """The original enters the run, to be found by its handle, and leaves it at once."""
        assert self.id
        whole = result._replace(record=record_id, call_id="", failed=False, inherited=True)
        removal = Removal(result.at, records=(record_id,), tokens=_SCALE.of(whole))
        short = result._replace(text=text, size=measure(text)[0])
        with self._db.writing(self._session_id):
            if not runs.get(self._db, self.id):
                raise NotFoundError("the run was forgotten while its call was under way")
            self._record(self.id, traffic, [whole, removal, short])

    def _latest(self) -> StoredRun | None:
        found = runs.of_session(self._db, self._session_id, PROXY)
        if self._db.is_shared:  # machines booted from one image give their clients the same ids
            origin = own_origin(self._settings.current())
            found = [stored for stored in found if stored.origin == origin]
        return next(reversed(found), None)

    def _is_over(self, stored: StoredRun, at: int) -> bool:
        idle_for = at - stored.updated_at
        return bool(_ended_at(stored)) or idle_for >= idle_ms(self._settings.current())

    def _opening(self, run_id: str, traffic: Traffic, at: int) -> Run:
        try:
            cwd = working_folder()
        except OSError:
            cwd = None
        label = client_named(client_behind(Facts(traffic.client))).title if traffic.client else None
        return Run(run_id, self._session_id, PROXY, at, cwd=cwd, label=label)

    def _record(self, run_id: str, traffic: Traffic, events: Iterable[Event]) -> None:
        def placed(item: Item) -> Item:
            handle = handle_of(run_id, item.record, 0)
            return item._replace(handle=handle, tool=tool_name(traffic.server, item.tool))

        of_run = ((run_id, placed(e) if type(e) is Item else e) for e in events)
        record(self._db, self._settings.current(), self._state, of_run)


def _ended_at(stored: StoredRun) -> int | None:
    ended_at: int | None = stored.checkpoint["tracker"]["ended_at"]
    return ended_at


def _redefine(traffic: Traffic, in_run: dict[str, Item], at: int) -> Iterator[Event]:
    """From what the run holds of this server's tools to what the server lists now."""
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

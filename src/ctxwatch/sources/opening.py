"""Opens a session by its key, whichever kind of source holds it."""

import os
from collections.abc import Callable
from itertools import chain
from typing import TYPE_CHECKING, Protocol, TypeVar

from ctxwatch.clients import agent_named, all_agents
from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.core.events import Event, Json, Run
from ctxwatch.formats.source import Source, file_of
from ctxwatch.sources.transcript import Transcript

if TYPE_CHECKING:
    from ctxwatch.handoff import RunLog

_PEEK_BYTES = 1 << 12


class Consumer(Protocol):
    def feed(self, event: Event, /) -> object: ...


Fed = TypeVar("Fed", bound=Consumer)


def open_source(
    key: str, cursor: Json | None = None, *, keeps_text: bool = True, hook_of: str | None = None
) -> Source:
    """`hook_of` names the client whose hook is reading, on a budget of time and memory."""
    own = filter(None, [agent_named(hook_of or "")])
    # For a plain file, a hook loads no client but its own.
    for agent in own if hook_of and "#" not in key else chain(own, all_agents()):
        if "#" in key and (source := agent.open_session(key, cursor, keeps_text=keeps_text)):
            return source
        if run_id := agent.told_run_of(key):
            from ctxwatch.sources.told_usage import ToldTranscript

            return ToldTranscript(key, cursor, run_id, keeps_text=keeps_text, hook_of=hook_of)
    return Transcript(key, cursor, keeps_text=keeps_text, hook_of=hook_of)


def exists(key: str) -> bool:
    return os.path.isfile(file_of(key))


def replay_source(
    key: str, begin: Callable[[Run], Fed], hook_of: str | None = None
) -> tuple[list[Fed], list[str]]:
    """Feeds each of its runs to a consumer. Returns those, a main run's first, and the problems."""
    if os.path.exists(key) and not os.path.isfile(key):
        raise CtxwatchError(f"cannot read {key}: not a regular file")
    runs: dict[str, tuple[Run, Fed]] = {}
    try:
        with open_source(key, hook_of=hook_of) as source:
            for run_id, event in source.events():
                if type(event) is Run:
                    runs[run_id] = (event, begin(event))
                else:
                    runs[run_id][1].feed(event)
    except OSError as error:
        raise NotFoundError(f"cannot read {key}: {error.strerror}") from error
    if not runs:
        raise CtxwatchError(f"{key}: {next(iter(source.problems), 'holds no conversation')}")
    ordered = sorted(runs.values(), key=lambda each: each[0].parent_id is not None)
    return [consumer for _, consumer in ordered], source.problems


def first_run_in(key: str) -> Run | None:
    """Reads no more than it takes."""
    try:
        with open_source(key, keeps_text=False) as source:
            has_more = True
            while has_more:
                events, has_more = source.read(_PEEK_BYTES)
                if run := next((event for _, event in events if type(event) is Run), None):
                    return run
    except OSError:
        pass
    return None


def ending_of(key: str, most_bytes: int) -> bytes:
    try:
        with open_source(key) as source:
            return source.ending(most_bytes)
    except OSError:
        return b""


def read_log(key: str, run_id: str | None = None, hook_of: str | None = None) -> "RunLog":
    """For the handoff of one run in a source: the one named, else its main one."""
    from ctxwatch.handoff import RunLog  # a hook needs it only after a compaction

    logs, _ = replay_source(key, RunLog, hook_of)
    return next((log for log in logs if log.run.id == run_id), logs[0])

"""Notices an agent that repeats itself and gets nowhere."""

import re
from typing import NamedTuple

from ctxwatch.analysis.scale import Scale
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Event, Item, Json, Request, Rewind
from ctxwatch.core.wording import bare_command

WITHIN_CALLS = 10
# A loop counts as over once this many other calls have followed it.
_CALLS_TO_RECOVER = 3
# A shorter error, such as "Exit code 1", does not show that two commands failed alike.
_DISTINCTIVE_ERROR_BYTES = 40
_MAX_EVIDENCE = 50
_MAX_OPEN_CALLS = 200

_POLLING_TOOL = r"(?i)(?:^|_)(?:wait|poll|sleep)"
_POLLING_COMMAND = (
    r"(?:^|[;&|(\n]|\bdo\b)\s{0,9}(?:sleep|watch|wait|Start-Sleep)\b"
    r"|\bgh (?:run (?:view|watch|list)|pr checks)\b|\btail (?:-\S{1,9} ){0,3}\S{1,300}\.(?:log|out)"
)
_CHANGING_TOOL = r"(?i)__.*(?:edit|write|replace|insert|create|update|delete|move|click|navigate)"
_CHANGING_COMMAND = (
    r"\b(?:sed|perl) -\w{0,3}i|\b(?:tee|mv|cp|rm|patch|apply_patch|install) |<<"
    r"|[^-=2&>]>>? ?(?!/dev/|&)[\w./~\"'$]"
    r"|\bgit (?:add|apply|checkout|cherry-pick|commit|merge|pull|rebase|reset|restore|stash|switch)"
)


class FinishedCall(NamedTuple):
    id: str
    handle: str
    label: str
    action: str
    reply: str | None
    tool: str
    arguments: int  # a digest, like `result`
    result: int
    failed: bool
    result_size: int
    tokens: int
    at: int


# A call without its result: the fields of FinishedCall up to `arguments`, and its tokens.
OpenCall = tuple[str, str, str, str, str | None, str, int, int]


class LoopDetector:
    """Tracks the current loop episode, if any. `save` and `restore` checkpoint it."""

    def __init__(self, rule: str, count: int, scale: Scale) -> None:
        self._same_tool = rule == "same-tool"
        self._count = count
        self._within = max(WITHIN_CALLS, 2 * self._count)
        self._scale = scale
        self._open: dict[str, OpenCall] = {}
        self._recent: list[FinishedCall] = []
        self._reply: str | None = None
        self._calls_since = 0  # calls since the last one that belonged to the episode
        self.episode: Json | None = None

    @property
    def current(self) -> Json | None:
        """The episode, while the agent is still in it."""
        return self.episode if self._calls_since < _CALLS_TO_RECOVER else None

    def feed(self, event: Event) -> Json | None:
        """Returns an episode at the moment that it begins. Later calls go on updating it."""
        if type(event) is Item:
            if event.kind == ev.USER:
                self._reset()
            elif not event.call_id:
                pass
            elif event.kind == ev.TOOL_INPUTS:
                self._begin_call(event)
            elif call := self._open.pop(event.call_id, None):
                return self._end_call(call, event)
        elif type(event) is Request:
            self._reply = event.id
        elif type(event) is Compaction or type(event) is Rewind:
            self._reset()
        return None

    def save(self) -> Json:
        return {
            "open": list(self._open.values()),
            "recent": self._recent,
            "reply": self._reply,
            "calls_since": self._calls_since,
            "episode": self.episode,
        }

    def restore(self, saved: Json) -> None:
        self._open = {call[0]: call for call in saved["open"]}
        known = len(FinishedCall._fields)  # a newer ctxwatch may save more
        self._recent = [FinishedCall(*call[:known]) for call in saved["recent"]]
        self._reply, self._calls_since = saved["reply"], saved["calls_since"]
        self.episode = saved["episode"]

    def _reset(self) -> None:
        self._recent, self.episode = [], None

    def _begin_call(self, item: Item) -> None:
        if item.inherited:
            return
        known_by = (item.call_id, item.handle, item.label, item.action, self._reply)
        self._open[item.call_id] = (*known_by, item.tool, item.digest, self._scale.of(item))
        if len(self._open) > _MAX_OPEN_CALLS:
            del self._open[next(iter(self._open))]

    def _end_call(self, begun: OpenCall, result: Item) -> Json | None:
        tool, arguments, tokens = begun[5:]
        if result.inner_calls:
            tool = result.inner_calls[0].tool
        outcome = (result.digest, result.failed, result.size, tokens + self._scale.of(result))
        call = FinishedCall(*begun[:5], tool, arguments, *outcome, result.at)
        if call.action == ev.EDIT and not call.failed and not self._same_tool:
            self._reset()
            return None
        self._recent.append(call)
        del self._recent[: -self._within]
        if self.episode and self._continues_episode(call):
            self._join([call])
            return None
        rule, calls = self._match(call)
        self._calls_since += 1
        if self._calls_since >= self._within:
            self.episode = None
        if not calls:
            return None
        if self.episode and self._is_interleaved(calls):
            self._join(calls)
            return None
        return self._begin_episode(rule, calls)

    def _match(self, call: FinishedCall) -> tuple[str, list[FinishedCall]]:
        """The rule that this call completes, with the calls that show it."""
        in_a_row = self._recent[-self._count :]
        if self._same_tool:
            is_loop = [each.tool for each in in_a_row] == [call.tool] * self._count
            return "same-tool", in_a_row if is_loop else []
        same = [
            e for e in self._recent if e.result == call.result and _signature(e) == _signature(call)
        ]
        if len(same) >= self._count:
            # The regular expressions are slow, so they run only on the few calls that get here.
            same = [each for each in self._since_last_change() if each in same]
            if len(same) >= self._count and not _is_polling(call, self._recent):
                return "same-failure" if call.failed else "same-call", same
        elif (
            call.failed
            and call.result_size >= _DISTINCTIVE_ERROR_BYTES
            and all((each.tool, each.result) == (call.tool, call.result) for each in in_a_row)
            and len(set(map(_subject, in_a_row))) == 1
            # Parallel calls are not retries: each must come from a different reply.
            and len({each.reply or each.id for each in in_a_row}) == self._count
            and not _is_polling(call, self._recent)
        ):
            return "same-failure", in_a_row
        return "", []

    def _since_last_change(self) -> list[FinishedCall]:
        """The recent calls from the last new change on, such as an edit by shell or MCP tool."""
        start, seen = 0, set()
        for index, call in enumerate(self._recent):
            if not call.failed and _signature(call) not in seen and _changes_something(call):
                start = index
            seen.add(_signature(call))
        return self._recent[start:]

    def _continues_episode(self, call: FinishedCall) -> bool:
        assert self.episode
        if self._same_tool:
            return self._calls_since == 0 and call.tool == self.episode["tool"]
        if call.failed and self.episode["failure"] == [call.tool, call.result]:
            return True
        return list(_signature(call)) in self.episode["signatures"]

    def _is_interleaved(self, calls: list[FinishedCall]) -> bool:
        assert self.episode
        if self._same_tool:
            return False
        since = self._recent[self._recent.index(calls[0]) :]
        return any(list(_signature(call)) in self.episode["signatures"] for call in since)

    def _begin_episode(self, rule: str, calls: list[FinishedCall]) -> Json:
        last = calls[-1]
        span = self._recent[self._recent.index(calls[0]) :]
        between = {_signature(call) for call in span[1::2]}
        if span[::2] == calls and len(between) == 1 and len(span) > 3:
            rule, calls = "alternating", span
        self.episode = {
            "id": calls[0].handle,
            "rule": rule,
            "tool": last.tool,
            "label": last.label,
            "failed": last.failed,
            "count": 0,
            "tokens": 0,
            "started_at": calls[0].at,
            "calls": [],
            "signatures": [],
            "failure": [last.tool, last.result] if last.failed else None,
        }
        self._join(calls)
        return self.episode

    def _join(self, calls: list[FinishedCall]) -> None:
        episode = self.episode
        assert episode
        self._calls_since = 0
        for call in calls:
            episode["count"] += 1
            episode["tokens"] += call.tokens
            episode["ended_at"] = call.at
            if len(episode["calls"]) < _MAX_EVIDENCE:
                evidence = {"id": call.id, "handle": call.handle, "name": call.tool}
                episode["calls"].append({**evidence, "label": call.label, "at": call.at})
                if list(_signature(call)) not in episode["signatures"]:
                    episode["signatures"].append(list(_signature(call)))


def _signature(call: FinishedCall) -> tuple[str, int, int]:
    return call.tool, call.arguments, call.result


def _subject(call: FinishedCall) -> str:
    """What a call is about: its program or its file. One error about three files is no loop."""
    if call.action == ev.COMMAND:
        return bare_command(call.label).partition(" ")[0]
    return call.label


def _is_polling(call: FinishedCall, recent: list[FinishedCall]) -> bool:
    """Whether the call is a wait, or a successful call right after one."""
    return _waits(call) or (not call.failed and any(map(_waits, recent[-2:-1])))


def _waits(call: FinishedCall) -> bool:
    if call.action == ev.COMMAND:
        return bool(re.search(_POLLING_COMMAND, call.label))
    return call.action == ev.POLL or bool(re.search(_POLLING_TOOL, call.tool))


def _changes_something(call: FinishedCall) -> bool:
    if call.action == ev.COMMAND:
        return bool(re.search(_CHANGING_COMMAND, call.label))
    return bool(re.search(_CHANGING_TOOL, call.tool))

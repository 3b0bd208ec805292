"""Notices an agent that repeats itself and gets nowhere, or waits on a call.

The detector pairs calls with results, asks each rule, and keeps one episode at a time. To add a
shape of loop, write a `Rule`, list it in `_RULES`, and word it in `core/loop_words.py`.
"""

from collections.abc import Sequence

from ctxwatch.analysis.loops.editing import EditAndRevert, FailedFixes
from ctxwatch.analysis.loops.repeats import Cycle, Probes, SameCall, SameTool
from ctxwatch.analysis.loops.rule import Finding, Rule, Step
from ctxwatch.analysis.loops.turns import CompactionThrash, SameReply
from ctxwatch.analysis.scale import Scale
from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Event, Item, Json, Request, Rewind
from ctxwatch.formats.likeness import ASKING_TOOLS
from ctxwatch.formats.reader import cut_between_words

WITHIN_CALLS = 10
_MAX_EVIDENCE = 50
_MAX_EVIDENCE_CHARS = 300
_MAX_OPEN_CALLS = 200
# A client that starts the next turn this long after a reply is following a schedule.
_SCHEDULED_MS = 45_000
_RULES = (SameCall, Cycle, Probes, EditAndRevert, FailedFixes, SameReply, CompactionThrash)

# A call without its result: the fields of Step up to `arguments`, and its tokens.
OpenCall = tuple[str, str, str, str, str | None, str, int, int]


class LoopDetector:
    """Tracks the current loop episode, if any. `save` and `restore` checkpoint it."""

    def __init__(self, rule: str, count: int, scale: Scale) -> None:
        self._same_tool = rule == "same-tool"
        self._rules = [each(count) for each in ((SameTool,) if self._same_tool else _RULES)]
        self._message_rules = [rule for rule in self._rules if rule.reads_messages]
        self._within = max(WITHIN_CALLS, 2 * count)
        self._scale = scale
        self._open: dict[str, OpenCall] = {}
        # The time, likeness and trait of each. Kept apart, since older versions unpack an OpenCall.
        self._begun: dict[str, tuple[int, int, str]] = {}
        self._recent: list[Step] = []
        self._reply: str | None = None
        self._replied_at = 0  # while a reply is the latest thing that happened
        self._moved_on_at = 0  # no call from before this is waited for
        self._calls_since = 0  # calls since the last one that belonged to the episode
        self._finder: Rule | None = None  # of the episode
        self.episode: Json | None = None

    @property
    def current(self) -> Json | None:
        """The episode, while the agent is still in it."""
        finder = self._finder
        return self.episode if finder and self._calls_since < finder.calls_to_recover else None

    @property
    def awaited(self) -> Step | None:
        """The oldest call of the latest reply that has no result, unless the user must answer."""
        calls = self._unanswered()
        # An edit takes no time, so one without a result is waiting for permission.
        if any(call.action == ev.EDIT or call.trait == ev.ASKS for call in calls):
            return None
        return calls[0] if calls else None

    @property
    def is_asking(self) -> bool:
        """Whether the latest reply has put a question to the user, which has no answer yet."""
        return any(call.tool in ASKING_TOOLS for call in self._unanswered())

    def _unanswered(self) -> list[Step]:
        calls = [
            Step(*self._open[call_id][:7], at=at, trait=trait)
            for call_id, (at, _, trait) in self._begun.items()
            if at >= self._moved_on_at
        ]
        return [call for call in calls if call.reply == calls[-1].reply]

    def feed(self, event: Event) -> Json | None:
        """Returns an episode at the moment that it begins. Later calls go on updating it."""
        if type(event) is Item:
            if event.inherited:
                pass
            elif event.kind == ev.USER:
                self._start_afresh(event.at)
            elif not event.call_id:
                return self._message(event)
            elif event.kind == ev.TOOL_INPUTS:
                self._begin_call(event)
            elif call := self._open.pop(event.call_id, None):
                return self._end_call(call, event)
        elif type(event) is Request:
            self._reply = event.id
        elif type(event) is Compaction and not event.inherited:
            return self._compact(event)
        elif type(event) is Rewind:
            self._start_afresh(event.at)
        return None

    def save(self) -> Json:
        return {
            "open": list(self._open.values()),
            "begun": self._begun,
            "recent": self._recent,
            "reply": self._reply,
            "replied_at": self._replied_at,
            "moved_on_at": self._moved_on_at,
            "calls_since": self._calls_since,
            "episode": self.episode,
            "rules": {rule.names[0]: rule.state for rule in self._rules if rule.state},
        }

    def restore(self, saved: Json) -> None:
        self._open = {call[0]: call for call in saved["open"]}
        self._begun = dict(saved.get("begun", ()))
        known = len(Step._fields)  # a newer ctxwatch may save more
        self._recent = [Step(*call[:known]) for call in saved["recent"]]
        self._reply, self._calls_since = saved["reply"], saved["calls_since"]
        self._replied_at = saved.get("replied_at", 0)
        self._moved_on_at = saved.get("moved_on_at", 0)
        self.episode = episode = saved["episode"]
        for rule in self._rules:
            rule.state = saved.get("rules", {}).get(rule.names[0], {})
        if episode:  # one of a rule that is not in use is left to the first, which lets it lapse
            finders = (rule for rule in self._rules if episode["rule"] in rule.names)
            self._finder = next(finders, self._rules[0])

    def _start_afresh(self, at: int) -> None:
        self._recent, self._moved_on_at, self._replied_at = [], at, 0
        self._finder = self.episode = None
        for rule in self._rules:
            rule.state = {}

    def _message(self, item: Item) -> Json | None:
        if item.kind == ev.ASSISTANT:
            self._replied_at = self._moved_on_at = item.at
            self._calls_since += bool(self._finder and self._finder.reads_messages)
        elif item.kind != ev.INSTRUCTIONS:
            return None
        elif self._replied_at:
            if item.at - self._replied_at >= _SCHEDULED_MS:
                self._start_afresh(item.at)
            self._replied_at = 0
        for rule in self._message_rules:
            if finding := rule.after_message(item, self._scale.of(item), self._episode_of(rule)):
                return self._report(rule, finding)
        return None

    def _compact(self, event: Compaction) -> Json | None:
        self._recent, self._moved_on_at, self._replied_at = [], event.at, 0
        if self._finder and not self._finder.outlasts_compaction:
            self._finder = self.episode = None
        for rule in self._rules:
            if finding := rule.after_compaction(event, self._episode_of(rule)):
                return self._report(rule, finding)
        return None

    def _begin_call(self, item: Item) -> None:
        known_by = (item.call_id, item.handle, item.label, item.action, self._reply)
        self._open[item.call_id] = (*known_by, item.tool, item.digest, self._scale.of(item))
        self._begun[item.call_id] = (item.at, item.likeness, item.trait)
        self._replied_at = 0
        if len(self._open) > _MAX_OPEN_CALLS:
            oldest = next(iter(self._open))
            del self._open[oldest]
            self._begun.pop(oldest, None)

    def _end_call(self, begun: OpenCall, result: Item) -> Json | None:
        call = self._finished(begun, result)
        if call.is_edit and not self._same_tool:
            self._recent = []
        else:
            self._recent.append(call)
            del self._recent[: -self._within]
        if finder := self._finder:
            self._calls_since += 1
            has_lapsed = self._calls_since > max(self._within, finder.calls_to_recover)
            if has_lapsed or finder.is_ended_by(call):
                self._finder = self.episode = None
        episode = None
        for rule in self._rules:
            own = self.episode if rule is self._finder else None
            if finding := rule.after_call(call, self._recent, own):
                episode = self._report(rule, finding) or episode
        return episode

    def _finished(self, begun: OpenCall, result: Item) -> Step:
        tool, arguments, tokens = begun[5:8]
        at, likeness, trait = self._begun.pop(result.call_id, (result.at, 0, ""))
        if inner := result.inner_calls:
            tool = inner[0].tool
            if any(each.action == ev.EDIT and not each.failed for each in inner):
                trait = ev.CHANGES  # even if the script's test then failed
        outcome = (result.digest, result.failed, result.size, tokens + self._scale.of(result))
        sketches = (likeness, trait, result.likeness, result.trait)
        return Step(*begun[:5], tool, arguments, *outcome, result.at, result.at - at, *sketches)

    def _episode_of(self, rule: Rule) -> Json | None:
        return self.episode if rule is self._finder else None

    def _report(self, rule: Rule, finding: Finding) -> Json | None:
        """One runaway often meets several rules, and the first names it."""
        if finding.continues:
            self._join(finding.steps)
            return None
        if self.current and rule is not self._finder:
            return None
        first, last = finding.steps[0], finding.steps[-1]
        self._finder = rule
        self.episode = {
            "id": first.handle,
            "rule": finding.rule,
            "tool": last.tool,
            "label": last.label,
            "failed": last.failed,
            "count": 0,
            "tokens": 0,
            "started_at": first.at,
            "calls": [],
            "signatures": [],
            "failure": [last.tool, last.result] if last.failed else None,
        }
        self._join(finding.steps)
        return self.episode

    def _join(self, steps: Sequence[Step]) -> None:
        episode = self.episode
        assert episode
        self._calls_since = 0
        for step in steps:
            episode["count"] += 1
            episode["tokens"] += step.tokens
            episode["ended_at"] = step.at
            if step.id and len(episode["calls"]) < _MAX_EVIDENCE:
                label = cut_between_words(step.label, _MAX_EVIDENCE_CHARS)
                evidence = {"id": step.id, "handle": step.handle, "name": step.tool}
                episode["calls"].append({**evidence, "label": label, "at": step.at})
                if list(step.signature) not in episode["signatures"]:
                    episode["signatures"].append(list(step.signature))

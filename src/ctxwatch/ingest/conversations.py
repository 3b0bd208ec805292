"""Sorts one client's calls to a model API into conversations, and records each as a run."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from uuid import uuid4

from ctxwatch.alerts.causes import AlertWatch, Cause
from ctxwatch.analysis.limits import Evidence, gather_evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients import client_named
from ctxwatch.core.events import End, Event, Run
from ctxwatch.core.files import working_folder
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.formats.model_api.answers import Answer
from ctxwatch.formats.model_api.conversation import Conversation
from ctxwatch.formats.model_api.matching import match
from ctxwatch.formats.model_api.requests import Prompt

# Beyond these the least recently used run ends. Should it go on, it does so as a new run.
MAX_RUNS = 500
_MAX_BYTES = 64 << 20


class TrackedRun:
    """A conversation with its gauge and alerts, which are known before the store has them."""

    def __init__(self, run: Run, window: int | None, settings: Settings) -> None:
        self.conversation = Conversation(run, window, client_named(run.client).bytes_per_token)
        self.monitor = Monitor(run, gather_evidence(settings, State()))
        self.alerts = AlertWatch(self.monitor)


class Conversations:
    """For one thread. `record` is a recorder's `add`: it takes a run's id and its new events."""

    def __init__(
        self, client: str, settings: Settings, record: Callable[[str, Sequence[Event]], None]
    ) -> None:
        self.label: str | None = None
        self.window: int | None = None
        self._record = record
        self._client, self._settings, self._cwd = client, settings, working_folder()
        self._process = os.getpid()
        self._runs: dict[Conversation, TrackedRun] = {}

    def __iter__(self) -> Iterator[TrackedRun]:
        """The least recently used first."""
        return iter(list(self._own().values()))

    def find(self, prompt: Prompt, at: int) -> tuple[Prompt, TrackedRun]:
        """The whole prompt, and its run. A new run is kept only once it advances."""
        prompt, conversation = match(prompt, self._own())
        return prompt, self._runs[conversation] if conversation else self.begin(at)

    def begin(self, at: int) -> TrackedRun:
        run_id = str(uuid4())
        run = Run(run_id, run_id, self._client, at, cwd=self._cwd, label=self.label)
        return TrackedRun(run, self.window, self._settings)

    def advance(
        self, live: TrackedRun, prompt: Prompt, answer: Answer, sent_at: int, answered_at: int
    ) -> tuple[bool, list[Cause]]:
        """Returns whether turns were lost, and the alerts."""
        conversation = live.conversation
        answer = answer._replace(model=_model_of(prompt, answer, live.monitor.evidence))
        step = conversation.advance(prompt, answer, sent_at, answered_at)
        self._runs.pop(conversation, None)
        self._runs[conversation] = live
        causes = list(live.alerts.feed(step.events))
        self._record(conversation.run.id, step.events)
        while len(self._runs) > 1 and (
            len(self._runs) > MAX_RUNS or sum(each.size for each in self._runs) > _MAX_BYTES
        ):
            self._end(next(iter(self._runs)))
        return step.lost_turns, causes

    def end_all(self) -> None:
        for conversation in list(self._own()):
            self._end(conversation)

    def _end(self, conversation: Conversation) -> None:
        last_active = self._runs.pop(conversation).monitor.tracker.updated_at
        self._record(conversation.run.id, [End(last_active)])

    def _own(self) -> dict[Conversation, TrackedRun]:
        if self._process != os.getpid():  # a forked child must not write to its parent's runs
            self._process, self._runs = os.getpid(), {}
        return self._runs


def _model_of(prompt: Prompt, answer: Answer, evidence: Evidence) -> str:
    """The answer's, since a request may name a deployment or a router's alias; "" if it has none.

    The request's name stays if it says more: the user's settings or a price go by it alone, or it
    is Bedrock's, with the region that the price depends on.
    """
    asked, told = prompt.model, answer.model
    if not asked or not told or asked == told:
        return told
    setting = evidence.settings.for_model
    is_set = any(
        setting(asked, key) not in (setting(told, key), getattr(evidence.settings, key))
        for key in ("window", "compacts_at")
    )
    is_bedrocks = re.search(r"(^|[./])anthropic\.", asked) and told in asked
    is_unknown = not evidence.listed_window(told) and evidence.listed_window(asked)
    return asked if is_set or is_bedrocks or is_unknown else told

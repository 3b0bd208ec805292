"""The runs of one watched client, kept on the reader's thread."""

import os
from collections.abc import Iterator
from uuid import uuid4

from ctxwatch.alerts.causes import AlertWatch, Cause
from ctxwatch.analysis.limits import gather_evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.clients import client_named
from ctxwatch.compat.praisonai.feed import Seen
from ctxwatch.core.events import End, Run
from ctxwatch.core.files import working_folder
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.formats.model_api.answers import Answer
from ctxwatch.formats.model_api.conversation import Conversation
from ctxwatch.formats.model_api.matching import match
from ctxwatch.formats.model_api.requests import Prompt
from ctxwatch.sdk.recorder import recorder_for

# Beyond these the least recently used run ends. Should it go on, it does so as a new run.
MAX_RUNS = 500
_MAX_BYTES = 64 << 20


class LiveRun:
    def __init__(self, run: Run, window: int | None, settings: Settings) -> None:
        self.conversation = Conversation(run, window, client_named(run.client).bytes_per_token)
        self.monitor = Monitor(run, gather_evidence(settings, State()))
        self.alerts = AlertWatch(self.monitor)

    def seen(self, prompt: Prompt | None = None) -> Seen:
        """The latest request with its reply, or else a prompt that is yet to be answered."""
        run, last = self.monitor.run, self.conversation
        names = (run.id, run.label or "", self.monitor.limits.window.tokens)
        if prompt:
            return Seen(*names, prompt)
        assert last.prompt
        measured = last.answer.usage.context_tokens if last.answer.usage else None
        return Seen(*names, last.prompt, measured, last.reply_messages)


class LiveRuns:
    def __init__(self, client: str, settings: Settings) -> None:
        self.label: str | None = None
        self.window: int | None = None
        self.recorder = recorder_for(settings)
        self._client, self._settings, self._cwd = client, settings, working_folder()
        self._process = os.getpid()
        self._runs: dict[Conversation, LiveRun] = {}

    def __iter__(self) -> Iterator[LiveRun]:
        """The least recently used first."""
        return iter(list(self._own().values()))

    def find(self, prompt: Prompt, at: int) -> tuple[Prompt, LiveRun]:
        """The whole prompt, and its run. A new run is kept only once it advances."""
        prompt, conversation = match(prompt, self._own())
        if conversation:
            return prompt, self._runs[conversation]
        run_id = str(uuid4())
        run = Run(run_id, run_id, self._client, at, cwd=self._cwd, label=self.label)
        return prompt, LiveRun(run, self.window, self._settings)

    def advance(
        self, live: LiveRun, prompt: Prompt, answer: Answer, sent_at: int, answered_at: int
    ) -> tuple[bool, list[Cause]]:
        """Returns whether turns were lost, and the alerts."""
        conversation = live.conversation
        step = conversation.advance(prompt, answer, sent_at, answered_at)
        self._runs.pop(conversation, None)
        self._runs[conversation] = live
        causes = list(live.alerts.feed(step.events))
        self.recorder.add(conversation.run.id, step.events, bool(causes))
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
        self.recorder.add(conversation.run.id, [End(last_active)])

    def _own(self) -> dict[Conversation, LiveRun]:
        if self._process != os.getpid():  # a forked child must not write to its parent's runs
            self._process, self._runs = os.getpid(), {}
        return self._runs

"""Answers that a server keeps at hand, for as long as they stay true."""

import threading
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ctxwatch.events import Json
from ctxwatch.reports.lookup import History, stored_history
from ctxwatch.reports.usage import usage
from ctxwatch.reports.window import run_with_text
from ctxwatch.reports.workspace import Workspace
from ctxwatch.store import runs
from ctxwatch.store.runs import Filter

T = TypeVar("T")
_MOST_USAGES = 16


class _Kept(NamedTuple):
    version: object
    history: History


class Recent:
    """For any thread. A page asks several things of one run, and a long one is slow to replay."""

    def __init__(self) -> None:
        self._replaying = threading.Lock()
        self._kept: _Kept | None = None
        self._usages: dict[object, Json] = {}

    def of_history(
        self, workspace: Workspace, name: str, report: Callable[[Workspace, History], T]
    ) -> T:
        stored = run_with_text(workspace, name)
        evidence = (workspace.settings, workspace.state.compactions())
        version = (stored.key, stored.changed, stored.text_pruned_before, evidence)
        with self._replaying:
            if self._kept is None or self._kept.version != version:
                self._kept = None  # so that two are never held at once
                self._kept = _Kept(version, stored_history(workspace, stored.run.id))
            return report(workspace, self._kept.history)

    def usage(self, workspace: Workspace, by: str, where: Filter) -> Json:
        db, patterns = workspace.db, workspace.settings.redact_patterns
        question = (by, where, patterns, runs.last_change(db), runs.count(db, Filter()))
        answer = self._usages.get(question)
        if answer is None:
            if len(self._usages) >= _MOST_USAGES:
                self._usages = {}
            answer = self._usages[question] = usage(workspace, by, where)
        return answer

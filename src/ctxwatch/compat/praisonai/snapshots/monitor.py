"""Writes what reaches a model to a file, and answers the `/context` commands of a chat loop."""

import logging
import os
import threading
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from ctxwatch.compat.praisonai.snapshots.assemble import (
    estimate_ledger,
    plain_messages,
    snapshot_of,
)
from ctxwatch.compat.praisonai.snapshots.config import (
    DESTINATIONS,
    MonitorConfig,
    parse_setting,
    with_settings,
)
from ctxwatch.compat.praisonai.snapshots.formats import document_of, ledger_table, render
from ctxwatch.compat.praisonai.snapshots.models import (
    BudgetAllocation,
    ContextError,
    ContextLedger,
    ContextSnapshot,
    Format,
    Frequency,
    budget_for,
    model_limit_of,
)
from ctxwatch.compat.praisonai.snapshots.paths import StrPath, checked_path, write_snapshot
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.core.wording import one_line, plural
from ctxwatch.formats.plain import plain

Capture = Callable[[], ContextSnapshot]

_log = logging.getLogger("ctxwatch")


class ContextMonitor:
    """Keeps one file up to date with the context window. Safe to share between threads.

    It writes exactly `path`, whatever `multi_agent_files` says: MultiAgentMonitor has a file for
    each agent. Arguments that are left out come from the environment or from `config.yaml`.
    """

    @with_settings
    def __init__(
        self,
        enabled: bool = False,
        path: StrPath = "./context.txt",
        format: Format = "human",
        frequency: Frequency = "turn",
        redact_sensitive: bool = True,
        multi_agent_files: bool = True,
        *,
        output_reserve: int | None = None,
    ) -> None:
        self.enabled = enabled
        self.path = Path(checked_path(path))
        self.format = format
        self.frequency = frequency
        self.redact = redact_sensitive
        self.multi_agent_files = multi_agent_files
        self.output_reserve = output_reserve
        self._lock = threading.RLock()
        self._counts = {"turn": 0, "tool_call": 0}
        self._last: ContextSnapshot | None = None
        self._agent_name = ""
        # Builds a snapshot of the latest window, lazily, since most are never asked for.
        self._capture: Capture | None = None
        self._wait_for_feed: Callable[[], object] = lambda: None
        self._on_written: Callable[[Json], None] = lambda document: None

    @classmethod
    def from_config(cls, config: MonitorConfig | Any) -> Self:
        """From a MonitorConfig or a ManagerConfig, ours or PraisonAI's."""
        given: dict[str, Any] = {
            key: getattr(config, key, getattr(config, f"monitor_{key}", None))
            for key in (*DESTINATIONS, "multi_agent_files")
        }
        return cls(**given)

    @classmethod
    def from_args(cls, arguments: Namespace) -> Self:
        """From what a parser made of the flags of `add_context_arguments`."""
        given: dict[str, Any] = {k: getattr(arguments, v, None) for k, v in DESTINATIONS.items()}
        return cls(**given)

    def enable(self) -> None:
        self.enabled = True

    def disable(self) -> None:
        self.enabled = False

    def set_path(self, path: StrPath) -> None:
        self.path = Path(checked_path(parse_setting("path", path)))

    def set_format(self, format: Format) -> None:
        self.format = parse_setting("format", format)

    def set_frequency(self, frequency: Frequency) -> None:
        self.frequency = parse_setting("frequency", frequency)

    def should_write(self, trigger: Frequency) -> bool:
        if not self.enabled:
            return False
        trigger = parse_setting("frequency", trigger, "trigger")
        if trigger == "overflow":
            return self.frequency != "manual"
        return trigger in ("manual", self.frequency)

    def snapshot(
        self,
        ledger: ContextLedger | Any = None,
        budget: BudgetAllocation | Any = None,
        messages: Iterable[Any] | None = None,
        session_id: str = "",
        agent_name: str = "",
        model_name: str = "",
        trigger: Frequency = "turn",
        *,
        tools: Iterable[Any] = (),
    ) -> str | None:
        """Write the window if `trigger` calls for it, and return the path; else return None.

        Messages alone will do, also as the first argument. A write that fails is logged.
        """
        if messages is None and isinstance(ledger, list | tuple):
            ledger, messages = None, ledger

        def capture() -> ContextSnapshot:
            if isinstance(messages, str | dict):
                raise ContextError(f"messages must be a list, not {type(messages).__name__}")
            history, schemas = plain_messages(messages or ()), plain(list(tools or ()))
            return snapshot_of(
                estimate_ledger(history, schemas)
                if ledger is None
                else ContextLedger._like(ledger),
                budget_for(model_limit_of(model_name or ""), self.output_reserve)
                if budget is None
                else BudgetAllocation._like(budget),
                history,
                schemas,
                session_id=session_id,
                agent_name=agent_name or self._agent_name,
                model_name=model_name,
            )

        self._capture = capture
        if not self.enabled:
            return None
        if self.should_write(trigger):
            return self._try_to_write(capture(), trigger)
        if self.frequency == "overflow" and (taken := capture()).utilization >= 1:
            return self._try_to_write(taken, "overflow")
        return None

    def command(self, line: str) -> str | None:
        """Carry out a `/context` command and return its answer. Any other line gives None."""
        return answer(self, line)

    def get_last_snapshot(self) -> ContextSnapshot | None:
        self._wait_for_feed()
        return self._last

    def get_stats(self) -> dict[str, Any]:
        last = self.get_last_snapshot()
        return {
            "enabled": self.enabled,
            "path": str(self.path),
            "format": self.format,
            "frequency": self.frequency,
            "turn_count": self._counts["turn"],
            "tool_call_count": self._counts["tool_call"],
            "last_snapshot": last.timestamp if last else None,
        }

    def _current(self) -> ContextSnapshot:
        self._wait_for_feed()
        if self._capture:
            return self._capture()
        budget = budget_for(model_limit_of(""), self.output_reserve)
        return snapshot_of(ContextLedger(), budget, [], agent_name=self._agent_name)

    def _try_to_write(
        self, snapshot: ContextSnapshot, trigger: Frequency, times: int = 1
    ) -> str | None:
        try:
            return self._write(snapshot, trigger, times)
        except (CtxwatchError, OSError) as error:
            _log.warning("ctxwatch wrote no snapshot: %s", error)
            return None

    def _write(self, snapshot: ContextSnapshot, trigger: Frequency, times: int = 1) -> str:
        with self._lock:
            document, path = document_of(snapshot, self.redact), os.fspath(self.path)
            write_snapshot(path, render(document, self.format))
            self._last = snapshot
            if trigger in self._counts:
                self._counts[trigger] += times
            self._on_written(document)
        return path


def answer(monitor: ContextMonitor, line: str) -> str | None:
    """A mistake is answered too, so that a typing error never ends the chat."""
    start, name, value = (*line.strip().split(maxsplit=2), "", "", "")[:3]
    if start.lower() != "/context":
        return None
    name = name.lower() or "show"
    try:
        if name in _SETTERS:
            return _set(monitor, name, value)
        if name not in _COMMANDS or value:
            typed, known = f"{name} {value}".strip(), ", ".join([*_COMMANDS, *_SETTERS])
            raise ContextError(f"/context takes one of {known}, not {typed!r}")
        return _COMMANDS[name](monitor)
    except (CtxwatchError, OSError) as error:
        return f"Error: {one_line(str(error))}"


def _set(monitor: ContextMonitor, name: str, value: str) -> str:
    if value:
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
        getattr(monitor, f"set_{name}")(value[1:-1] if is_quoted else value)
    return f"Snapshot {name}: {getattr(monitor, name)}"


def _show(monitor: ContextMonitor) -> str:
    now = monitor._current()
    figures = now.to_dict()
    total, usable = figures["ledger"]["total"], figures["budget"]["usable"]
    return "\n".join(
        [
            f"Context: {'' if now.measured else 'about '}{total:,} of {usable:,} usable tokens"
            f" ({now.utilization:.1%}) in {plural(len(now.history_content), 'message')}",
            *([f"Model: {one_line(now.model_name)}"] if now.model_name else []),
            *now.warnings,
            _state(monitor),
        ]
    )


def _state(monitor: ContextMonitor) -> str:
    if not monitor.enabled:
        return "Monitoring is off."
    return f"Monitoring is on: {monitor.path} ({monitor.format}, {monitor.frequency})"


def _switch(is_on: bool) -> Callable[[ContextMonitor], str]:
    def switch(monitor: ContextMonitor) -> str:
        monitor._wait_for_feed()  # or it would apply to a call that has returned already
        monitor.enabled = is_on
        return _state(monitor)

    return switch


def _budget(monitor: ContextMonitor) -> str:
    budget = monitor._current().to_dict()["budget"]
    budget["history"] = budget.pop("history_budget")
    return _listing({key: f"{tokens:,}" for key, tokens in budget.items()})


def _config(monitor: ContextMonitor) -> str:
    settings = {key: getattr(monitor, key) for key in ("enabled", *_SETTERS)}
    return _listing({**settings, "redact_sensitive": monitor.redact})


def _listing(values: dict[str, Any]) -> str:
    return "\n".join(f"{key:<17} {value}" for key, value in values.items())


_SETTERS = ("path", "format", "frequency")
_COMMANDS: dict[str, Callable[[ContextMonitor], str]] = {
    "show": _show,
    "stats": lambda monitor: "\n".join(ledger_table(monitor._current().to_dict())),
    "budget": _budget,
    "on": _switch(True),
    "off": _switch(False),
    "dump": lambda monitor: f"Snapshot written to {monitor._write(monitor._current(), 'manual')}",
    "config": _config,
}

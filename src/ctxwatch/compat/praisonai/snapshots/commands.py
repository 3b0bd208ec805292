"""The `/context` commands of a chat loop."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ctxwatch.compat.praisonai.snapshots.formats import ledger_table
from ctxwatch.compat.praisonai.snapshots.models import ContextError
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.wording import one_line, plural

if TYPE_CHECKING:
    from ctxwatch.compat.praisonai.snapshots.monitor import ContextMonitor


def answer(monitor: "ContextMonitor", line: str) -> str | None:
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


def _set(monitor: "ContextMonitor", name: str, value: str) -> str:
    if value:
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
        getattr(monitor, f"set_{name}")(value[1:-1] if is_quoted else value)
    return f"Snapshot {name}: {getattr(monitor, name)}"


def _show(monitor: "ContextMonitor") -> str:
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


def _state(monitor: "ContextMonitor") -> str:
    if not monitor.enabled:
        return "Monitoring is off."
    return f"Monitoring is on: {monitor.path} ({monitor.format}, {monitor.frequency})"


def _switch(is_on: bool) -> Callable[["ContextMonitor"], str]:
    def switch(monitor: "ContextMonitor") -> str:
        monitor._wait_for_feed()  # or it would apply to a call that has returned already
        monitor.enabled = is_on
        return _state(monitor)

    return switch


def _budget(monitor: "ContextMonitor") -> str:
    budget = monitor._current().to_dict()["budget"]
    budget["history"] = budget.pop("history_budget")
    return _listing({key: f"{tokens:,}" for key, tokens in budget.items()})


def _config(monitor: "ContextMonitor") -> str:
    settings = {key: getattr(monitor, key) for key in ("enabled", *_SETTERS)}
    return _listing({**settings, "redact_sensitive": monitor.redact})


def _listing(values: dict[str, Any]) -> str:
    return "\n".join(f"{key:<17} {value}" for key, value in values.items())


_SETTERS = ("path", "format", "frequency")
_COMMANDS: dict[str, Callable[["ContextMonitor"], str]] = {
    "show": _show,
    "stats": lambda monitor: "\n".join(ledger_table(monitor._current().to_dict())),
    "budget": _budget,
    "on": _switch(True),
    "off": _switch(False),
    "dump": lambda monitor: f"Snapshot written to {monitor._write(monitor._current(), 'manual')}",
    "config": _config,
}

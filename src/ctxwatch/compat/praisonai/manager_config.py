"""`Agent(context=ManagerConfig(...))`, with ctxwatch in place of PraisonAI's monitor."""

import functools
import os
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal, ParamSpec, Self, get_args

from ctxwatch.compat.praisonai.snapshots.config import one_of, with_settings
from ctxwatch.compat.praisonai.snapshots.models import ContextError, Format, Frequency, WriteMode
from ctxwatch.compat.praisonai.snapshots.monitor import ContextMonitor
from ctxwatch.compat.praisonai.snapshots.paths import StrPath, checked_path
from ctxwatch.compat.praisonai.watching import watch
from ctxwatch.sdk.background import harmless

Timing = Literal["pre_optimization", "post_optimization", "both"]
_PRAISONAI_DEFAULTS = {"auto_compact": True, "compact_threshold": 0.8, "strategy": "smart"}
_VARIABLES = {
    "auto_compact": "PRAISONAI_CONTEXT_AUTO_COMPACT",
    "compact_threshold": "PRAISONAI_CONTEXT_THRESHOLD",
    "strategy": "PRAISONAI_CONTEXT_STRATEGY",
}

_P = ParamSpec("_P")


def _spreading_monitor(construct: Callable[_P, None]) -> Callable[_P, None]:
    """`monitor=MonitorConfig(...)` is PraisonAI's other spelling of the monitor's settings."""

    @functools.wraps(construct)
    def spread(*args: _P.args, **kwargs: _P.kwargs) -> None:
        if nested := kwargs.pop("monitor", None):
            for key in ("enabled", "path", "format", "frequency"):
                kwargs.setdefault(f"monitor_{key}", getattr(nested, key))
            kwargs.setdefault("redact_sensitive", getattr(nested, "redact_sensitive", None))
        construct(*args, **kwargs)

    return spread


class ManagerConfig:
    """Has an Agent watched, and its window written to `monitor_path`.

    The Agent manages its context as it would with no `context` argument, unless `management`
    holds options of PraisonAI's own ManagerConfig, such as `auto_compact`, which are passed on.
    """

    @_spreading_monitor
    @with_settings
    def __init__(
        self,
        *,
        monitor_enabled: bool = False,
        monitor_path: StrPath = "./context.txt",
        monitor_format: Format = "human",
        monitor_frequency: Frequency = "turn",
        redact_sensitive: bool = True,
        monitor_write_mode: WriteMode = "sync",
        snapshot_timing: Timing = "post_optimization",
        allow_absolute_paths: bool = False,
        output_reserve: int = 8_000,
        **management: Any,
    ) -> None:
        self.monitor_enabled = monitor_enabled
        self.monitor_path = checked_path(monitor_path, anywhere=allow_absolute_paths)
        self.monitor_format = monitor_format
        self.monitor_frequency = monitor_frequency
        self.redact_sensitive = redact_sensitive
        self.monitor_write_mode = monitor_write_mode
        try:
            self.snapshot_timing = one_of(get_args(Timing))(snapshot_timing)
        except ValueError as expected:
            message = f"snapshot_timing must be {expected}, not {snapshot_timing!r}"
            raise ContextError(message) from None
        self.allow_absolute_paths = allow_absolute_paths
        self.output_reserve = output_reserve
        self._management = management
        if find_spec("praisonaiagents"):
            self._for_praisonai()  # an unknown option fails here, where it was written
            _wrap_agent_class()

    @classmethod
    def from_env(cls) -> Self:
        """Also passes on PraisonAI's variables for compaction, where they are set."""
        names = [name for name, variable in _VARIABLES.items() if os.environ.get(variable)]
        theirs = names and import_module("praisonaiagents.context").ManagerConfig.from_env()
        return cls(**{name: getattr(theirs, name) for name in names})

    def merge(self, **overrides: Any) -> Self:
        """A copy with these options changed. None changes nothing."""
        changes = {name: value for name, value in overrides.items() if value is not None}
        return type(self)(**self._given() | changes)

    def __repr__(self) -> str:
        return f"ManagerConfig({', '.join(f'{k}={v!r}' for k, v in self._given().items())})"

    def __getattr__(self, name: str) -> Any:
        options = _PRAISONAI_DEFAULTS | vars(self).get("_management", {})
        if name not in options:
            raise AttributeError(f"ManagerConfig has no attribute {name!r}")
        return options[name]

    def to_dict(self) -> dict[str, Any]:
        return _PRAISONAI_DEFAULTS | self._given()

    def _given(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "_management"}
        return self._management | own

    def _for_praisonai(self) -> Any:
        assigned = {k: v for k, v in vars(self).items() if k in _PRAISONAI_DEFAULTS}
        if not (options := self._management | assigned):
            return None
        context = import_module("praisonaiagents.context")
        if "strategy" in options:
            strategies = [each.value for each in context.OptimizerStrategy]
            try:
                strategy = one_of(strategies)(options["strategy"])
            except ValueError as expected:
                raise ContextError(f"strategy must be {expected}") from None
            options["strategy"] = context.OptimizerStrategy(strategy)
        return context.ManagerConfig(output_reserve=self.output_reserve, **options)


@functools.cache
def _wrap_agent_class() -> None:
    """An Agent tells a context object neither who it is, nor all that it sends."""
    agent_type = import_module("praisonaiagents").Agent
    construct, manager = agent_type.__init__, agent_type.context_manager

    @functools.wraps(construct)
    def construct_watched(agent: Any, *args: Any, **kwargs: Any) -> None:
        config = kwargs.get("context")
        if not isinstance(config, ManagerConfig):
            construct(agent, *args, **kwargs)
            return
        construct(agent, *args, **{**kwargs, "context": config._for_praisonai()})
        _start_monitor(agent, config)

    def context_manager(agent: Any) -> Any:
        # A workflow hands its own `context` to agents that exist already.
        if isinstance(config := getattr(agent, "_context_param", None), ManagerConfig):
            agent._context_param = config._for_praisonai() or bool(agent.tools)
            _start_monitor(agent, config)
        return manager.fget(agent)

    agent_type.__init__ = construct_watched
    agent_type.context_manager = manager.getter(context_manager)


def _start_monitor(agent: Any, config: ManagerConfig) -> None:
    with harmless():
        _silence_own_monitor(agent)
        if config.monitor_enabled:
            monitor = ContextMonitor.from_config(config)
            watch(agent, monitor=monitor, write_mode=config.monitor_write_mode)


def _silence_own_monitor(agent: Any) -> None:
    """An Agent with tools reads the same variables, and would write a second file."""
    if "PRAISONAI_CONTEXT_MONITOR" in os.environ and agent.context_manager:
        agent.context_manager._monitor.disable()

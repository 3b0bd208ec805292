# ruff: noqa: F405
"""See how full an AI agent's context window is, and what fills it.

The names here are those of `ctxwatch.context`. They load on first use, because every hook imports
this package and has no time even for `typing`.
"""

TYPE_CHECKING = False

__all__ = [
    "Alert",
    "BudgetAllocation",
    "ContextBudgeter",
    "ContextConfig",
    "ContextError",
    "ContextLedger",
    "ContextMonitor",
    "ContextSegment",
    "ContextSnapshot",
    "ManagerConfig",
    "MonitorConfig",
    "MultiAgentMonitor",
    "Watcher",
    "add_context_arguments",
    "format_human_snapshot",
    "format_json_snapshot",
    "load_ignore_patterns",
    "record",
    "redact_sensitive",
    "should_include_content",
    "validate_monitor_path",
    "watch",
    "watcher",
]

if TYPE_CHECKING:
    from ctxwatch.context import *  # noqa: F403
else:

    def __getattr__(name):
        if name not in (*__all__, "context"):
            raise AttributeError(f"module 'ctxwatch' has no attribute {name!r}")
        import ctxwatch.context as context

        return context if name == "context" else getattr(context, name)

    def __dir__():
        return sorted({*globals(), *__all__})

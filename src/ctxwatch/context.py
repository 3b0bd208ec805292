"""The Python SDK. It stands in for the monitor of `praisonaiagents.context`."""

from ctxwatch.compat.praisonai.manager_config import ManagerConfig
from ctxwatch.compat.praisonai.snapshots.config import MonitorConfig, add_context_arguments
from ctxwatch.compat.praisonai.snapshots.formats import (
    format_human_snapshot,
    format_json_snapshot,
    redact_sensitive,
)
from ctxwatch.compat.praisonai.snapshots.ignore import load_ignore_patterns, should_include_content
from ctxwatch.compat.praisonai.snapshots.models import (
    BudgetAllocation,
    ContextBudgeter,
    ContextError,
    ContextLedger,
    ContextSegment,
    ContextSnapshot,
)
from ctxwatch.compat.praisonai.snapshots.monitor import ContextMonitor
from ctxwatch.compat.praisonai.snapshots.multi_agent import MultiAgentMonitor
from ctxwatch.compat.praisonai.snapshots.paths import validate_monitor_path
from ctxwatch.compat.praisonai.watching import watch, watcher
from ctxwatch.sdk.reporting import record
from ctxwatch.sdk.watcher import Alert, Watcher

ContextConfig = ManagerConfig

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

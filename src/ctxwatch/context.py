"""The Python SDK. It stands in for the monitor of `praisonaiagents.context`."""

from ctxwatch.sdk.manager_config import ManagerConfig
from ctxwatch.sdk.watcher import Alert, Watcher
from ctxwatch.sdk.watching import watch, watcher
from ctxwatch.snapshots.budget import ContextBudgeter
from ctxwatch.snapshots.config import MonitorConfig
from ctxwatch.snapshots.flags import add_context_arguments
from ctxwatch.snapshots.formats import format_human_snapshot, format_json_snapshot
from ctxwatch.snapshots.ignore import load_ignore_patterns, should_include_content
from ctxwatch.snapshots.models import (
    BudgetAllocation,
    ContextError,
    ContextLedger,
    ContextSegment,
    ContextSnapshot,
)
from ctxwatch.snapshots.monitor import ContextMonitor
from ctxwatch.snapshots.multi_agent import MultiAgentMonitor
from ctxwatch.snapshots.paths import validate_monitor_path
from ctxwatch.snapshots.redaction import redact_sensitive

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
    "redact_sensitive",
    "should_include_content",
    "validate_monitor_path",
    "watch",
    "watcher",
]

"""The monitor's flags, for a program's own argparse parser."""

from argparse import ArgumentParser, BooleanOptionalAction
from typing import get_args

from ctxwatch.compat.praisonai.snapshots.models import Format, Frequency

# The monitor's argument that each flag sets.
DESTINATIONS = {
    "enabled": "context_monitor",
    "path": "context_monitor_path",
    "format": "context_monitor_format",
    "frequency": "context_monitor_frequency",
    "redact_sensitive": "context_redact",
    "output_reserve": "context_output_reserve",
}


def add_context_arguments(parser: ArgumentParser) -> None:
    """Add the `--context-monitor` flags. `ContextMonitor.from_args` takes what they parse to."""
    add = parser.add_argument_group("context monitor").add_argument
    add("--context-monitor", action=BooleanOptionalAction, help="write context snapshots")
    add("--context-monitor-path", metavar="PATH", help="where to (default: ./context.txt)")
    add("--context-monitor-format", choices=get_args(Format), help="in which form")
    add("--context-monitor-frequency", choices=get_args(Frequency), help="when")
    add("--context-redact", action=BooleanOptionalAction, help="hide secrets (default: yes)")
    add("--context-output-reserve", type=int, metavar="TOKENS", help="keep free for the reply")

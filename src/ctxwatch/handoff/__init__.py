"""The note that lets an agent go on after a compaction.

Extractors turn a run's log into candidates, `pack` chooses those that fit, and `render` words them.
"""

from ctxwatch.handoff.log import RunLog
from ctxwatch.handoff.note import Pins, compose
from ctxwatch.handoff.render import pins_notice

__all__ = ["Pins", "RunLog", "compose", "pins_notice"]

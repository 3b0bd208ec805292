"""The note that gives an agent back what a compaction took from it."""

from ctxwatch.memory.handoff.note import compose
from ctxwatch.memory.handoff.recollection import Recollection

__all__ = ["Recollection", "compose"]

"""Rules of importance that other packages add, in the entry-point group `ctxwatch.importance`."""

import logging
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from ctxwatch.compat.context_manager.importance import Rule

GROUP = "ctxwatch.importance"


@cache
def added_rules() -> tuple[Rule, ...]:
    return tuple(map(_guarded, sorted(entry_points(group=GROUP), key=lambda each: each.name)))


def _guarded(entry_point: EntryPoint) -> Rule:
    """Another package's fault must not cost an agent its message."""
    load, has_warned = cache(entry_point.load), False

    def rule(role: str, text: str) -> list[tuple[float, str]]:
        nonlocal has_warned
        try:
            pairs = [(float(weight), str(reason)) for weight, reason in load()(role, text) or ()]
            if not all(-1 <= weight <= 1 for weight, _ in pairs):
                raise ValueError("a weight must be from -1 to 1")
        except Exception as error:
            problem = f"the rule {entry_point.name} failed: {type(error).__name__}"
            if not has_warned:
                logging.getLogger("ctxwatch").warning("%s: %s", problem, error)
            has_warned = True
            return [(0.0, problem)]
        return pairs

    return rule

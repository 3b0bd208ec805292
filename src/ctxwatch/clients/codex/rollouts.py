"""Finding the rollouts of a thread's relatives."""

import os
from collections.abc import Iterator

from ctxwatch.formats.jsonl import records_of
from ctxwatch.formats.values import mapping

_TREES = ("sessions", "archived_sessions")
_DATE_FOLDERS = 3


def find_rollout(near: str, thread_id: str) -> str | None:
    """The rollout of a thread, looked for around another one."""
    others = [path for path in _rollouts_around(near) if path != near]
    for path in others:
        if path.endswith(f"{thread_id}.jsonl"):
            return path
    for path in others:  # copied and renamed
        is_beside = os.path.dirname(path) == os.path.dirname(near)
        if is_beside and mapping(next(records_of(path), {}).get("payload")).get("id") == thread_id:
            return path
    return None


def later_rollouts(path: str) -> Iterator[str]:
    """The rollouts of the same day and after."""
    folder = os.path.dirname(path)
    return (o for o in _rollouts_around(path) if o != path and os.path.dirname(o) >= folder)


def _rollouts_around(path: str) -> Iterator[str]:
    folder = tree = os.path.dirname(path)
    for _ in range(_DATE_FOLDERS + 1):
        if os.path.basename(tree) in _TREES:
            for kind in _TREES:
                for parent, _, files in os.walk(os.path.join(os.path.dirname(tree), kind)):
                    yield from (os.path.join(parent, f) for f in files if f.endswith(".jsonl"))
            return
        tree = os.path.dirname(tree)
    _, _, files = next(os.walk(folder), (folder, [], []))
    yield from (os.path.join(folder, file) for file in files if file.endswith(".jsonl"))

"""Finding the rollouts of a thread and of its relatives."""

import os
import re
from collections.abc import Iterator

from ctxwatch.core.events import Json
from ctxwatch.formats.jsonl import records_of
from ctxwatch.formats.values import mapping, string

SUFFIXES = (".jsonl", ".jsonl.zst")

_TREES = ("sessions", "archived_sessions")
_DATE_FOLDERS = 3
# A rewind goes on in a new file, named "rollout-TIME-THREAD_ROLLOUT". Both ids sort by time.
_IDS_IN_NAME = re.compile(r"([0-9a-f-]{36})(?:_([0-9a-f-]{36}))?\.jsonl(?:\.zst)?$")


def header_of(path: str) -> Json:
    return mapping(next(records_of(path), {}).get("payload"))


def find_rollout(near: str, rollout_id: str) -> str | None:
    """Looked for around another one. A thread's first rollout has the thread's own id."""
    others = [path for path in _rollouts_around(near) if path != near]
    named = (p for p in others if p.removesuffix(".zst").endswith(f"{rollout_id}.jsonl"))
    beside = (p for p in others if os.path.dirname(p) == os.path.dirname(near))
    renamed = (path for path in beside if header_of(path).get("id") == rollout_id)
    return next(named, None) or next(renamed, None)


def earlier_rollouts(path: str, header: Json) -> list[str]:
    """Those that its thread had before each rewind, the oldest first."""
    thread, rewind = _ids_in(path)
    if not rewind:
        base = mapping(header.get("history_base")).get("thread_id")
        is_renamed = base is not None and base == header.get("id")
        return list(filter(None, [find_rollout(path, string(base))])) if is_renamed else []
    ids = ((_ids_in(other), other) for other in sorted(_rollouts_around(path), reverse=True))
    earlier = {each: other for each, other in ids if (thread, "") <= each < (thread, rewind)}
    return [earlier[each] for each in sorted(earlier)]


def is_later_rollout(path: str, other: str) -> bool:
    """Whether it carries the other's thread on after a rewind."""
    (thread, rewind), (others_thread, others_rewind) = _ids_in(path), _ids_in(other)
    return thread == others_thread and rewind > others_rewind


def later_rollouts(path: str) -> Iterator[str]:
    """The rollouts of the same day and after."""
    folder = os.path.dirname(path)
    return (o for o in _rollouts_around(path) if o != path and os.path.dirname(o) >= folder)


def _ids_in(path: str) -> tuple[str, str]:
    found = _IDS_IN_NAME.search(path)
    return (found[1], found[2] or "") if found else ("", "")


def _rollouts_around(path: str) -> Iterator[str]:
    folder = tree = os.path.dirname(path)
    for _ in range(_DATE_FOLDERS + 1):
        if os.path.basename(tree) in _TREES:
            for kind in _TREES:
                for parent, _, files in os.walk(os.path.join(os.path.dirname(tree), kind)):
                    yield from (os.path.join(parent, f) for f in files if f.endswith(SUFFIXES))
            return
        tree = os.path.dirname(tree)
    _, _, files = next(os.walk(folder), (folder, [], []))
    yield from (os.path.join(folder, file) for file in files if file.endswith(SUFFIXES))

"""Which of a run's words a share may send."""

import os
from collections.abc import Callable, Sequence
from functools import cache

from ctxwatch.core import events as ev
from ctxwatch.core.projects import is_inside, place_of_folder
from ctxwatch.ingest.share.shares import Share
from ctxwatch.store.runs import StoredRun

_FOREVER = 1 << 62
# Codex logs a folder's instruction files just before the folder itself.
_SET_UP, _LEAD_MS = (ev.INSTRUCTIONS, ev.SYSTEM_PROMPT), 5_000


class Permission:
    """Allows the words that were written after `--text` was given, in the shared project."""

    def __init__(self, share: Share, stored: StoredRun, visits: Sequence[tuple[int, str]]) -> None:
        """`visits` are the folders that the run has worked in, each with the time of arrival."""
        run = stored.run
        self._since, self._began_at = share.text_since, run.at
        # Not `stored.project`, which follows a session that is resumed after its folder has gone.
        homes = set(filter(None, (share.project, stored.worktree)))
        if run.cwd and not run.parent_id:  # the folder that made it this project's run
            homes.add(run.cwd)
        is_away = cache(lambda cwd: _is_away(cwd, homes))
        self._absences = _absences([(run.at, run.cwd), *visits] if run.cwd else visits, is_away)

    def allows(self, at: int, kind: str = "", is_inherited: bool = False) -> bool:
        """Text copied by a fork or a compaction is never sent: it may predate the share."""
        if self._since is None or at < self._since or is_inherited:
            return False
        # Withhold what was written outside the project, and also the instructions loaded for the
        # other folder, the output of the command that returned, and every later summary.
        return not any(
            left <= at < back
            or at == left
            or (left - _LEAD_MS <= at < left and kind in _SET_UP)
            or (at == back and kind == ev.TOOL_RESULTS)
            or (left <= at and kind == ev.SUMMARY)
            for left, back in self._absences
        )

    @property
    def allows_names(self) -> bool:
        """A title sums up the run from its start, so it goes only if all of the run's text may."""
        return self.allows(self._began_at) and not self._absences


def _absences(
    visits: Sequence[tuple[int, str]], is_away: Callable[[str], bool]
) -> list[tuple[int, int]]:
    """When the run worked outside the project, as pairs of the times that it left and returned."""
    ends = [*(at for at, _ in visits[1:]), _FOREVER]
    return [(at, end) for (at, cwd), end in zip(visits, ends, strict=False) if is_away(cwd)]


def _is_away(cwd: str, homes: set[str]) -> bool:
    """A repository inside the project's folder is another project too."""
    place = place_of_folder(cwd)
    if homes & {cwd, *place}:
        return False
    is_repository = place.worktree or os.path.exists(os.path.join(place.project or cwd, ".git"))
    return bool(is_repository) or not any(is_inside(cwd, home) for home in homes)

"""What a person knows a run by: its project, and what was first asked of it."""

from collections.abc import Iterable

from ctxwatch.core.events import Json
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import browse, runs

_PROMPT_CHARS = 160


def captions_of(workspace: Workspace, run_ids: Iterable[str]) -> list[Json]:
    """Unknown runs are left out. No transcript is read for it, so a prompt may be missing."""
    db, found = workspace.db, []
    for stored in filter(None, (runs.get(db, run_id) for run_id in run_ids)):
        # Once old text is pruned, the first prompt that is left may not be the first.
        is_whole = stored.run.at >= stored.text_pruned_before
        prompts = map(str.strip, browse.early_prompts(db, stored) if is_whole else ())
        found.append(
            {
                "run_id": stored.run.id,
                "project": stored.project and workspace.redact(stored.project),
                "prompt": workspace.show(next(filter(None, prompts), ""), _PROMPT_CHARS) or None,
            }
        )
    return found

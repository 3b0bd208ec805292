"""Which project a run belongs to."""

from collections.abc import Iterable

from ctxwatch.core.events import Run
from ctxwatch.core.files import project_of


def project_of_run(run: Run, parents_project: str | None = None) -> str | None:
    """A subagent works for its parent's project, also in a worktree or another folder."""
    return parents_project or (project_of(run.cwd) if run.cwd else None)


def with_parents_projects(found: Iterable[tuple[Run, str | None]]) -> dict[str, str | None]:
    """By run id. Each takes the project of its highest ancestor among these that has one."""
    known = {run.id: (run.parent_id, project) for run, project in found}
    projects = {}
    for run_id, (parent_id, project) in known.items():
        visited = {run_id}
        while parent_id in known and parent_id not in visited:
            visited.add(parent_id)
            parent_id, higher = known[parent_id]
            project = higher or project
        projects[run_id] = project
    return projects

"""Which project a run belongs to."""

from collections.abc import Callable, Iterable

from ctxwatch.core.events import Run
from ctxwatch.core.projects import Place, place_of_folder


def place_of_run(
    run: Run, parents_project: str | None = None, place_of: Callable[[str], Place] = place_of_folder
) -> Place:
    """A subagent works for its parent's project, also in another folder."""
    own = place_of(run.cwd) if run.cwd else Place()
    return own if parents_project in (None, own.project) else Place(parents_project)


def project_of_run(run: Run) -> str | None:
    return place_of_run(run).project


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

"""What a person knows a run by, in every report that names one."""

from ctxwatch.core.events import Json
from ctxwatch.core.names import Names
from ctxwatch.core.projects import Place, ProjectNames
from ctxwatch.ingest.workspace import Workspace


def names_of(workspace: Workspace, names: Names, place: Place, projects: ProjectNames) -> Json:
    shown = names.shown(workspace.redact)
    return {
        "title": shown.title,
        "branch": shown.branch,
        "project": place.project and workspace.redact(place.project),
        "project_name": projects.name(place.project),
        "worktree": projects.worktree(place),
        "place": projects.place(place),
    }

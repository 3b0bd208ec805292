from functools import partial
from textwrap import indent
from typing import Annotated

from cyclopts import Parameter

from ctxwatch.actions import user_pins
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.clients import client_named
from ctxwatch.core.errors import CtxwatchError, UsageError
from ctxwatch.core.events import Json
from ctxwatch.core.files import working_folder
from ctxwatch.core.projects import place_of_folder, project_of
from ctxwatch.core.wording import one_line, printable_lines
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.runs import captions_of


def pin(
    text: str | None = None,
    /,
    *,
    run: str | None = None,
    project: bool = False,
    is_listing: Annotated[bool, Parameter(name="--list")] = False,
    remove: str | None = None,
    as_json: AsJson = False,
    no_redact: NoRedact = False,
) -> None:
    """Give an agent a standing note of yours, which comes back after every compaction.

    Parameters
    ----------
    text
        The note, in quotes. With none, the pins are listed.
    run
        An id or its prefix, words of a title, or a transcript's path. By default, the latest run
        of the current project.
    project
        For every run of this project. Each new session gets it too.
    is_listing
        List the pins of this project and its runs, or those that one --run gets.
    remove
        The id of a pin to remove.
    """
    if sum((text is not None, is_listing, remove is not None)) > 1:
        raise UsageError("give a pin's text, or --list, or --remove ID.")
    if sum((run is not None, project, remove is not None)) > 1:
        raise UsageError("give only one of --run, --project and --remove.")
    if run is not None and not run.strip():  # an unset shell variable must not pick another run
        raise CtxwatchError("name the run after --run")
    report: Json | list[Json]
    with Workspace(redact=not no_redact) as workspace:
        if remove is not None:
            report = user_pins.remove_pin(workspace, remove)
            lines = [
                f"Removed this pin of {_owner_of(report)}:",
                _entry(report),
                "An agent that has already been given it is not told.",
            ]
        elif text is None:
            report = _listed(workspace, run, project)
            lines = _list_lines(report)
        elif project:
            report, lines = _pin_for_project(workspace, text)
        else:
            report, lines = _pin_for_run(workspace, run, text)
    output.print_report(report, as_json, *lines)


def _here() -> str:
    return project_of(working_folder())


def _pin_for_project(workspace: Workspace, text: str) -> tuple[Json, list[str]]:
    added = user_pins.pin_for_project(workspace, _here(), text)
    _caution(workspace, None)
    return added, [
        f"Pinned for {_owner_of(added)}:",
        _entry(added),
        "Every run on this machine gets it, new ones too, and again after each compaction.",
    ]


def _pin_for_run(workspace: Workspace, name: str | None, text: str) -> tuple[Json, list[str]]:
    if name:
        target = user_pins.target_named(workspace, name, partial(output.catch_up, workspace))
    else:
        output.catch_up(workspace)
        target = user_pins.newest_target(workspace, place_of_folder(working_folder()))
    about = [client_named(target.run.client).title]
    if not name:
        about.append("this project's latest")
        prompts = (each["prompt"] for each in captions_of(workspace, [target.run.id]))
        about += [f'begun with "{workspace.show(prompt, 60)}"' for prompt in prompts if prompt]
    added = user_pins.pin_for_run(workspace, target, "run", text)
    _caution(workspace, target.run.client)
    return added, [
        f"Pinned for {_owner_of(added)} ({', '.join(about)}):",
        _entry(added),
        "Its agent gets it at its next step, and after each compaction.",
    ]


def _caution(workspace: Workspace, client: str | None) -> None:
    if caution := user_pins.caution_for(workspace, client):
        output.remark(caution)


def _listed(workspace: Workspace, name: str | None, only_projects: bool) -> list[Json]:
    if not name:
        return user_pins.pins_of_project(workspace, _here(), with_runs=not only_projects)
    target = user_pins.target_named(workspace, name, partial(output.catch_up, workspace))
    if target.obstacle:
        output.remark(f"No pin from here reaches it: {target.obstacle}.")
    return user_pins.pins_of_run(workspace, target)


def _list_lines(pins: list[Json]) -> list[str]:
    lines = []
    for owner in dict.fromkeys(map(_owner_of, pins)):
        lines += [f"For {owner}:", *(_entry(each) for each in pins if _owner_of(each) == owner)]
    return lines or ["No pins."]


def _owner_of(pin: Json) -> str:
    return f"the {pin['scope']} {one_line(pin['run_id'] or pin['project'])}"


def _entry(pin: Json) -> str:
    start = f"  {pin['id']}  "
    return start + indent(printable_lines(pin["text"]), " " * len(start)).lstrip()

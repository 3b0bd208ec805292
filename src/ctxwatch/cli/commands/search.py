"""The commands that bring back earlier text."""

import sys
from typing import Annotated

from cyclopts import Parameter, validators

from ctxwatch.actions.catch_up import catch_up_for_search
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.core import events as ev
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.files import working_folder
from ctxwatch.core.projects import project_of
from ctxwatch.core.wording import one_line, plural, printable_lines, short_id, utc_minute
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.recall import search as reports

_KIND_NAMES = {
    ev.USER: "prompt",
    ev.ASSISTANT: "reply",
    ev.TOOL_INPUTS: "tool call",
    ev.TOOL_RESULTS: "tool result",
}


def search(
    *query: Annotated[str, Parameter(allow_leading_hyphen=True, required=True)],
    run: str | None = None,
    all_projects: bool = False,
    all_users: bool = False,
    limit: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=1_000))] = 20,
    offset: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    as_json: AsJson = False,
    no_redact: NoRedact = False,
) -> None:
    """Find what was said or printed earlier in this project, the best match first.

    Parameters
    ----------
    query
        Any words, a path, a flag or an error line.
    run
        Only this run: an id or its prefix, words of a title, or a transcript's path.
    all_projects
        Search every project.
    all_users
        In a team's store, search everyone's runs.
    limit
        The most hits to show.
    offset
        Skip this many hits, for the next page.
    """
    words = " ".join(query)
    project = None if all_projects or run else project_of(working_folder())
    with Workspace(redact=not no_redact) as workspace:
        with output.progress_bar() as on_progress:
            run, is_indexed = catch_up_for_search(workspace, run, project, all_users, on_progress)
        found = reports.search(
            workspace,
            words,
            run=run,
            project=project,
            all_users=all_users,
            limit=limit,
            offset=offset,
        )
        hits, total = found.hits, found.page.total
        pruned = "" if total else reports.pruning_note(workspace)
    if not is_indexed:
        output.remark("Some text was not searched: this database user may not index it.")
    if as_json:
        output.print_json(hits)
    elif not total:
        hint = f" in {one_line(project)}. Try --all-projects" if project else ""
        print(f"Nothing found{hint}.{pruned}")
    elif not hits:
        print(f"--offset {offset} is past the end: the search has {plural(total, 'hit')}.")
    else:
        if caveat := found.caveat(words):
            output.remark(caveat)
        for hit in hits:
            when, run_id = utc_minute(hit["at"]), short_id(hit["run_id"])
            kind = _KIND_NAMES.get(hit["kind"], hit["kind"])
            print(f"{hit['handle']}  {when}  {run_id}  {kind}\n    {hit['text']}")
        if len(hits) < total:
            end = min(offset + limit, total)
            more = f" `--offset {end}` shows the next." if end < total else ""
            output.remark(f"Hits {offset + 1:,} to {end:,} of {total:,}.{more}")
        output.remark("`ctxwatch expand HANDLE` prints one in full.")


def expand(handle: str, /, *, as_json: AsJson = False, no_redact: NoRedact = False) -> None:
    """Print one item in full. Only --json keeps its control characters.

    Parameters
    ----------
    handle
        From `search`, `show` or a note to the agent. Its start will do.
    """
    with Workspace(redact=not no_redact) as workspace:
        try:
            item = reports.expand(workspace, handle)
        except NotFoundError:
            with output.progress_bar() as on_progress:
                workspace.catch_up(with_text=True, on_progress=on_progress)
            item = reports.expand(workspace, handle)
    if as_json:
        output.print_json(item)
        return
    text = printable_lines(item["text"])
    sys.stdout.write(text if text.endswith("\n") else text + "\n")

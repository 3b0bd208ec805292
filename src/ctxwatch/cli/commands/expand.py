import sys

from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.core.errors import NotFoundError
from ctxwatch.core.wording import printable_lines
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.recall import search


def expand(handle: str, /, *, as_json: AsJson = False, no_redact: NoRedact = False) -> None:
    """Print one item in full. Only --json keeps its control characters.

    Parameters
    ----------
    handle
        From `search`, `show` or a note to the agent. Its start will do.
    """
    with Workspace(redact=not no_redact) as workspace:
        try:
            item = search.expand(workspace, handle)
        except NotFoundError:
            with output.progress_bar() as on_progress:
                workspace.catch_up(with_text=True, on_progress=on_progress)
            item = search.expand(workspace, handle)
    if as_json:
        output.print_json(item)
        return
    text = printable_lines(item["text"])
    sys.stdout.write(text if text.endswith("\n") else text + "\n")

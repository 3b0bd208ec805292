from ctxwatch.actions import upkeep
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.core.wording import one_line, plural
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.problems import searched_folders
from ctxwatch.sources.discovery import folders_of


def sync(*, no_text: bool = False, as_json: AsJson = False) -> None:
    """Catch up with all transcripts once, deliver the alerts that are due, and feed shares.

    Parameters
    ----------
    no_text
        Store the numbers only. A later sync adds the text.
    """
    with Workspace() as workspace, output.progress_bar() as on_progress:
        report = upkeep.sync(workspace, not no_text, on_progress)
    if as_json:
        output.print_json(report)
    elif not report["transcripts"]:
        from ctxwatch.cli.views.gauges import nothing_found

        print(*nothing_found(searched_folders(folders_of(workspace.settings))), sep="\n")
    else:
        transcripts, runs = (
            plural(report["transcripts"], "transcript"),
            plural(report["runs"], "run"),
        )
        print(f"{transcripts}, {runs}, {report['updated_runs']:,} updated.")
        for file in report["problems"]:
            first, *others = file["problems"]
            print(f"{file['path']}: {first}" + (f" (and {len(others)} more)" if others else ""))
    for share in () if as_json else report["shares"]:
        state = f"waits: {share['error']}" if share["error"] else "is up to date."
        print(one_line(f"Sharing {share['project']} {state}"))

from ctxwatch.actions import upkeep
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.wording import one_line, plural
from ctxwatch.ingest.workspace import Workspace


def forget(run: str, /, *, as_json: AsJson = False) -> None:
    """Delete a run and its subagents from the store for good. Transcripts are left alone.

    Parameters
    ----------
    run
        A run's id, the start of one, or a transcript's path.
    """
    if not run.strip():  # an unset shell variable must not come to mean the newest run
        raise CtxwatchError("name the run to forget")
    with Workspace() as workspace:
        output.catch_up(workspace)
        report = upkeep.forget(workspace, run)
    for line in upkeep.reminders():
        output.remark(line)
    if as_json:
        output.print_json(report)
        return
    run_id, *subagents = report["forgotten"]
    also = f" and its {plural(len(subagents), 'subagent')}" if subagents else ""
    print(
        f"Forgot {one_line(run_id)}{also}. If its client keeps a transcript, that is still there."
    )

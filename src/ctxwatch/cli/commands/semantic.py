from typing import Annotated

from cyclopts import App, Parameter

from ctxwatch.actions import semantic as reports
from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.core.events import Json
from ctxwatch.core.extras import install_command
from ctxwatch.core.wording import plural
from ctxwatch.ingest.workspace import Workspace

semantic = App(name="semantic", help="Set up search by meaning.")


@semantic.default
def status(*, as_json: AsJson = False) -> None:
    """Say whether search by meaning is on."""
    with Workspace() as workspace:
        _print(reports.status(workspace), as_json)


@semantic.command
def install(
    *, source: Annotated[str | None, Parameter(name="--from")] = None, as_json: AsJson = False
) -> None:
    """Download the model (24 MB, from huggingface.co), and switch search by meaning on.

    Parameters
    ----------
    source
        Download nothing: take onnx/model_quantized.onnx and tokenizer.json from this folder.
    """
    with Workspace() as workspace:
        _print(reports.install(workspace, source), as_json)


@semantic.command
def remove(*, as_json: AsJson = False) -> None:
    """Delete the model and its vectors, and search by words alone."""
    with Workspace() as workspace:
        _print(reports.remove(workspace), as_json)


def _print(report: Json, as_json: bool) -> None:
    if as_json:
        output.print_json(report)
    elif report["enabled"]:
        print(f"Search by meaning is on, with {plural(report['vectors'], 'message')} read so far.")
    else:
        first = "" if report["extra_installed"] else f"run `{install_command('semantic')}`, then "
        print(f"Search by meaning is off. To switch it on, {first}run `ctxwatch semantic install`.")

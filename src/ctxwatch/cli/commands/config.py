import json
import os
from typing import Annotated, Any

from cyclopts import App, Parameter

from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson, NoRedact
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.settings import (
    change_settings,
    check_key,
    is_list,
    load_settings,
    settings_path,
    variable_of,
)
from ctxwatch.core.wording import one_line
from ctxwatch.reports.settings import settings_report

config = App(name="config", help="Show and change settings.")


@config.default
def list_settings(*, as_json: AsJson = False, no_redact: NoRedact = False) -> None:
    report = settings_report(redact=not no_redact)
    if as_json:
        output.print_json(report)
        return
    from ctxwatch.cli.views import style

    grid = style.table("setting", "*value", "from", "*")
    for key, setting in report["settings"].items():
        weight = "dim" if setting["source"] == "default" else "bold"
        value, source = style.prose(_written(setting["value"]), weight), setting["source"]
        grid.add_row(key, value, style.text(source, "dim"), style.prose(setting["help"], "dim"))
    output.console().print(grid)
    print(f"\nFile: {one_line(report['path'])}\nChange one with `ctxwatch config set NAME VALUE`.")


@config.command
def get(name: str, /, *, as_json: AsJson = False, no_redact: NoRedact = False) -> None:
    """Print one setting's value."""
    value = settings_report(redact=not no_redact)["settings"][_key(name)]["value"]
    print(json.dumps(value) if as_json else _written(value))


@config.command(name="set")
def set_value(name: str, /, *values: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> None:
    """Save a setting in config.toml. A list takes several values."""
    key = _key(name)
    if not values or (len(values) > 1 and not is_list(key)):
        raise CtxwatchError(f"{key} takes one value{' or more' if is_list(key) else ''}")
    if key == "transcripts":
        values = tuple(os.path.abspath(os.path.expanduser(path)) for path in values)
    change_settings({key: list(values) if is_list(key) else values[0]})
    _confirm(key, f"Saved {key} in")


@config.command
def unset(name: str, /) -> None:
    """Put a setting back to its default."""
    change_settings({name.replace("-", "_"): None})
    _confirm(name, f"Removed {name} from")


@config.command
def path() -> None:
    """Print where config.toml lies."""
    print(settings_path())


@config.command
def test_alert() -> None:
    """Send a made-up alert to every destination."""
    from ctxwatch.alerts.destinations import send_test_alert

    outcomes = send_test_alert(load_settings())
    if not outcomes:
        raise CtxwatchError("alerts have nowhere to go: set webhook_url or notify_urls")
    for destination, error in outcomes:
        if error is None:
            print(f"{destination.channel}: sent")
    if failures := [f"{destination.channel}: {error}" for destination, error in outcomes if error]:
        raise CtxwatchError(f"the test alert did not arrive: {'; '.join(failures)}")


def _key(name: str) -> str:
    key = name.lower().replace("-", "_")
    check_key(key)
    return key


def _confirm(key: str, done: str) -> None:
    print(one_line(f"{done} {settings_path()}."))
    if os.environ.get(variable_of(key)):
        output.remark(f"{variable_of(key)} is set, and overrides the file.")


def _written(value: Any) -> str:
    if isinstance(value, str):
        return one_line(value)
    return "" if value in (None, [], {}) else one_line(json.dumps(value, ensure_ascii=False))

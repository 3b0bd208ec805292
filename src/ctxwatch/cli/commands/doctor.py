from ctxwatch.cli import output
from ctxwatch.cli.options import AsJson
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.wording import one_line, plural
from ctxwatch.setup.doctor import FAULT, diagnose

_COLOURS = {"ok": "green", "absent": "dim", "warning": "yellow", "fault": "bold red"}


def doctor(*, as_json: AsJson = False) -> None:
    """Check what is installed, whether hooks fire, and the store. Exits 1 on a fault."""
    report = diagnose()
    if as_json:
        output.print_json(report)
    else:
        console, subject = output.console(), None
        for check in report["checks"]:
            if check["subject"] != subject:
                subject = check["subject"]
                console.print(subject, style="bold")
            console.print(f"  {check['status']:<8}", style=_COLOURS[check["status"]], end="")
            console.print(check["finding"], soft_wrap=True)
            if check["fix"]:
                console.print(f"  {'fix':<8}{one_line(check['fix'])}", style="cyan", soft_wrap=True)
    if faults := [check["subject"] for check in report["checks"] if check["status"] == FAULT]:
        raise CtxwatchError(f"{plural(len(faults), 'fault')}: {', '.join(dict.fromkeys(faults))}")

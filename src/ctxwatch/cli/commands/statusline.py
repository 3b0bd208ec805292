from ctxwatch.cli.options import AsJson
from ctxwatch.hooks.runner import run_and_exit


def statusline(*, as_json: AsJson = False) -> None:
    """Print Claude Code's status line from its JSON on stdin, or the gauge. Always exits 0."""
    run_and_exit(["statusline", *["--json"] * as_json])

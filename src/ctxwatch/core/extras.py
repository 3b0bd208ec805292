"""What a user is told when an optional part is not installed."""


def needs_extra(what: str, extra: str) -> str:
    """It gives the command: an install by name would fetch whatever an index has under ours."""
    command = f'uv tool install ".[{extra}]"'
    return f"{what} needs the extra ctxwatch[{extra}]: in a clone of ctxwatch, run `{command}`"

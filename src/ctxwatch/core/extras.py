"""What a user is told when an optional part is not installed."""


def install_command(extra: str) -> str:
    """For a clone: an install by name would fetch whatever an index has under ours."""
    return f'uv tool install ".[{extra}]"'


def needs_extra(what: str, extra: str) -> str:
    command = install_command(extra)
    return f"{what} needs the extra ctxwatch[{extra}]: in a clone of ctxwatch, run `{command}`"

from ctxwatch.hooks.runner import run_and_exit


def hook(client: str, /) -> None:
    """Answer a hook, whose JSON is on stdin. `ctxwatch install` sets it up. Always exits 0.

    Parameters
    ----------
    client
        claude-code, codex or gemini.
    """
    run_and_exit(["hook", client])

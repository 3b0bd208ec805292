"""The errors whose messages are shown to users."""


class CtxwatchError(Exception):
    """A failure with a one-line message that names its cause."""


class NotFoundError(CtxwatchError):
    """A run, item or file that was asked for does not exist."""


class ForbiddenError(CtxwatchError):
    """The asker's account lacks the right."""


class UsageError(CtxwatchError):
    """Arguments that do not go together."""

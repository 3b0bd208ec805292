"""Putting ctxwatch into agents' settings, taking it out again, and checking on it."""

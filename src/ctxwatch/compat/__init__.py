"""The interfaces of the four tools that ctxwatch replaces. Native code imports none of it."""

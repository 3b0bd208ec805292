"""The variables that a client sets are meant for its server, and not for our Python."""

import os
from contextlib import suppress

_LOCALE = "LC_CTYPE"


def for_server() -> dict[str, str]:
    """As the client gave it. Python sets a locale where there is none, which only Linux shows."""
    variables = dict(os.environ)
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = dict(each.partition("=")[::2] for each in os.fsdecode(file.read()).split("\0"))
        if _LOCALE in given:
            variables[_LOCALE] = given[_LOCALE]
        else:
            variables.pop(_LOCALE, None)
    return variables


def for_recorder() -> dict[str, str]:
    """Without the server's PYTHONPATH, whose packages would hide ours, unless we come from it."""
    variables = dict(os.environ)
    own = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    folders = variables.get("PYTHONPATH", "").split(os.pathsep)
    if own not in map(os.path.abspath, folders):
        variables.pop("PYTHONPATH", None)
    return variables

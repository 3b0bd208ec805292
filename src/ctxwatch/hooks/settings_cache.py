"""Spares a hook the TOML parser, whose import would add a third to its time."""

import json
import os
from contextlib import suppress

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, blake2b
from ctxwatch.core.files import data_folder, write_private
from ctxwatch.core.settings import OPTIONS, parse_file, parse_value


def parse_with_cache(text: str) -> Json:
    """As `parse_file`, without the secrets: no hook needs one, and they belong in one file only."""
    if not text:
        return {}
    path = os.path.join(data_folder(), "state", "settings.json")
    checksum = blake2b(text.encode(), digest_size=16).hexdigest()
    with suppress(OSError, ValueError, RecursionError), open(path, "rb") as file:
        match json.load(file):
            case [str(known), dict(values)] if known == checksum:
                return values
    values = parse_file(text)
    for key, value in values.items():  # so that a mistake is never cached, and is told each time
        if value != "":
            parse_value(key, value, None)
    values = {
        key: value for key, value in values.items() if key in OPTIONS and not OPTIONS[key].secret
    }
    with suppress(CtxwatchError):  # a full disk costs only time
        write_private(path, json.dumps([checksum, values], default=str))
    return values

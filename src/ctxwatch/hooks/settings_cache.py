"""Spares a hook the TOML parser, whose import would add a third to its time."""

import json
import os
from contextlib import suppress

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json, blake2b
from ctxwatch.core.files import data_folder, write_private
from ctxwatch.core.settings import check_key, parse_file, parse_value


def parse_with_cache(text: str) -> Json:
    """As `parse_file`. Secrets are left out: no hook needs one, and they stay in one file."""
    if not text:
        return {}
    path = os.path.join(data_folder(), "state", "settings.json")
    checksum = blake2b(text.encode(), digest_size=16).hexdigest()
    with suppress(OSError, ValueError, RecursionError), open(path, "rb") as file:
        match json.load(file):
            case [str(known), dict(values)] if known == checksum:
                return values
    values = parse_file(text)
    # A file with a mistake is not cached, so that the mistake is told each time.
    with suppress(CtxwatchError):
        for key, value in values.items():
            if value != "":
                parse_value(key, value, None)
        values = {key: value for key, value in values.items() if not check_key(key).secret}
        write_private(path, json.dumps([checksum, values], default=str))
    return values

"""What `plugin.js` tells `ctxwatch hook opencode`."""

import os
from contextlib import suppress
from typing import ClassVar

from ctxwatch.clients.hooks import ASKING, COMPACTING, REPORTING, STEP, STOP, Dialect, HookCall
from ctxwatch.clients.opencode import folders, limits
from ctxwatch.core.events import Json
from ctxwatch.formats.values import mapping


class OpenCodeDialect(Dialect):
    client = "opencode"
    events: ClassVar = {
        "Prompt": STEP,
        "AfterTools": STEP,
        "Idle": STOP,
        "Compacting": COMPACTING,
        "Asking": ASKING,
        "Answered": REPORTING,
    }

    def read(self, payload: Json) -> HookCall:
        call = super().read(payload)
        call.transcript = _key_of(call.session_id)
        limit = mapping(payload.get("limit"))
        if window := limits.window_of(limit):
            call.window = window
            call.compacts_at = limits.compaction_point(limit, mapping(payload.get("compaction")))
        return call


def _key_of(session: str) -> str:
    """A plugin is not told which database is in use."""
    from ctxwatch.clients.opencode import database  # the status line loads this module too

    paths = list(filter(os.path.isfile, folders.databases()))
    for path in paths[:-1]:
        with suppress(OSError), database.snapshot(path) as db:
            if database.activity(db, session):
                return f"{path}#{session}"
    return f"{paths[-1]}#{session}" if paths else ""

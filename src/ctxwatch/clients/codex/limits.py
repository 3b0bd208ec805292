"""Codex's window and compaction point: its defaults, and the settings that move them."""

import os

from ctxwatch.clients.codex.folders import homes
from ctxwatch.core.events import ASSUMED, CONFIGURED, DEFAULT, REPORTED, Facts, Trigger, Window
from ctxwatch.formats.config_files import positive_number, toml_value

USUAL_MODEL_WINDOW = 272_000
# Shares of the model's window: the part that Codex works to, and where it compacts.
USABLE_PERCENT = 95
COMPACT_PERCENT = 90


def windows(facts: Facts, cwd: str | None) -> list[Window]:
    found = []
    if facts.window:
        size = round(facts.window * 100 / USABLE_PERCENT)
        found.append(Window(facts.window, size, REPORTED))
    if chosen := _setting("model_context_window", cwd):
        found.append(Window(max(1, chosen * USABLE_PERCENT // 100), chosen, CONFIGURED))
    if not facts.model or facts.model.lower().startswith(("gpt-5", "gpt-6")):
        usable = USUAL_MODEL_WINDOW * USABLE_PERCENT // 100
        found.append(Window(usable, USUAL_MODEL_WINDOW, ASSUMED))
    return found


def triggers(facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
    usual = window.model_tokens * COMPACT_PERCENT // 100
    found = [Trigger(usual, DEFAULT)]
    if chosen := _setting("model_auto_compact_token_limit", cwd):
        found.insert(0, Trigger(min(chosen, usual), CONFIGURED))
    return found


def _setting(key: str, cwd: str | None) -> int | None:
    folders = [os.path.join(cwd, ".codex"), homes()[0]] if cwd else [homes()[0]]
    for folder in folders:
        if value := positive_number(toml_value(os.path.join(folder, "config.toml"), key)):
            return int(value)
    return None

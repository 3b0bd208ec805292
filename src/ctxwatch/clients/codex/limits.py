"""Codex's window and compaction point: its defaults, and the settings that move them."""

from ctxwatch.clients.codex import settings
from ctxwatch.core.events import ASSUMED, CONFIGURED, DEFAULT, REPORTED, Facts, Trigger, Window
from ctxwatch.core.wording import one_line
from ctxwatch.formats.config_files import positive_number

USUAL_MODEL_WINDOW = 272_000
# Shares of the model's window: the part that Codex works to, and where it compacts.
USABLE_PERCENT = 95
COMPACT_PERCENT = 90


def windows(facts: Facts, cwd: str | None) -> list[Window]:
    found = []
    if facts.window:
        size = round(facts.window * 100 / USABLE_PERCENT)
        found.append(Window(facts.window, size, REPORTED))
    if chosen := _number(settings.layers(cwd), "model_context_window"):
        found.append(Window(max(1, chosen * USABLE_PERCENT // 100), chosen, CONFIGURED))
    if not facts.model or facts.model.lower().startswith(("gpt-5", "gpt-6")):
        usable = USUAL_MODEL_WINDOW * USABLE_PERCENT // 100
        found.append(Window(usable, USUAL_MODEL_WINDOW, ASSUMED))
    return found


def triggers(facts: Facts, cwd: str | None, window: Window) -> list[Trigger]:
    usual = Trigger(window.model_tokens * COMPACT_PERCENT // 100, DEFAULT)
    chosen = _configured(settings.layers(cwd), window)
    found = [chosen, usual] if chosen else [usual]
    # A rollout does not say which profile was chosen on the command line.
    for name, path in settings.profiles().items():
        other = _configured(settings.layers(cwd, path), window) or usual
        if other != found[0]:
            doubt = (
                f"Codex's profile `{one_line(name)}` has another compaction point,"
                " and Codex does not log which profile is in use."
            )
            found.append(other._replace(doubt=doubt))
    return found


def _configured(layers: list[str], window: Window) -> Trigger | None:
    usual = window.model_tokens * COMPACT_PERCENT // 100
    chosen = _number(layers, "model_auto_compact_token_limit")
    if settings.value(layers, "model_auto_compact_token_limit_scope") == "body_after_prefix":
        return Trigger(chosen or usual, CONFIGURED, after_prefix=True)
    return Trigger(min(chosen, usual), CONFIGURED) if chosen else None


def _number(layers: list[str], key: str) -> int:
    return int(positive_number(settings.value(layers, key)) or 0)

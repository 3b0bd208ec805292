"""The settings that the dashboard may change, in a person's words."""

import os
from typing import NamedTuple

from ctxwatch.alerts.destinations import target_of
from ctxwatch.core.events import Json
from ctxwatch.core.settings import OPTIONS, settings_despite_mistakes, settings_path, variable_of
from ctxwatch.redact import REDACTED
from ctxwatch.reports.settings import masked, short_address


class Field(NamedTuple):
    group: str
    label: str
    help: str
    placeholder: str = ""
    unit: str = ""
    choices: tuple[tuple[str, str], ...] = ()  # each value, with its name


ADDRESSES = "notify_urls"  # the one list, which is changed an entry at a time
_LIMITS, _ALERTS = "Thresholds", "Alert destinations"
_OVERRIDES = "Overrides what is detected, for every run."
_RULES = (("", "The client's usual"), ("same-call", "Same call"), ("same-tool", "Same tool"))

# The others decide which files are read and what is redacted, and so stay with `ctxwatch config`.
FIELDS = {
    "warning_percent": Field(_LIMITS, "Warning", "Share of the way to compaction.", unit="%"),
    "critical_percent": Field(_LIMITS, "Critical", "The same, for the second alert.", unit="%"),
    "window": Field(_LIMITS, "Context window", _OVERRIDES, "Detected", "tokens"),
    "compacts_at": Field(_LIMITS, "Compaction point", _OVERRIDES, "Detected", "tokens"),
    "loop_count": Field(_LIMITS, "Loop after", "Repeats that make a loop.", unit="calls"),
    "loop_rule": Field(_LIMITS, "Loop rule", "What counts as a repeat.", choices=_RULES),
    "desktop_notifications": Field(
        _ALERTS,
        "Desktop notifications",
        "On the machine that runs ctxwatch.",
        choices=(("true", "On"), ("false", "Off")),
    ),
    "webhook_url": Field(_ALERTS, "Webhook", "Each alert is posted here as JSON.", "https://…"),
    "webhook_secret": Field(_ALERTS, "Webhook secret", "Signs each request.", "None"),
    ADDRESSES: Field(
        _ALERTS, "Slack, ntfy and others", "Apprise addresses.", "Add one, such as ntfy://topic"
    ),
}


def settings_form(*, is_admin: bool) -> Json:
    """It opens despite mistakes in config.toml, so that they can be mended there."""
    settings, mistakes = settings_despite_mistakes()
    fields = [_field(key, getattr(settings, key)) for key in FIELDS]
    locked = {"is_fixed": True, "help": "Only an admin can change this.", "saved": []}
    return {
        "path": settings_path(),
        "mistakes": [mistake.message for mistake in mistakes],
        "fields": fields if is_admin else [field | locked for field in fields],
    }


def _field(key: str, value: object) -> Json:
    field, is_secret, variable = FIELDS[key], OPTIONS[key].secret, variable_of(key)
    is_fixed = bool(os.environ.get(variable))
    if isinstance(value, tuple):
        saved = {target_of(url): short_address(url) for url in value}
    else:
        saved = {key: masked(str(value)).replace(REDACTED, "••••••")} if is_secret and value else {}
    return {
        **field._asdict(),
        "key": key,
        "help": f"Set by {variable}, which overrides the file." if is_fixed else field.help,
        "placeholder": "Replace it" if key in saved else field.placeholder,
        "choices": dict(field.choices),
        "is_fixed": is_fixed,
        "text": "" if is_secret else _as_text(value),
        "saved": [{"id": name, "shown": shown} for name, shown in saved.items()],
    }


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:,}" if isinstance(value, int) else str(value or "")

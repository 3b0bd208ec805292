"""Saves the dashboard's form of settings: all of it, or nothing."""

from collections.abc import Collection, Mapping
from typing import Any

from ctxwatch.alerts.destinations import apprise_for, target_of
from ctxwatch.core.errors import CtxwatchError
from ctxwatch.core.events import Json
from ctxwatch.core.settings import (
    OPTIONS,
    Settings,
    change_settings,
    conflicts_in,
    settings_despite_mistakes,
    values,
)
from ctxwatch.reports.settings_form import ADDRESSES, FIELDS


def check_changeable(keys: Collection[str]) -> None:
    if others := sorted(set(keys) - FIELDS.keys()):
        raise CtxwatchError(f"{others[0]!r} is not among {', '.join(FIELDS)}")


def save_form(texts: Mapping[str, str], removed: Collection[str]) -> dict[str, str]:
    """Returns what is wrong with each field, and saves only if nothing is.

    The page never sees a secret, so an empty box keeps it. Only its id in `removed` deletes it.
    """
    check_changeable(texts)
    present, _ = settings_despite_mistakes()
    changes: Json = {key: None for key in FIELDS if key in removed}
    kept = tuple(url for url in present.notify_urls if target_of(url) not in removed)
    if kept != present.notify_urls:
        changes[ADDRESSES] = kept or None
    errors = {}
    for key, text in texts.items():
        try:
            if text.strip():
                changes[key] = _parse(key, text.strip(), kept)
            elif not OPTIONS[key].secret:
                changes[key] = None
        except ValueError as expected:
            errors[key] = f"Enter {expected}."
        except CtxwatchError as error:
            errors[key] = f"{error}."
    errors = errors or _conflicts(present, changes)
    if changes and not errors:
        change_settings(changes)
    return errors


def _parse(key: str, text: str, addresses: tuple[str, ...]) -> Any:
    parsed = OPTIONS[key].parse(text)
    if key != ADDRESSES:
        return parsed
    for url in parsed:
        apprise_for(values.as_service_address(url))
    return tuple(dict.fromkeys(addresses + parsed))


def _conflicts(present: Settings, changes: Json) -> dict[str, str]:
    defaults = Settings()
    after = {key: getattr(defaults, key) if to is None else to for key, to in changes.items()}
    errors = {}
    for keys, message in conflicts_in(present._replace(**after), lambda key: FIELDS[key].label):
        errors[next((key for key in keys if key in changes), keys[0])] = f"{message}."
    return errors

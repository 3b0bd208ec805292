"""Events as they may leave this machine: without secrets."""

from collections.abc import Callable

from ctxwatch.core.events import Event, Item, Run
from ctxwatch.core.wording import Redact


def without_secrets(event: Event, redact: Redact) -> Event:
    if type(event) is Run:
        return event._replace(label=event.label and redact(event.label))
    if type(event) is Item:
        return _relabelled(event, redact)._replace(text=event.text and redact(event.text))
    return event


def _relabelled(item: Item, change: Callable[[str], str]) -> Item:
    inner = tuple(call._replace(label=change(call.label)) for call in item.inner_calls)
    return item._replace(label=change(item.label), inner_calls=inner)

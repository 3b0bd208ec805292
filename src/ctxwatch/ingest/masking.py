"""Events as they may leave this machine: without secrets, or without any of their words."""

from collections.abc import Callable

from ctxwatch.analysis.loops.rule import trait_of
from ctxwatch.core import events as ev
from ctxwatch.core.events import Event, Item, Run
from ctxwatch.core.wording import Redact


def without_secrets(event: Event, redact: Redact) -> Event:
    if type(event) is Run:
        return event._replace(label=event.label and redact(event.label))
    if type(event) is Item:
        return _relabelled(event, redact)._replace(text=event.text and redact(event.text))
    return event


def without_words(event: Run | Item) -> Event:
    """Sizes, times and the names of tools stay. Prompts, output, commands and file names go."""
    if isinstance(event, Run):
        return event._replace(label=None)
    label = event.tool if event.kind == ev.TOOL_DEFINITIONS else ""
    # Drop checksums, which give a short text away, except those that loop detection needs.
    digest = event.digest if event.kind in (ev.TOOL_INPUTS, ev.TOOL_RESULTS) else 0
    if event.kind == ev.TOOL_INPUTS and not event.trait:
        event = event._replace(trait=trait_of(event.action, event.tool, event.label))
    return _relabelled(event, lambda _: "")._replace(text=None, label=label, digest=digest)


def _relabelled(item: Item, change: Callable[[str], str]) -> Item:
    inner = tuple(call._replace(label=change(call.label)) for call in item.inner_calls)
    return item._replace(label=change(item.label), inner_calls=inner)

"""Events, checkpoints and loops without any of their words.

Sizes, times and the names of tools stay. Prompts, output, commands and file names go. A new field
that holds words must be blanked here: a numbers-only share and a team's accounts both rely on it.
"""

from ctxwatch.analysis.loops.rule import trait_of
from ctxwatch.core import events as ev
from ctxwatch.core.events import Event, Item, Json, Run


def without_words(event: Event) -> Event:
    if type(event) is Run:
        return run_without_words(event)
    return _item_without_words(event) if type(event) is Item else event


def run_without_words(run: Run) -> Run:
    return run._replace(label=None)


def _item_without_words(item: Item) -> Item:
    label = item.tool if item.kind == ev.TOOL_DEFINITIONS else ""
    # Drop checksums, which give a short text away, except those that loop detection needs.
    digest = item.digest if item.kind in (ev.TOOL_INPUTS, ev.TOOL_RESULTS) else 0
    if item.kind == ev.TOOL_INPUTS and not item.trait:
        item = item._replace(trait=trait_of(item.action, item.tool, item.label))
    inner = tuple(call._replace(label="") for call in item.inner_calls)
    return item._replace(text=None, label=label, digest=digest, inner_calls=inner)


def checkpoint_without_words(checkpoint: Json) -> Json:
    """Enough for a gauge. It lacks what the loop rules would need to carry on."""
    if not checkpoint:
        return checkpoint
    loops = checkpoint["loops"]
    blanked = {
        "open": [[*call[:2], "", *call[3:]] for call in loops["open"]],
        "episode": loops["episode"] and loop_without_words(loops["episode"]),
        "recent": [],
        "rules": {},
    }
    return checkpoint | {"loops": loops | blanked}


def loop_without_words(loop: Json) -> Json:
    """An episode, or the details of an alert."""
    if "label" not in loop:
        return loop
    return loop | {"label": "", "calls": [call | {"label": ""} for call in loop.get("calls", ())]}

"""The pins that an agent adds to its own run, and removes."""

from ctxwatch.actions.agent.own_run import MOST_PINS, PIN_CHARS
from ctxwatch.core.errors import CtxwatchError, NotFoundError
from ctxwatch.ingest.workspace import Workspace


def check_pin(text: str) -> None:
    if len(text) > PIN_CHARS:
        raise CtxwatchError(f"text has {len(text):,} characters: a pin's limit is {PIN_CHARS}")


def add_pin(workspace: Workspace, run_id: str, text: str) -> str:
    others = [pin for pin in workspace.state.pins(run_id) if pin.text != text]
    if len(others) >= MOST_PINS:
        raise CtxwatchError(f"this run has {MOST_PINS} pins, which is the limit: remove one first")
    return workspace.state.pin(run_id, text).id


def remove_pin(workspace: Workspace, run_id: str, name: str) -> str:
    """By its id, or by its text."""
    pins = workspace.state.pins(run_id)
    for pin in pins:
        if name in (pin.id, pin.text):
            workspace.state.unpin(run_id, pin.id)
            return pin.id
    if any(name in (pin.id, pin.text) for pin, _ in workspace.state.all_user_pins()):
        raise CtxwatchError("that pin is the user's, and only the user can remove it")
    known = ", ".join(pin.id for pin in pins) or "none"
    raise NotFoundError(f"unknown pin {name[:80]!r}: this run's pins are {known}")

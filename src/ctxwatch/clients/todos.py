"""The agent's to-do list, followed through the calls with which it keeps it."""

from typing import NamedTuple

from ctxwatch.core.events import Item, Json
from ctxwatch.formats.value_limit import loads
from ctxwatch.formats.values import keyword, mapping, mappings, string

_CLOSED = ("completed", "done", "cancelled", "deleted")


class Todo(NamedTuple):
    text: str
    status: str
    handle: str


Todos = dict[str, Todo]  # by id


class TodoTool:
    """A tool that replaces the whole list. `argument` holds it, and `key` is an entry's text."""

    def __init__(self, name: str, argument: str, key: str) -> None:
        self.name, self.argument, self.key = name, argument, key

    def is_used_by(self, call: Item) -> bool:
        return call.tool == self.name

    def after(self, todos: Todos, call: Item, result: str) -> Todos:
        """The list once a call has succeeded."""
        return {
            str(index): Todo(string(each.get(self.key)), keyword(each.get("status")), call.handle)
            for index, each in enumerate(self.entries_in(call))
        }

    def entries_in(self, call: Item) -> list[Json]:
        return mappings(arguments_of(call).get(self.argument))


def still_open(todos: Todos) -> list[Todo]:
    return [todo for todo in todos.values() if todo.text and todo.status not in _CLOSED]


def arguments_of(call: Item) -> Json:
    try:
        return mapping(loads(call.text or ""))
    except (ValueError, RecursionError):
        return {}

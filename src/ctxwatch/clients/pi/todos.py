"""pi has no to-do list of its own. This follows the `todo` extension among its examples."""

import re

from ctxwatch.clients.todos import Todo, Todos, TodoTool
from ctxwatch.core.events import Item


class PiTodos(TodoTool):
    def __init__(self) -> None:
        super().__init__("todo", "todos", "text")

    def after(self, todos: Todos, call: Item, result: str) -> Todos:
        if added := re.match(r"(?s)Added todo #(\d+): (.*)", result):
            todos[added[1]] = Todo(added[2], "pending", call.handle)
        elif (toggled := re.match(r"Todo #(\d+) (un)?completed", result)) and toggled[1] in todos:
            status = "pending" if toggled[2] else "completed"
            todos[toggled[1]] = todos[toggled[1]]._replace(status=status)
        elif result.startswith("Cleared "):
            return {}
        return todos

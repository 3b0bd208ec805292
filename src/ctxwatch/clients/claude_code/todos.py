"""Claude Code's to-dos: a whole list in older versions, and single tasks in newer ones."""

import re

from ctxwatch.clients.todos import Todo, Todos, TodoTool, arguments_of
from ctxwatch.core.events import Item
from ctxwatch.formats.values import keyword, string


class ClaudeTodos(TodoTool):
    def __init__(self) -> None:
        super().__init__("TodoWrite", "todos", "content")

    def is_used_by(self, call: Item) -> bool:
        return call.tool in (self.name, "TaskCreate", "TaskUpdate")

    def after(self, todos: Todos, call: Item, result: str) -> Todos:
        if call.tool == self.name:
            return super().after(todos, call, result)
        arguments = arguments_of(call)
        subject, key = string(arguments.get("subject")), str(arguments.get("taskId"))
        if call.tool == "TaskCreate":
            number = re.search(r"#(\w+)", result)
            todos[number[1] if number else call.handle] = Todo(subject, "pending", call.handle)
        elif key in todos:
            todo = todos[key]._replace(text=subject, handle=call.handle) if subject else todos[key]
            todos[key] = todo._replace(status=keyword(arguments.get("status")) or todo.status)
        return todos

"""Prints docs/public-surface.md from the code. A test fails when the two have drifted.

Usage: python scripts/public_surface.py > docs/public-surface.md
"""

import argparse
import dataclasses
import inspect
import json
import tomllib
from collections.abc import Iterable, Iterator
from enum import Enum
from pathlib import Path
from unittest.mock import Mock

from cyclopts import App
from fastapi.routing import APIWebSocketRoute
from pydantic import BaseModel
from starlette.routing import Mount, Route

import ctxwatch
from ctxwatch import redact
from ctxwatch.cli.app import build_app
from ctxwatch.cli.assembly import mcp_tool_sets, web_app
from ctxwatch.compat.context_manager.importance import GROUP
from ctxwatch.core.settings import OPTIONS, variable_of
from ctxwatch.proxy.main import build_parser
from ctxwatch.reports.export import VERSION
from ctxwatch.server import api, shapes
from ctxwatch.server.access import LOOPBACK, Access
from ctxwatch.store.schema import MIGRATIONS

INTRODUCTION = """# The public surface

Scripts and other programs can rely on what is listed here: a release may add to it, and renames or
removes nothing. Every other module and name is internal, as is all wording meant for people.

This page is made from the code, and a test fails when the two differ. After a deliberate change:

    .venv/bin/python scripts/public_surface.py > docs/public-surface.md"""


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(titles: str, rows: Iterable[Iterable[str]]) -> str:
    head = titles.split(", ")
    lines = ["| " + " | ".join(cells) + " |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def signature_of(function: object) -> str:
    """Without annotations, which each version of Python spells differently."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def python_names() -> Iterator[str]:
    for module in (ctxwatch, redact):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if not callable(value):
                yield f"{path} = {value!r}"
            elif value.__name__ != name:
                yield f"{path} = {value.__name__}"
            elif isinstance(value, type):
                yield from class_lines(path, value)
            else:
                yield path + signature_of(value)


def class_lines(path: str, kind: type) -> Iterator[str]:
    if issubclass(kind, Enum):
        yield f"{path}: {', '.join(kind.__members__)}"
        return
    if issubclass(kind, Exception):
        yield f"{path}: a {kind.__bases__[-1].__name__}"
        return
    yield path if kind is ctxwatch.Watcher else path + signature_of(kind.__init__)
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for name, member in inspect.getmembers(kind):
        if not name.startswith("_") and name not in fields:
            yield f"    .{name}{signature_of(member) if callable(member) else ''}"


def commands() -> dict[str, list[str]]:
    """Each one's arguments and flags, by its words after `ctxwatch`."""
    root = build_app()

    def walk(app: App, words: str) -> Iterator[tuple[str, list[str]]]:
        arguments = app.assemble_argument_collection(default_parameter=root.default_parameter)
        yield words, [name for argument in arguments for name in argument.names]
        for name in app:
            if not name.startswith("-"):
                yield from walk(app[name], f"{words} {name}".strip())

    return dict(walk(root, "")) | {"proxy": ["COMMAND", *flags_of(build_parser())]}


def flags_of(parser: argparse.ArgumentParser) -> list[str]:
    return [flag for each in parser._actions if each.dest != "help" for flag in each.option_strings]


def monitor_flags() -> list[str]:
    ctxwatch.add_context_arguments(parser := argparse.ArgumentParser())
    return flags_of(parser)


def routes() -> dict[str, list[str]]:
    """Each one's query parameters, by its method and path."""
    app = web_app(Mock(), Access(LOOPBACK, None))._app  # inside the guard
    found = {
        f"{method.upper()} {path}": [p["name"] for p in given if p["in"] == "query"]
        for path, methods in app.openapi()["paths"].items()
        for method, operation in methods.items()
        for given in [operation.get("parameters", ())]
        if api.INTERNAL not in operation.get("tags", ())
    }
    sockets = [f"WebSocket {r.path}" for r in api.router.routes if isinstance(r, APIWebSocketRoute)]
    others = [route.path for route in app.routes if isinstance(route, Mount | Route)]
    return found | {name: [] for name in (*sockets, *others)}


def tool_rows() -> Iterator[list[str]]:
    for name, tools in mcp_tool_sets().items():
        for tool in tools:
            schema = tool.input_schema()
            arguments = [
                f"{argument}{'' if argument in schema.get('required', ()) else '?'}:"
                f" {'/'.join(shape.get('enum') or [shape.get('type', 'any')])}"
                + (f" = {json.dumps(shape['default'])}" if "default" in shape else "")
                for argument, shape in schema["properties"].items()
            ]
            yield [name, code([tool.name]), code(arguments)]


def json_shapes() -> dict[str, list[str]]:
    return {
        name: list(shape.model_fields)
        for name, shape in vars(shapes).items()
        if isinstance(shape, type) and issubclass(shape, BaseModel) and shape is not BaseModel
        if not issubclass(shape, shapes.Internal)
    }


def entry_points() -> Iterator[list[str]]:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    yield ["Programs", code(project["project"]["scripts"])]
    yield ["Extras", code(project["project"]["optional-dependencies"])]
    yield ["Groups that other packages can add to", code([GROUP])]
    yield ["Version of the [export](memory.md#export-format)", str(VERSION)]
    yield ["Version of the [store](architecture.md#the-store)", str(len(MIGRATIONS))]


def page() -> str:
    python = "\n".join(["```", *python_names(), "```"])
    parts = [
        INTRODUCTION,
        "## Python",
        "The names of `ctxwatch` are also in `ctxwatch.context`. See the [SDK](sdk.md).",
        python,
        f"`add_context_arguments` adds {code(monitor_flags())}.",
        "## Commands",
        "See [commands](commands.md), also for exit statuses.",
        table(
            "Command, Arguments and flags",
            ([code([f"ctxwatch {words}".strip()]), code(n)] for words, n in commands().items()),
        ),
        "## Settings",
        "See [settings](settings.md). `CTXWATCH_HOME` and `CTXWATCH_SYSTEM_ROOT` are"
        " variables only.",
        table(
            "Key, Variable",
            ([code([key]), "" if key == "models" else code([variable_of(key)])] for key in OPTIONS),
        ),
        "## Routes",
        "See the [HTTP API](api.md). A WebSocket at any other path is"
        " [Context Canary's](from-context-canary.md#the-socket).",
        table("Route, Query", ([code([route]), code(query)] for route, query in routes().items())),
        "## JSON",
        "The fields of `/api/v1` and of `--json`, by the name of each shape in the API's schema.",
        table("Shape, Fields", ([name, code(fields)] for name, fields in json_shapes().items())),
        "## MCP tools",
        "See the [MCP server](mcp.md). `?` marks an optional argument.",
        table("Set, Tool, Arguments", tool_rows()),
        "## Entry points and formats",
        table("What, Is", entry_points()),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(page(), end="")

"""The manual says what the code does: its reference tables, its commands and its links."""

import json
import re
from pathlib import Path

import pytest

import ctxwatch
from ctxwatch import context
from ctxwatch.cli.assembly import mcp_tool_sets
from ctxwatch.clients.install import hosts
from ctxwatch.core.settings import OPTIONS, Settings, contextpulse, tool_sets
from scripts import public_surface
from tests.support.command import report
from tests.support.transcripts import Claude

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
COMMANDS = public_surface.commands()
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(name):
    return (CHECKOUT / "docs" / name).read_text(encoding="utf-8")


def rows_of(name, first_title):
    """The cells of each row of the tables whose first column has this title."""
    tables = re.findall(rf"(?m)^\| {first_title} \|.*\n.*\n((?:\|.*\n)+)", text_of(name))
    lines = "".join(tables).splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def names_in(cell):
    """What it sets as code, apart from remarks in brackets."""
    return re.findall(r"`([^`]+)`", re.sub(r" \(.*?\)", "", cell))


def test_the_public_surface_is_the_one_that_is_listed():
    advice = "if that is meant, run: python scripts/public_surface.py > docs/public-surface.md"
    assert public_surface.page().splitlines() == text_of("public-surface.md").splitlines(), advice
    assert ctxwatch.__all__ == context.__all__


def test_settings():
    def written(default):
        return "" if default in (None, ()) else f"`{json.dumps(default)}`"

    assert set(OPTIONS) == set(Settings._fields)
    assert rows_of("settings.md", "Setting") == [
        [f"`{key}`", written(getattr(Settings(), key)), option.help]
        for key, option in OPTIONS.items()
    ]


def test_each_command_has_a_row_whose_flags_are_its_own():
    rows = {
        names_in(command)[0].split()[0].replace("ctxwatch", ""): does
        for command, does in rows_of("commands.md", "Command")
    }
    assert rows.keys() == {words for words in COMMANDS if " " not in words}
    for command, does in rows.items():
        assert set(re.findall(r"`(--[\w-]+)", does)) <= set(COMMANDS[command]), command


@every_page
def test_each_command_line_names_a_command_and_its_flags(page):
    starts = r"(?m)(?:`|^    (?:\w+=\S+ )?|^\$ |^(?=ctxwatch proxy))ctxwatch ([a-z][^`#\n]*)"
    for line in re.findall(starts, page.read_text(encoding="utf-8")):
        own = line.partition(" -- ")[0]
        first_two = " ".join(own.split()[:2])
        command = first_two if first_two in COMMANDS else own.split()[0]
        assert command in COMMANDS, line
        assert set(re.findall(r"(?<![\w-])--[\w-]+", own)) <= {*COMMANDS[command], "--help"}, line


def test_routes():
    def spelled(route):
        return re.sub(r"\{\w+\}|\b(?:RUN|HANDLE|ID)\b", "*", route)

    listed = {}
    for route, query, _ in rows_of("api.md", "Route") + rows_of("from-contextpulse.md", "Route"):
        [route] = names_in(route)
        is_short = not re.search(r"^/| /(api/|v1/|healthz|metrics)", route)
        listed[spelled(route.replace(" /", " /api/v1/") if is_short else route)] = names_in(query)
    real = {spelled(route): query for route, query in public_surface.routes().items()}
    assert {r: set(q) for r, q in listed.items()} == {r: set(q) for r, q in real.items()}


def test_mcp_tools_and_their_arguments():
    assert tuple(mcp_tool_sets()) == tool_sets.TOOL_SETS
    assert [names_in(row[0])[0] for row in rows_of("mcp.md", "`--tools`")] == list(mcp_tool_sets())
    listed = {
        tool: set(names_in(row[1]))
        for row in rows_of("mcp.md", "Tool")
        for tool in names_in(row[0])
    }
    assert listed == {
        # The page says once that the memory tools take a session.
        tool.name: tool.parameters.keys() - ({"session_id"} if name == "memory" else set())
        for name, tools in mcp_tool_sets().items()
        for tool in tools
    }


def test_the_fields_of_show_and_of_the_gauge():
    log = Claude().prompt()
    for _ in range(3):
        log.bash(20_000, "make", "no rule\n" * 5_000, failed=True)
    shown = report("show", log.compact(60_000, trigger="manual").reply(21_000))
    shapes = public_surface.json_shapes()
    for title, shape, real in (
        ("Gauge field", "Gauge", shown["gauge"]),
        ("`show` field", "Detail", shown),
    ):
        listed = {name for row in rows_of("commands.md", title) for name in names_in(row[0])}
        assert listed == real.keys() == set(shapes[shape])
    holds = {names_in(row[0])[0]: row[1] for row in rows_of("commands.md", "`show` field")}
    assert set(names_in(holds["run"])) <= shown["run"].keys() == set(shapes["Run"])
    for field in ("requests", "tool_calls", "compactions", "loops", "advice"):
        assert set(names_in(holds[field])) <= shown[field][0].keys(), field


def test_contextpulses_variables():
    rows = rows_of("from-contextpulse.md", "Variable")
    becomes = {names_in(row[0])[0]: names_in(row[2])[0] for row in rows[2:]}
    assert becomes == contextpulse._SETTINGS


def test_the_layers_are_all_of_the_package():
    package = Path(ctxwatch.__file__).parent
    real = {path.stem for path in package.glob("[a-z]*.py")}
    real |= {path.parent.name for path in package.glob("*/__init__.py")}
    assert {
        name for row in rows_of("architecture.md", "Layer") for name in names_in(row[0])
    } == real


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    found = re.findall(r'\]\(([^)\s]+)\)|src="([^"]+)"', prose_of(page))
    local = (link for link in map("".join, found) if "://" not in link)
    return [
        ((page.parent / path).resolve() if path else page, anchor)
        for path, _, anchor in (link.partition("#") for link in local)
    ]


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in links_of(page):
        assert target.is_file(), target
        assert not anchor or anchor in anchors_of(target), f"{target.name}#{anchor}"


def test_another_page_leads_to_each():
    linked = {target for page in PAGES for target, _ in links_of(page) if target != page}
    assert {page.resolve() for page in PAGES[1:]} <= linked


def test_the_readme_names_the_versions_that_are_tested():
    rows = {row[0]: row[-1] for row in rows_of("../README.md", "Client")}
    tested = {host.title: host.tested_version for host in hosts().values() if host.tested_version}
    assert {title: cell for title, cell in rows.items() if cell[0].isdigit()} == tested

"""A program written against the last release keeps working.

`fixtures/released-public-surface.txt` is docs/public-surface.md as it was then. Replace it only
when making a release.
"""

import re
from pathlib import Path

import pytest

from scripts import public_surface

RELEASED = (Path(__file__).parent / "fixtures/released-public-surface.txt").read_text("utf-8")
PARAMETER = r"(\*{0,2}\w+|[*/])(=(?:'[^']*'|\([^)]*\)|[^,])*)?"
TOOL_ARGUMENT = r"(\w+)(\??): ([^ ]+)( = .*)?"


class Surface:
    """A page as pairs of an owner and one fact: what callers may use, and what they must give."""

    def __init__(self, page):
        self.offers, self.requires = set(), set()
        for section in page.split("\n## ")[1:]:
            title, _, body = section.partition("\n")
            for block in re.findall(r"(?s)```\n(.*?)\n```", body):
                self._read_python(block.splitlines())
            for name, flags in re.findall(r"(?m)^`(\w+)` adds (.*)", body):
                self.offers |= {(name, flag) for flag in code_in(flags)}
            for rows in re.findall(r"\|---\|\n((?:\|.*\n)+)", body):
                for row in rows.splitlines():
                    *names, last = (cell.strip() for cell in row.split("|")[1:-1])
                    self._read_row(title, " ".join(names).replace("`", ""), code_in(last))

    def _read_python(self, lines):
        for line in lines:
            name, rest = re.fullmatch(r" *([\w.]+)(.*)", line).groups()
            if not name.startswith("."):
                parent = name
            owner = parent + name if name.startswith(".") else name
            self.offers.add((owner, "exists"))
            if rest.startswith("("):
                self._read_signature(owner, rest[1:-1])
            else:  # an enum's members, a base class or a value
                self.offers |= {(owner, each.strip(": ")) for each in rest.split(",") if each}

    def _read_signature(self, owner, signature):
        self.offers.add((owner, "is callable"))
        is_positional = True
        for place, (name, default) in enumerate(re.findall(PARAMETER, signature)):
            is_positional &= not name.startswith("*")
            self.offers |= {(owner, name), (owner, name + default)} if name != "*" else set()
            if is_positional:
                self.offers.add((owner, f"{name} at {place}"))
            if name.isidentifier() and not default:
                self.requires.add((owner, name))

    def _read_row(self, title, owner, entries):
        self.offers.add((owner, "exists"))
        if title == "Commands":
            positional = filter(str.isupper, entries)
            self.offers |= {(owner, f"{name} at {place}") for place, name in enumerate(positional)}
        if title != "MCP tools":
            self.offers |= {(owner, entry) for entry in entries}
            return
        for entry in entries:
            name, optional, kinds, default = re.fullmatch(TOOL_ARGUMENT, entry).groups("")
            self.offers |= {(owner, f"{name}: {kind}") for kind in kinds.split("/")}
            if default:
                self.offers.add((owner, name + default))
            if not optional:
                self.requires.add((owner, name))


def code_in(text):
    return re.findall(r"`([^`]+)`", text)


def breaks(page):
    old, new = Surface(RELEASED), Surface(page)
    demands = {(owner, f"requires {name}") for owner, name in new.requires - old.requires}
    return (old.offers - new.offers) | {d for d in demands if (d[0], "exists") in old.offers}


def edited(old, new):
    assert old in RELEASED
    return RELEASED.replace(old, new, 1)


def test_nothing_that_was_released_is_gone_or_changed():
    assert sorted(breaks(public_surface.page())) == []


@pytest.mark.parametrize(
    ("old", "new", "owner"),
    [
        ("`RUN`, `--full`, ", "`RUN`, ", "ctxwatch show"),
        ("`A`, `B`", "`B`, `A`", "ctxwatch diff"),
        ("| `ctxwatch bar` |  |\n", "", "ctxwatch bar"),
        ("`--context-redact`, ", "", "add_context_arguments"),
        ("`CTXWATCH_HOST_NAME`", "`CTXWATCH_HOST`", "host_name"),
        ("`runA`, `runB`", "`runA`", "GET /api/diff"),
        ("| Entry | `run`, `gauge` |", "| Entry | `run` |", "Entry"),
        ("`session_id?: string`", "`session_id: string`", "core context_status"),
        ("`include_watched?: boolean`", "`include_watched?: string`", "memory list_sessions"),
        ("    .on_alert(callback)\n", "", "ctxwatch.Watcher.on_alert"),
        (".flush(timeout=10.0)", ".flush(timeout=5.0)", "ctxwatch.Watcher.flush"),
        (".gauge(run_id=None)", ".gauge(*, run_id=None)", "ctxwatch.Watcher.gauge"),
        ("watcher(target)", "watcher(target, label)", "ctxwatch.watcher"),
        ("HISTORY, ", "", "ctxwatch.ContextSegment"),
    ],
)
def test_a_break_is_noticed(old, new, owner):
    assert {each for each, _ in breaks(edited(old, new))} == {owner}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("`RUN`, `--full`, ", "`RUN`, `--new`, `--full`, "),
        ("watcher(target)", "watcher(target=None, label=None)\nctxwatch.new(required)"),
        ("`runId: string`", "`runId?: string`, `new?: boolean`"),
    ],
)
def test_an_addition_is_no_break(old, new):
    assert not breaks(edited(old, new))

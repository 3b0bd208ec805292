"""How `show` puts a compaction's losses, given what they are."""

import pytest

from ctxwatch.reports import detail
from tests.support.command import ctxwatch
from tests.support.transcripts import Claude

pytestmark = pytest.mark.sqlite_only
LOSSES = [
    {"kind": kind, "text": text, "handle": "0" * 12, "given_back": given_back}
    for kind, text, given_back in (
        *(("prompt", f"Rule {number}", number > 0) for number in range(6)),
        ("decision", "Postgres it is", False),
        ("finding", "The cache ignores the currency", False),
        ("file", "/code/shop/orders.py", False),
        ("command", "make lint", True),
        ("command", "ls", False),
    )
]


@pytest.fixture
def shown(monkeypatch):
    """The lines under the compaction's heading, with handles and padding left out."""
    log = Claude().prompt().reply(167_000).compact(167_000).reply(20_000)
    monkeypatch.setenv("COLUMNS", "120")
    real = detail._compaction

    def shown(*flags, **fields):
        known = {"lost": LOSSES, "handoff_handle": "abc", "note": None, **fields}
        monkeypatch.setattr(detail, "_compaction", lambda *given: real(*given) | known)
        lines = ctxwatch("show", log, *flags).out.partition("Compaction 1")[2].splitlines()[1:]
        return [" ".join(line.replace("0" * 12, "").split()) for line in lines]

    return shown


def test_instructions_lead_and_commands_take_one_line(shown):
    assert shown() == [
        "Its summary no longer mentions 6 instructions, 1 decision, 1 finding:",
        "instruction lost Rule 0",
        "instruction given back Rule 4",
        "instruction given back Rule 5",
        "decision lost Postgres it is",
        "finding lost The cache ignores the currency",
        "and 3 more (--full lists them)",
        "Also 1 file, 2 commands (--full lists them).",
        "The handoff note gave back 5 instructions, 1 command. To read it: ctxwatch expand abc",
    ]


def test_full_lists_files_and_commands(shown):
    last = ["file lost orders.py", "command given back make lint", "command lost ls"]
    assert shown("--full")[-4:-1] == last


def test_an_encrypted_summary_is_not_said_to_lack_anything(shown):
    lines = shown(encrypted=True, handoff_handle=None)
    assert lines[:2] == [
        "Gone from the window: 6 instructions, 1 decision, 1 finding.",
        "instruction Rule 0",
    ]
    assert lines[-1] == "To read one in full: ctxwatch expand"

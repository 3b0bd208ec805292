"""Which large results count as alike."""

import pytest

from ctxwatch.analysis.subjects import subject_of
from ctxwatch.core import events as ev
from ctxwatch.core.events import Item


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git diff HEAD~1 -- a.py", ("command", "git diff")),
        ("python -m pytest tests/a.py", ("command", "python -m pytest")),
        ("rg needle src", ("command", "rg")),
        ("sed -n '1,240p' src/a.go", ("file", "src/a.go")),
        ("nl -ba src/a.go | sed -n '1,90p'", ("file", "src/a.go")),
        ("const cmds = ['ls', 'pwd']", ("tool", "exec")),
    ],
)
def test_commands(command, expected):
    call = Item("a", "r", 0, ev.TOOL_INPUTS, 9, label=command, tool="exec", action=ev.COMMAND)

    assert subject_of(call, Item("b", "r", 0, ev.TOOL_RESULTS, 9_000)) == expected

"""Tools have short schemas, and a wrong argument gets one sentence that a model can act on."""

import pytest

from ctxwatch.core.errors import CtxwatchError
from ctxwatch.mcp.tool import Parameter, ToolSet, identifier, query, switch, whole

pytestmark = pytest.mark.sqlite_only("no store is used")
TOOLS = ToolSet()


@TOOLS.tool(
    "One parameter of each kind.",
    id=identifier("Whose"),
    count=whole(1).optional(5),
    share=Parameter("number", default=0.4, high=1),
    mode=Parameter("string", default="fast", choices=("fast", "slow")),
    force=switch(),
    words=query().optional(""),
    payload=Parameter(None, high=20).optional(),
)
def echo(call, *arguments):
    return dict(zip(TOOLS[0].parameters, arguments, strict=True))


DEFAULTS = {"count": 5, "share": 0.4, "mode": "fast", "force": False, "words": "", "payload": None}
WHOLE = "count must be a whole number from 1 to 1,000,000,000, not "


def test_the_schema_has_no_titles_bounds_or_empty_defaults():
    kinds = ("object", "array", "string", "number", "boolean", "null")
    assert TOOLS[0].input_schema() == {
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "Whose"},
            "count": {"type": "integer", "default": 5},
            "share": {"type": "number", "default": 0.4},
            "mode": {"type": "string", "enum": ["fast", "slow"], "default": "fast"},
            "force": {"type": "boolean"},
            "words": {"type": "string"},
            "payload": {"anyOf": [{"type": kind} for kind in kinds]},
        },
        "required": ["id"],
    }


@pytest.mark.parametrize(
    ("name", "given", "taken"),
    [
        ("count", 7.0, 7),
        ("count", None, 5),
        ("count", "", 5),
        ("share", 1, 1.0),
        ("mode", " Slow ", "slow"),
        ("force", True, True),
        ("words", "a\0\ud800", "a\0\ud800"),
        ("payload", "", ""),
        ("payload", {"a": ["\\u0000"]}, {"a": ["\\u0000"]}),
    ],
    ids=ascii,
)
def test_what_is_taken(name, given, taken):
    checked = TOOLS[0].run(None, {"id": " a ", name: given, "a client's own": 1})

    assert checked == {"id": " a ", **DEFAULTS, name: taken}
    assert type(checked[name]) is type(taken)


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("id", None, "id is required"),
        ("id", 7, "id must be a string, not 7"),
        ("id", "", "id must not be empty"),
        ("id", "a\nb", "id must be one line of printable text"),
        ("id", "é" * 129, "id is too large: 258 bytes, past the limit of 256 bytes"),
        ("id", "a\0", "id holds a NUL character, which cannot be stored"),
        ("id", "\ud800", "id holds half of a surrogate pair"),
        ("count", 0, WHOLE + "0"),
        ("count", 500_000_000.25, WHOLE + "500000000.25"),
        ("count", 10**400, WHOLE + "1" + "0" * 39),
        ("count", True, WHOLE + "true"),
        ("count", "7", WHOLE + '"7"'),
        ("share", 1.5, "share must be a number from 0 to 1, not 1.5"),
        ("share", float("nan"), "share must be a number from 0 to 1, not NaN"),
        ("mode", "magic", "mode must be one of fast, slow, not 'magic'"),
        ("mode", 1, "mode must be a string, not 1"),
        ("force", "yes", 'force must be a boolean, not "yes"'),
        ("words", ["a"], 'words must be a string, not ["a"]'),
        ("payload", ["\0"], "payload holds a NUL character, which cannot be stored"),
        ("payload", ["a" * 17], "payload is too large: 21 bytes, past the limit of 20 bytes"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_what_is_refused(name, given, message):
    with pytest.raises(CtxwatchError) as refusal:
        TOOLS[0].run(None, {"id": "a", name: given})

    assert str(refusal.value) == message

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxwatch.setup.documents import TomlDocument
from ctxwatch.setup.json_document import JsonDocument

words = st.text('ab/*",{}[]\\\né ', max_size=5)
values = st.recursive(
    st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(words, values, min_size=1, max_size=4)


@given(objects, values, st.sampled_from([None, 2, 4, "\t"]), st.sampled_from(["\n", "\r\n"]))
def test_adding_and_removing_gives_back_the_same_text(data, value, indent, newline):
    text = json.dumps(data, indent=indent).replace("\n", newline)
    document = JsonDocument("f", text)
    document.set(("new", "list", 0), value)
    assert json.loads(document.text) == {**data, "new": {"list": [value]}}
    document.remove(("new", "list", 0))
    assert document.text == text


@given(objects, st.data())
def test_comments_anywhere_outlast_any_edit(data, draw):
    comments = []

    def gap():
        form = draw.draw(st.sampled_from(["", " ", "\n", '/* c{}, " */', " // c{} }}\n"]))
        comments.append(form.format(len(comments)))
        return comments[-1]

    members = (f"{gap()}{json.dumps(k)}: {json.dumps(v)}{gap()}" for k, v in data.items())
    document = JsonDocument("f", f"{gap()}{{{','.join(members)}}}{gap()}")
    document.set(("new",), {"a": 1})
    gone = draw.draw(st.sampled_from([*data, "new"]))
    document.remove((gone,))
    assert document.data == {k: v for k, v in {**data, "new": {"a": 1}}.items() if k != gone}
    assert all(comment.strip() in document.text for comment in comments)


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "x" # mine',
        '[mcp_servers.a]\r\ncommand = "a"\r\n\r\n# about b\r\n[b]\r\nc = 1\r\n',
        'mcp_servers = { a = { command = "a" } }\n',
        'mcp_servers.a.command = "a"\nmodel = "x"\n',
        '[mcp_servers.a]\ncommand = "a"\n[b]\n[mcp_servers.c]\ncommand = "c"\n',
    ],
)
def test_toml_in_each_way_that_servers_can_be_written(text):
    before, entry = tomllib.loads(text), {"command": "C:\\x y", "env": {"A": "b"}}
    document = TomlDocument("f", text)
    document.set(("mcp_servers", "new"), entry)
    servers = {**before.get("mcp_servers", {}), "new": entry}
    assert tomllib.loads(document.text) == {**before, "mcp_servers": servers}
    document.remove(("mcp_servers", "new"))
    assert tomllib.loads(document.text) == before
    assert document.text.count("#") == text.count("#")


def test_a_toml_comment_below_our_table_is_not_ours():
    rest = "# about b\n[b]\nc = 1\n"
    document = TomlDocument("f", f'[servers.x]\nk = 1\n\n[servers.x.env]\nA = "b"\n\n{rest}')
    document.remove(("servers", "x"))
    assert document.text.lstrip() == rest


def test_an_object_that_holds_a_comment_stays_when_emptied():
    document = JsonDocument("f", '{"hooks": {\n  // later\n  "a": 1\n}}')
    document.remove(("hooks", "a"))
    assert document.text == '{"hooks": {\n  // later\n}}'

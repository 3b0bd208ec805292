"""`install --proxy` keeps comments among a server's arguments, and `uninstall` every other byte."""

import pytest

from tests.support.command import report

TOML = """\
model = 'gpt-5.5'

[mcp_servers.files]
command = 'npx'  # from npm
args = [
  # "--old-flag",
  "-y",  # no questions
  'server#1',
]

[mcp_servers.bare]
command = "bare"
args = []

[mcp_servers.off]
command = "off"
args = [ # "--later",
]

[mcp_servers.none]
command = "none"
# The end.
"""
JSON = """\
{
  "model": "gpt-5.5",
  "hooks": {},
  "mcpServers": {
    "files": {
      "command": "npx", // from npm
      "args": [
        // "--old-flag",
        "-y", /* no questions */
        "https:\\/\\/example.com"
      ]
    },
    "bare": {"command": "bare", "args": []},
    "off": {"command": "off", "args": [ /* "--later" */ ]},
    "none": {"command": "none"}
  }
}
"""
FILES = {"codex": (".codex/config.toml", TOML), "gemini": (".gemini/settings.json", JSON)}
EDITS = {
    "another line": lambda text: text.replace("gpt-5.5", "gpt-6"),
    "one of our lines": lambda text: text.replace("from npm", "from the registry"),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("client", FILES)
def test_comments_survive_and_the_users_later_edit_is_all_that_remains(client, newline, edit, home):
    name, before = FILES[client]
    path = home / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(before, encoding="utf-8", newline=newline)

    report("install", client, "--yes", "--proxy")
    installed = path.read_bytes().decode()
    assert installed.count('"proxy"') == 4
    for comment in ("from npm", "--old-flag", "no questions", "--later"):
        assert comment in installed

    path.write_bytes(EDITS[edit](installed).encode())
    report("uninstall", client, "--yes")
    expected = EDITS[edit](before).replace("\n", newline)
    assert path.read_bytes().decode() == expected

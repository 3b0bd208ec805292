"""The routes behind the Run page's pins and note."""

import json

from tests.server.served import SECRET, serving, transcripts
from tests.server.session import Session
from tests.support.transcripts import Claude


def test_the_handoff_is_the_commands(served):
    note = served.get(f"/api/v1/runs/{served.old[:8]}/handoff")
    assert "Keep the migrations as they are." in note["text"]
    assert note == served.command("handoff", served.old)


def test_no_name_makes_the_server_read_a_file(home):
    private = Claude("private", path=home / "private.jsonl").prompt("Not watched.").reply(9_000)
    Claude("private.jsonl", path=transcripts(home) / "odd.jsonl").prompt().reply(9_000)
    with serving(home, "serve") as server:
        server.wait_for_sync()
        assert server.ask(f"/api/v1/runs/{private}/handoff").status_code == 404
        assert server.ask(f"/api/v1/runs/{private}/pins").status_code == 404
        named_alike = server.ask("/api/v1/runs/private.jsonl/handoff")
    assert named_alike.json()["run_id"] == "private.jsonl"
    assert "Do the work." in named_alike.text and "Not watched." not in named_alike.text


def test_pins_are_those_of_the_command(home):
    session = Session(transcripts(home), "shop")
    session.call("ls", 20_000)
    path = f"/api/v1/runs/{session.id}/pins"
    with serving(home, "serve") as server:
        server.wait_for_sync()

        def post(scope, text):
            headers = server.bearer | {"Content-Type": "application/json"}
            return server.ask(
                path, headers, "POST", content=json.dumps({"scope": scope, "text": text})
            )

        own, shared = post("run", f"Use {SECRET} \ud800").json(), post("project", "Go.").json()
        assert (own["text"], shared["project"]) == ("Use [REDACTED] \ufffd", "/made-up/shop")
        assert server.get(path)["pins"] == [shared, own]
        assert server.command("pin", "--list", "--run", session.id) == [shared, own]
        for scope, text in (("run", ""), ("run", "x" * 1_500), ("all", "Go."), ("run", 7)):
            assert post(scope, text).status_code == 400
        assert server.ask(f"/api/v1/pins/{own['id']}", {}, "DELETE").status_code == 401
        assert server.ask(f"/api/v1/pins/{own['id']}", method="DELETE").json() == own
        assert server.ask(f"/api/v1/pins/{own['id']}", method="DELETE").status_code == 404
        assert server.get(path)["pins"] == [shared]

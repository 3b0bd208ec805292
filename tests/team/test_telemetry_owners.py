"""On a team's server, spans belong to the owner of the token that they came with."""

import json

from tests.server.served import serving
from tests.support.command import report
from tests.support.spans import MODEL, Traced, as_json, sample
from tests.support.store import stored


def test_one_members_spans_never_join_anothers_run(team, home):
    tokens = {name: report("user", "add", name)["token"] for name in ("ann", "bob")}
    agent = Traced("order-7")
    first = agent.turn(1000, "Count the quokkas.", "Three.")
    second = agent.turn(2000, "Again.", "Four.")
    with serving(home, "serve") as server:

        def send(user, path, body):
            headers = {
                "Authorization": f"Bearer {tokens[user]}",
                "Content-Type": "application/json",
            }
            assert server.ask(path, headers, "POST", content=body).status_code == 200

        send("ann", "/v1/traces", as_json([first]))
        send("bob", "/v1/traces", as_json([first, second]))
        for user, size in (("ann", 10), ("bob", 20)):
            send(user, "/v1/logs", as_json(sample("codex")))
            plain = {"model": MODEL, "conversation": "plain", "usage": {"input_tokens": size}}
            send(user, "/api/v1/requests", json.dumps(plain))
    runs = """SELECT user_name, client, SUM(context_tokens) FROM requests JOIN runs ON key = run
        GROUP BY key ORDER BY user_name, client"""
    assert stored(runs) == [
        *(("ann", "codex", 45_000), ("ann", "custom", 10), ("ann", "opentelemetry", 1000)),
        *(("bob", "codex", 45_000), ("bob", "custom", 20), ("bob", "opentelemetry", 3000)),
    ]

"""The database goes away."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest
from websockets.sync.client import connect

from tests.hooks import calls
from tests.ingest.test_sync import SMALL_BATCHES, everything, long_history
from tests.mcp_server.support import in_process
from tests.proxy.support import TOY, Wire, calls_so_far, proxied
from tests.server.served import CTXWATCH, serving
from tests.support.command import eventually, failure, report
from tests.support.services import PASSWORD, query
from tests.support.transcripts import Claude


def test_restarts_in_the_middle_of_a_sync_lose_and_double_nothing(fragile, join, home):
    long_history(12)
    report("sync")
    clean = everything()
    url = join(fragile.new_database())
    report("status")

    def batches():
        return query(url, "SELECT COALESCE(SUM(revision), 0) FROM sources")[0][0]

    def unread():
        query_ = "SELECT 12 - COUNT(*) FROM sources WHERE stamp <> '' AND text_position IS NULL"
        return query(url, query_)[0][0]

    with serving(home, "serve", program=(CTXWATCH[0], "-c", SMALL_BATCHES)):
        goal = batches() + 5
        eventually(lambda: batches() >= goal or not unread())
        fragile.kill()
        fragile.start()
        eventually(lambda: not unread())

    assert everything() == clean


def test_a_sync_that_is_cut_off_says_why_and_is_finished_by_the_next(fragile, join, monkeypatch):
    from ctxwatch.store import sources

    long_history(3)
    report("sync")
    clean, saves, save = everything(), [], sources.save
    join(fragile.new_database())

    def crash_in_the_second(*arguments):
        saves.append(save(*arguments))
        if len(saves) == 2:
            fragile.kill()
            fragile.start()

    monkeypatch.setattr("ctxwatch.ingest.importer._GROUP_IN_A_TEAM", 1)
    monkeypatch.setattr(sources, "save", crash_in_the_second)
    assert "cannot use postgresql://team@127.0.0.1" in failure("sync")
    report("sync")
    assert everything() == clean


def test_while_it_is_away_agents_carry_on_and_the_api_says_why(fragile, join, home):
    join(fragile.new_database())
    log = Claude().prompt().reply(20_000)
    with (
        serving(home, "serve") as server,
        connect(
            f"ws://127.0.0.1:{server.port}/api/v1/live", additional_headers=server.bearer
        ) as page,
    ):
        eventually(lambda: json.loads(page.recv(60))["runs"])
        fragile.kill()

        log.reply(125_000)
        assert "42k tokens left" in calls.hook(log).to_user
        status = calls.run(["statusline", "--json"], calls.payload_of(log, "Status"))
        assert json.loads(status)["used"] == 125_000
        for path in ("/api/v1/runs", "/api/v1/overview", "/api/runs", "/healthz"):
            answer = server.ask(path)
            assert answer.status_code == 503
            assert "postgresql://team@127.0.0.1" in answer.text and PASSWORD not in answer.text
        assert "ctxwatch_store_up 0.0" in server.ask("/metrics").text
        shown = eventually(
            lambda: (o := json.loads(page.recv(60)))["troubles"] and not o["runs"] and o
        )
        assert "postgresql://team@127.0.0.1" in shown["troubles"][0]

        with Wire(proxied(TOY)) as wire:
            wire.greet()
            assert "relayed" in json.dumps(wire.call("say", text="relayed"))
            fragile.start()
            eventually(calls_so_far)

        eventually(lambda: '"used":125000' in page.recv(60))
        assert server.get("/healthz") == {"status": "ok"}
    assert len(calls_so_far()) == 1


@contextmanager
def losing_an_answer(url, marker):
    """A relay that hangs up once, just after passing on the commit that follows `marker`."""
    address, stage = urlsplit(url), ["waiting"]

    def pump(source, sink, is_upstream):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not is_upstream and stage[0] == "committing":
                    stage[0] = "lost"
                    break
                if is_upstream and stage[0] == "waiting" and marker in data:
                    stage[0] = "marked"
                elif is_upstream and stage[0] == "marked" and b"COMMIT" in data:
                    stage[0] = "committing"
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        source.close()

    def relay(listener):
        with suppress(OSError):
            while True:
                near, far = (
                    listener.accept()[0],
                    socket.create_connection(("127.0.0.1", address.port)),
                )
                for ends in ((near, far, True), (far, near, False)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=[listener], daemon=True).start()
        yield url.replace(f":{address.port}/", f":{listener.getsockname()[1]}/")
    if stage != ["lost"]:
        pytest.fail("no answer was lost")


def test_a_commit_whose_answer_is_lost_is_reported_as_done(url, join):
    with losing_an_answer(url, b"okapi") as relayed:
        join(relayed)
        with in_process() as agent:
            agent.add("Plan okapi.")

    assert query(url, "SELECT body FROM texts") == [("Plan okapi.",)]

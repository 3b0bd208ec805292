"""Any split, order and repetition of the same spans gives the same runs, across restarts too."""

import random

import pytest

from ctxwatch.core.events import Item
from ctxwatch.ingest.telemetry.intake import Intake
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.store import history, runs, spending, texts
from tests.support.spans import SAMPLES, Traced, said, sample, take_into

TABLES = (
    *("runs", "events", "requests", "texts", "alerts"),
    *("spans", "span_links", "span_groups", "span_runs"),
)
TRIES = 3


def made_up():
    """What no sample has: a summary, trimming, equal conversations, and tools' own content."""
    named, bare = Traced("order-7"), Traced("order-8")
    twins = [Traced(), Traced(clock=named.clock + 60 * 10**9)]
    for agent in (named, *twins):
        agent.turn(1000, "Hello.", "Hi.")
        agent.call(1200, "grep", {"pattern": "total"}, "cart.py:12")
        agent.turn(1400, "Fix it.", "Fixed.")
        del agent.history[:2]
        agent.turn(1300, "Test it.", "Tested.")
    named.history = [said("user", "Summary: the total was fixed.")]
    named.turn(600, "Ship it.", "Shipped.")
    for step in range(3):
        bare.chat(2000 + step)
        bare.tool("read", {"path": f"{step}.py"}, f"line {step}")
    return [span for agent in (named, bare, *twins) for span in agent.spans]


def everything(db):
    found = {}
    for run_id, stored in runs.by_id(db, runs.ids(db)).items():
        events = list(history.events_of(db, stored))
        words = sorted(text[1:2] + text[3:] for text in texts.after(db, stored.key))
        assert {text[0] for text in words} <= {e.handle for e in events if type(e) is Item}
        requests = spending.requests_of(db, stored.key)
        found[run_id] = (
            stored.run,
            stored.names,
            events,
            words,
            requests,
            stored.checkpoint["tracker"],
        )
    return found


@pytest.mark.parametrize(
    "name", ["made-up", *sorted({path.name.split(".")[0] for path in SAMPLES.glob("*.jsonl")})]
)
def test_the_runs_do_not_depend_on_how_the_spans_came(name, engine):
    spans = made_up() if name == "made-up" else sample(name)
    with Workspace() as workspace:
        db = workspace.db
        take_into(workspace, Intake(), spans)
        expected = everything(db)
        assert expected
        for attempt in range(TRIES) if engine == "sqlite" else [TRIES - 1]:  # it is much slower
            for table in TABLES:
                db.execute(f"DELETE FROM {table}")
            chance = random.Random(f"{name} {engine} {attempt}")
            waiting = spans + chance.sample(spans, len(spans) // 3)
            if attempt:  # the first is the order of export, a span at a time
                chance.shuffle(waiting)
            servers = [Intake(), Intake()]
            while waiting:
                if chance.random() < 0.2:
                    servers = [servers[1], Intake()]
                size = chance.randint(1, 1 + 3 * attempt)
                take_into(workspace, servers[chance.random() < 0.2], waiting[:size])
                del waiting[:size]
            assert everything(db) == expected, attempt

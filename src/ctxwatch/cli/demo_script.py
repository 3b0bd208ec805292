"""What the agents of `ctxwatch demo` do."""

from collections.abc import Iterator

from ctxwatch.cli.demo_agents import DemoAgent, DemoClaude, DemoCodex

_MINUTE_MS = 60_000
_STEP_MS = 10_000
_FAILURE = (
    "FAILED tests/test_invoice.py::test_rounding\n"
    "AssertionError: expected 19.99, got 19.989999999999998\n1 failed, 41 passed"
)
# As real ones do, it leaves out what the user ruled out. The note gives that back.
_SUMMARY = (
    "The task is to move checkout to the new payment API. The cart, order and invoice endpoints"
    " in src/api/ now call the new client, and their tests pass. Still to do: the models for"
    " prices and tax, and removing the old client."
)


def play(folder: str) -> Iterator[None]:
    """Write a past, and then one more moment at each step: a warning, a loop, a compaction."""
    checkout, billing = _checkout(folder), _billing(folder)
    refunds = _refunds(folder)
    yield
    explore = checkout.subagent("Find callers of the old client", 14_000)
    explore.prompt("Find every caller of the old payment client.")
    steps_after_compaction = 0
    for step in range(200):
        is_full = checkout.context > checkout.COMPACTS_AT
        if is_full:
            checkout.compact(_SUMMARY)
        checkout.work()
        if step < 10:
            explore.work()
        if step == 2:
            refunds.ask("Should a partial refund give back the shipping cost too?")
        if 4 <= step < 14 and step % 2 == 0:
            billing.call("Bash", {"command": "pytest -x"}, _FAILURE, failed=True)
        steps_after_compaction += bool(steps_after_compaction or is_full)
        yield
        if steps_after_compaction > 6:
            return


def _checkout(folder: str) -> DemoClaude:
    """A long run: it has compacted once, and a break has cost it its cache."""
    agent = DemoClaude(folder, "/demo/shop-api", 24_000, "payment-api")
    agent.ago_ms = 75 * _MINUTE_MS
    agent.prompt("Move checkout to the new payment API. Never touch the migrations folder.")
    agent.name("Move checkout to the new payment API")
    _work_until(agent, 80_000)
    agent.say("The cart and order endpoints use the new client. Shall I go on with invoices?")
    agent.ago_ms -= _MINUTE_MS
    agent.prompt("Yes. Keep amounts in whole cents, because the API rejects fractions.")
    _work_until(agent, agent.COMPACTS_AT)
    agent.compact(_SUMMARY)
    _work_until(agent, 90_000)
    agent.say("Invoices are done, and the tests pass. The price and tax models are next.")
    agent.ago_ms = 4 * _MINUTE_MS
    agent.prompt("Back from lunch. Do the models, then remove the old client.")
    _work_until(agent, 105_000)
    agent.ago_ms = 0
    return agent


def _billing(folder: str) -> DemoCodex:
    agent = DemoCodex(folder, "/demo/billing", 13_000)
    agent.ago_ms = 6 * _MINUTE_MS
    agent.begin("fix/rounding")
    agent.prompt("Fix the rounding in invoices")
    _work_until(agent, 55_000)
    agent.ago_ms = 0
    return agent


def _refunds(folder: str) -> DemoClaude:
    """A second agent in the same repository."""
    agent = DemoClaude(folder, "/demo/shop-api/.worktrees/refunds", 23_000, "refunds")
    agent.ago_ms = 4 * _MINUTE_MS
    agent.prompt("Customers should be able to return only some items of an order.")
    agent.name("Add partial refunds")
    _work_until(agent, 45_000)
    agent.ago_ms = 0
    return agent


def _work_until(agent: DemoAgent, tokens: int) -> None:
    while agent.context <= tokens:
        agent.ago_ms = max(0, agent.ago_ms - _STEP_MS)
        agent.work()

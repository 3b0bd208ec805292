"""However a run goes, its findings never add up to more than its bill."""

import itertools

from hypothesis import example, given, settings
from hypothesis import strategies as st

from ctxwatch.analysis.charges import breakdown_of
from ctxwatch.core import events as ev
from ctxwatch.core import prices
from ctxwatch.core.events import Compaction, Item, Removal, Request, Rewind, Run
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.review.report import review_of
from tests.support.prices import list_price

MODELS = ("claude-sonnet-4-6", "claude-haiku-4-5")
RATES = {model: prices.rates_of(model) for model in MODELS}
START = 1_790_000_000_000
STEP = st.tuples(
    st.sampled_from(["read", "loop"] * 4 + ["prompt", "define", "compact", "clear", "rewind"]),
    st.sampled_from([0, 3_000, 9_000, 70_000]),  # the item's tokens
    st.sampled_from([1, 1, 1, 0.1, 2, -0.5]),  # the growth that is measured, as a multiple
    st.sampled_from([1, 1, 1, 0.5, 0]),  # the share of the cache that is hit
    st.sampled_from([1_000, 1_000, 900_000]),  # the pause
    st.sampled_from(MODELS[:1] * 5 + MODELS[1:]),
)
STEPS = st.lists(STEP, min_size=1, max_size=25)
# So that each kind of charge is sure to occur, and in one run with the others.
OF_EVERY_KIND = [
    (what, tokens, 1, hit, 1_000 if hit else 900_000, MODELS[0])
    for what, tokens, hit in [
        ("clear", 9_000, 1),
        ("define", 9_000, 1),
        *[("prompt", 70_000, 1)] * 2,
        ("prompt", 0, 1),
        *[("read", 9_000, 1)] * 3,
        *[("read", 0, 1)] * 40,
        ("read", 0, 0),
        *[("loop", 0, 1)] * 6,
    ]
]


def played(name, steps):
    """The events of a run that spends on little but what has a finding, and its bill."""
    events, at, context, bill = [], START, 0, 0
    for number, (what, tokens, multiple, hit, pause, model) in enumerate(steps):
        at, cached = at + pause, context

        def item(kind, size, at=at, number=number, **fields):
            events.append(Item(f"{name}-{len(events)}", f"r{number}", at, kind, size, **fields))

        if what in ("read", "loop"):
            call = {"call_id": f"c{number}", "digest": 1 if what == "loop" else 2 + number}
            item(ev.TOOL_INPUTS, 20, tool="Read", label="big.py", action=ev.READ, **call)
            item(ev.TOOL_RESULTS, 3 * tokens, **call)
        if what == "prompt":
            item(ev.USER, 3 * tokens)
        elif what == "define":
            item(ev.TOOL_DEFINITIONS, 3 * tokens, tool="mcp__jira__find")
            item(ev.INSTRUCTIONS, 3 * tokens, label="instructions")
        elif what == "compact":
            events.append(Compaction(f"k{number}", at))
            context = 0
        elif what == "clear":
            events.append(Removal(at, results_of=(f"c{number - 1}",)))
        elif what == "rewind":
            events.append(Rewind(at, f"r{number // 2}"))
        context = min(190_000, max(100, context + round(tokens * multiple)))
        read = round(min(cached, context) * hit)
        events.append(Request(f"{name}-{number}", at, model, context, 0, 0, context - read, read))
        bill += list_price(model, 0, 0, read=read, written=context - read, at=at / 1000)
    return events, bill


def test_all_charges_together_are_within_the_bill():
    evidence, kinds = Workspace().evidence(), set()

    @settings(max_examples=300, deadline=None, derandomize=True)
    @given(STEPS)
    @example(OF_EVERY_KIND)
    def check(steps):
        events, bill = played("r", steps)
        run, billed = Run("r", "r", "claude-code", START), [e for e in events if type(e) is Request]
        charges = breakdown_of(run, events, billed, evidence, RATES.get).charges
        assert sum(charge.cost for charge in charges) <= bill + 1e-9
        kinds.update(charge.kind for charge in charges)

    check()
    assert kinds == {"cache", "loop", "file", "definition", "instruction", "startup", "history"}


def test_findings_are_within_the_bill():
    names, kinds = (f"run{number}" for number in itertools.count()), set()

    @settings(max_examples=60, deadline=None, derandomize=True)
    @given(st.lists(STEPS, min_size=1, max_size=3))
    @example([OF_EVERY_KIND])
    def check(runs):
        project, bill = f"/made-up/{next(names)}", 0
        for steps, name in zip(runs, names, strict=False):
            events, cost = played(name, steps)
            run = Run(name, name, "claude-code", START, cwd=project)
            workspace.recorder.write(name, [run, *events], sends_alerts=False)
            bill += cost
        review = review_of(workspace, Filter(project))
        costs = [finding["cost_usd"] for finding in review["findings"]]
        assert abs(review["cost_usd"] - bill) < 1e-5
        assert sum(costs) <= bill + 1e-5
        assert costs == sorted(costs, reverse=True)
        kinds.update(finding["kind"] for finding in review["findings"])

    with Workspace() as workspace:
        check()
    assert {"cache_idle", "large_files", "unused_tools", "loops", "dead_history"} <= kinds

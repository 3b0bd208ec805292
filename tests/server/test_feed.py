"""The feed tells of each tool call once, however its events reach the store."""

from uuid import uuid4

from hypothesis import given, settings
from hypothesis import strategies as st

from ctxwatch.core import events as ev
from ctxwatch.ingest.record import record
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.live.feed import Feed

STEPS = st.lists(
    st.sampled_from(["item", "item", "item", "store", "read anew", "look"]), min_size=8
)


@settings(max_examples=30)
@given(STEPS)
def test_each_call_sends_alerts_once(steps):
    run = ev.Run(str(uuid4()), "session", "claude-code", ev.now())
    written, stored, heard = [run], 0, []
    with Workspace() as workspace:
        feed = Feed(workspace)
        for step in [*steps, "store", "look"]:
            if step == "item":
                number, is_result = divmod(len(written) - 1, 2)
                kind = ev.TOOL_RESULTS if is_result else ev.TOOL_INPUTS
                call = {"tool": "Read", "call_id": str(number), "digest": number}
                written.append(ev.Item(uuid4().hex, uuid4().hex, ev.now(), kind, 40, **call))
            elif step == "look":
                heard += [(news.kind, news.key) for news in feed.news()]
            else:
                batch = [(run.id, event) for event in written[stored if step == "store" else 0 :]]
                record(workspace.db, workspace.settings, workspace.state, batch)
                stored = len(written)
    calls = [("tool_call", str(number)) for number in range(steps.count("item") // 2)]
    assert heard == [("run_started", ""), *calls]


def test_a_run_that_goes_on_after_a_break_keeps_its_log_and_tells_only_what_is_new(monkeypatch):
    clock = [ev.now()]
    monkeypatch.setattr("ctxwatch.reports.live.feed.now", lambda: clock[0])
    run = ev.Run(str(uuid4()), "session", "claude-code", clock[0])

    def turn(tokens):
        prompt = ev.Item(f"prompt-{tokens}", uuid4().hex, clock[0] + 1, ev.USER, 40)
        return [prompt, ev.Request(str(tokens), clock[0] + 2, None, tokens, 10)]

    with Workspace() as workspace:
        feed = Feed(workspace)
        workspace.recorder.write(run.id, [run, *turn(20_000)])
        assert [news.key for news in feed.news()] == ["", "prompt-20000"]
        clock[0] += 15 * 60_000
        assert [line["handle"] for line in feed.log()] == ["prompt-20000", None]
        assert feed.trends() == {run.id: [20_000]}
        workspace.recorder.write(run.id, turn(30_000))
        assert [news.key for news in feed.news()] == ["prompt-30000"]
        assert [line["handle"] for line in feed.log()] == ["prompt-30000", "prompt-20000", None]
        assert feed.trends() == {run.id: [20_000, 30_000]}

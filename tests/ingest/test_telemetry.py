"""How spans are sorted into runs, and what becomes of their text."""

import json
import time

import pytest

from ctxwatch.ingest.telemetry import intake
from ctxwatch.ingest.telemetry.intake import Intake
from tests.server.served import SECRET
from tests.support.command import contexts, ctxwatch, gauge, report
from tests.support.spans import Traced, said, sample, take
from tests.support.store import all_kept, is_postgres, stored
from tests.support.transcripts import Claude

one_engine = pytest.mark.sqlite_only("it is about the sorting, which no engine takes part in")
SESSION = "9103333e-ebe7-423e-8181-0b6c8fc49695"


def run_ids():
    return [row[0] for row in stored("SELECT id FROM runs ORDER BY started_at")]


def series():
    return [contexts(run) for run in run_ids()]


def billed():
    return sorted(row[0] for row in stored("SELECT context_tokens FROM requests"))


@one_engine
def test_content_gives_a_ledger_a_loop_and_search():
    agent = Traced()
    agent.history.append(said("user", "Why does the checkout fail?"))
    for step in range(8):
        agent.call(1000 + 900 * step, "pytest", {"path": "cart"}, "1 failed: quokka " * 200)
    take(agent.spans)
    [run] = run_ids()
    shown = report("show", run)
    assert shown["run"]["title"] == "Why does the checkout fail?"
    assert sum(shown["ledger"].values()) == 7300
    assert max(shown["ledger"], key=shown["ledger"].get) == "tool_results"
    assert shown["gauge"]["loop"]["tool"] == "pytest"
    assert {hit["run_id"] for hit in report("search", "quokka", "--all-projects")} == {run}


@one_engine
def test_tools_without_their_arguments_are_no_loop():
    quiet, telling = Traced("quiet"), Traced("telling")
    for step in range(8):
        for agent, content in ((quiet, ()), (telling, ({"path": "a"}, "no such file"))):
            agent.chat(1000 + 100 * step)
            agent.tool("read", *content)
    take(quiet.spans + telling.spans)
    assert [bool(gauge(run)["loop"]) for run in run_ids()] == [False, True]


@one_engine
def test_conversations_without_ids_are_told_apart_by_their_history():
    one, other = Traced(), Traced()
    for step in range(3):
        one.turn(1000 + step, f"Step {step} of the cart.", "Done.")
        other.turn(5000 + step, f"Step {step} of the till.", "Done.")
    take(one.spans + other.spans)
    assert series() == [[1000, 1001, 1002], [5000, 5001, 5002]]


@one_engine
@pytest.mark.parametrize("count", [2, 60])
def test_agents_that_end_a_turn_with_the_same_words_keep_their_own_runs(count):
    agents = [Traced() for _ in range(count)]
    for number, agent in enumerate(agents, 1):
        agent.history.append(said("user", f"Mend module {number}."))
        agent.call(1000 * number, "pytest", {"module": number}, "All passed.")
        agent.chat(1000 * number + 1, said("assistant", "Done."))
        agent.turn(1000 * number + 2, "Now commit.", "Committed.")
    take([span for agent in agents for span in agent.spans])
    assert sorted(series()) == [[n, n + 1, n + 2] for n in range(1000, 1000 * count + 1, 1000)]


@one_engine
def test_a_summary_is_a_compaction_and_a_side_call_is_not():
    agent = Traced("order-7")
    for step in range(3):
        agent.turn(9000 + step, f"Step {step}.", f"Did step {step}.")
    agent.history = [said("user", "Give this conversation a title.")]
    agent.chat(50, said("assistant", "Steps"), {"gen_ai.system_instructions": "You name things."})
    agent.history = [said("user", "Summary: three steps are done.")]
    agent.turn(700, "Go on.", "Did step 3.")
    take(agent.spans)
    assert series() == [[9000, 9001, 9002, 700], [50]]
    assert len(report("show", run_ids()[0])["compactions"]) == 1


@one_engine
def test_a_flag_that_stays_set_marks_each_compaction_once():
    agent = Traced("order-7")
    for step, tokens in enumerate((90_000, 20_000, 60_000, 95_000, 21_000, 22_000)):
        agent.chat(tokens, attributes={"gen_ai.conversation.compacted": step > 0})
    take(agent.spans)
    assert len(report("show", run_ids()[0])["compactions"]) == 2


@one_engine
def test_a_history_that_the_provider_keeps_stays_in_the_ledger():
    agent = Traced("order-7")
    agent.turn(3000, "Read this: " + "word " * 2000, "Read it.")
    agent.history = []
    agent.turn(3100, "And now?", "Nothing.")
    take(agent.spans)
    assert report("show", run_ids()[0])["ledger"]["user"] > 2000


@one_engine
def test_one_id_for_every_response_merges_nothing():
    agent = Traced("order-7")
    for _ in range(3):
        agent.chat(1000, attributes={"gen_ai.response.id": "chatcmpl-1"})
    take(agent.spans)
    assert billed() == [1000] * 3


@one_engine
def test_a_call_around_several_is_their_sum():
    agent = Traced("order-7")
    outer = agent.chat(3000)
    for tokens in (1000, 2000):
        agent.chat(tokens, parentSpanId=outer["spanId"])
    take(agent.spans)
    assert billed() == [1000, 2000]


@one_engine
def test_the_providers_own_span_supplies_the_counts_that_were_dropped():
    framework = sample("long-openinference")
    own = Traced()
    for tokens, outer in zip((2100, 2200, 2300, 2400), framework, strict=True):
        start, end = int(outer["startTimeUnixNano"]), int(outer["endTimeUnixNano"])
        times = {"startTimeUnixNano": start + 10**6, "endTimeUnixNano": end - 10**6}
        span = own.chat(tokens, resource=outer["resource"], traceId=f"{tokens:032}", **times)
        span["attributes"]["gen_ai.response.id"] = f"msg_mock0{tokens // 100 - 9}"
    take(own.spans)
    take(framework)
    assert series() == [[2100, 2200, 2300, 2400]]


@one_engine
def test_structured_content_in_a_log_record_joins_its_span():
    agent = Traced("order-7")
    span = agent.chat(1000)
    details = span["attributes"] | {"gen_ai.input.messages": [said("user", "Count the quokkas.")]}
    record = {key: span[key] for key in ("traceId", "spanId", "resource", "scope")}
    take([span, record | {"timeUnixNano": span["endTimeUnixNano"], "attributes": details}])
    assert billed() == [1000]
    assert report("show", run_ids()[0])["run"]["title"] == "Count the quokkas."


@one_engine
def test_claude_codes_side_calls_leave_its_gauge_alone():
    logs = sample("claude-code.logs")
    last = [each for each in logs if each["attributes"]["event.name"] == "api_request"][-1]
    title = {"query_source": "generate_session_title", "request_id": "r9", "cache_read_tokens": 0}
    later = {"timeUnixNano": int(last["timeUnixNano"]) + 10**9}
    take([*logs, last | later | {"attributes": last["attributes"] | title}])
    assert gauge(SESSION)["used"] == 25_000
    assert 1000 in billed()


@pytest.mark.parametrize("cut", [0, 12, 1000], ids=["transcript first", "between", "spans first"])
def test_a_session_that_a_transcript_shows_counts_once(cut):
    spans, server = sample("claude-code"), Intake()
    take(spans[:cut], server)
    transcript = Claude(SESSION).prompt().reply(21_000).reply(26_000)
    transcript.subagent("af8f92d56f09aafb8").prompt().reply(9_100)
    report("sync")
    take(spans, server)
    assert billed() == [9_100, 21_000, 26_000]
    assert gauge(SESSION)["used"] == 26_000


def test_so_does_one_whose_spans_follow_only_the_conventions():
    agent = Traced("s1")
    agent.turn(1000, "Count the quokkas.", "Three.")
    take(agent.spans)
    Claude("s1").prompt().reply(1001)
    report("sync")
    agent.turn(2000, "Again.", "Four.")
    take(agent.spans)
    assert (run_ids(), billed()) == (["s1"], [1001])


@pytest.mark.parametrize("conversation", ["order-7", None])
def test_a_forgotten_conversation_stays_forgotten_as_it_goes_on(conversation):
    agent, server = Traced(conversation), Intake()
    agent.turn(1000, "Count the quokkas.", "Three.")
    take(agent.spans, server)
    assert b"quokkas" in all_kept()
    report("forget", run_ids()[0])
    agent.turn(2000, "Again.", "Four.")
    take(agent.spans, server)
    assert run_ids() == []
    assert b"quokkas" not in all_kept()


def test_pruned_text_does_not_come_back_with_the_history_or_a_late_span():
    agent = Traced("order-7", clock=time.time_ns() - 7200 * 10**9)
    agent.turn(1000, "Count the quokkas.", "Three.")
    late = agent.turn(2000, "Again.", "Four.")
    agent.turn(3000, "Once more.", "Five.")
    orphan = Traced().tool("read", {"path": "zoo"}, "More quokkas.")
    take([orphan, *(span for span in agent.spans if span is not late)])
    report("prune", "--older-than", "1h")
    agent.clock += 7000 * 10**9
    agent.turn(4000, "And the wombats?", "None.")
    take(agent.spans)
    assert series() == [[1000, 2000, 3000, 4000]]
    assert b"wombats" in all_kept()
    assert b"quokkas" not in all_kept()


def test_secrets_are_redacted_as_a_transcripts_are():
    agent = Traced("order-7")
    agent.history.append(said("user", f"The quokka key is {SECRET}"))
    agent.call(1000, "bash", {"command": f"login {SECRET}"}, "ok")
    take([*agent.spans, Traced().tool("read", {"path": SECRET}, SECRET)])
    [run] = run_ids()
    assert (SECRET.encode() in all_kept()) != is_postgres()
    exported, bare = ctxwatch("export", run).out, ctxwatch("export", run, "--no-text").out
    assert "quokka" in exported and "quokka" not in bare
    shown = json.dumps([report("show", run), report("search", "quokka", "--all-projects")])
    assert SECRET not in exported + shown


def test_a_history_is_stored_once_however_often_it_is_sent():
    def stored_size(turns):
        agent = Traced(f"of {turns}")
        for step in range(turns):
            agent.turn(1000 + step, f"Step {step}.", f"Did step {step}.")
        take(agent.spans)
        return stored("SELECT SUM(LENGTH(body)) FROM spans")[0][0]

    short = stored_size(10)
    assert stored_size(40) - short < 4.2 * short


def test_a_conversation_past_the_limit_goes_on_in_another_run(monkeypatch):
    monkeypatch.setattr(intake, "MAX_GROUP_SPANS", 2)
    agent = Traced("order-7")
    for tokens in (1000, 2000, 3000):
        agent.chat(tokens)
        take(agent.spans)
    assert series() == [[1000, 2000], [3000]]


def test_spans_of_no_run_are_deleted_after_a_day(monkeypatch):
    agent = Traced("order-7")
    take([agent.chat(1000), Traced().span({"http.route": "/cart"})])
    tomorrow = intake.now() + 25 * 3_600_000
    monkeypatch.setattr(intake, "now", lambda: tomorrow)
    take([agent.chat(2000)])
    assert stored("SELECT COUNT(*) FROM spans") == [(2,)]
    assert series() == [[1000, 2000]]


def test_search_and_live_views_follow_a_run_that_is_merged_away():
    agent = Traced()
    first, middle, last = (agent.turn(1000 + n, f"Count quokka {n}.", f"{n}.") for n in range(3))
    take([first, last])
    assert len({hit["run_id"] for hit in report("search", "quokka", "--all-projects")}) == 2
    [(change,)] = stored("SELECT MAX(changed) FROM runs")
    take([middle])
    assert [hit["run_id"] for hit in report("search", "quokka", "--all-projects")] == run_ids() * 3
    assert stored("SELECT changed FROM runs")[0][0] > change

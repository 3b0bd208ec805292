import base64
import json
import os
import struct
import time
from pathlib import Path

from tests.support.command import contexts, gauge, report
from tests.support.transcripts import LONG_AGO, Claude, prose

OLD, NEW = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"


def test_a_reply_over_several_lines_is_one_request_with_its_final_output():
    use = {"type": "tool_use", "id": "c1", "name": "Read", "input": {"file_path": "a.py"}}
    log = Claude().prompt().reply(20_000, 2, id="m").reply(20_000, 2, id="m")
    log.reply(20_000, 300, id="m", content=[use])

    detail = report("show", log)
    assert [(r["context_tokens"], r["output_tokens"]) for r in detail["requests"]] == [
        (20_000, 300)
    ]
    assert [call["name"] for call in detail["tool_calls"]] == ["Read"]
    assert report("usage")["totals"]["output_tokens"] == 300


def test_the_largest_output_count_wins_in_any_order():
    Claude().reply(20_000, 300, id="m").reply(20_000, 2, id="m")

    assert report("usage")["totals"]["output_tokens"] == 300


def test_a_synthetic_reply_leaves_the_gauge_alone():
    log = Claude().prompt().reply(80_000).reply(0, 0, model="<synthetic>", isApiErrorMessage=True)

    detail = report("show", log)
    assert (detail["gauge"]["used"], detail["gauge"]["measured"]) == (80_000, True)
    assert (detail["compactions"], detail["run"]["model"]) == ([], "claude-sonnet-4-6")


def test_several_rounds_count_as_the_last_and_teach_no_trigger():
    rounds = [("message", 300_000), ("advisor_message", 303_000), ("message", 302_000)]
    usage = {"iterations": [{"type": kind, "input_tokens": size} for kind, size in rounds]}
    log = Claude(model="claude-opus-5-6", version="2.1.358").reply(602_000, usage=usage)

    detail = report("show", log)
    assert detail["gauge"]["used"] == 302_000
    assert "602,000" in detail["problems"][0]
    assert report("usage")["totals"]["total_tokens"] == 602_010 + 303_000

    log.compact(310_000).reply(30_000)
    assert (gauge("s1")["compacts_at"], gauge("s1")["compacts_at_source"]) == (367_000, "default")


def test_subagents_count_in_spending_and_not_in_fullness():
    main = Claude().prompt().reply(90_000, 0)
    for agent in ("a", "b"):
        main.subagent(agent).prompt().reply(15_000, 0)

    live = [(entry["run"]["parent_id"], entry["gauge"]["used"]) for entry in report("status")]
    assert live == [(None, 90_000), ("s1", 15_000), ("s1", 15_000)]
    assert [child["run"]["id"] for child in report("show", main)["children"]] == ["s1:a", "s1:b"]
    assert report("usage")["totals"]["total_tokens"] == 120_000


def test_inline_subagents_are_told_apart_by_their_chains():
    main = Claude().prompt().reply(90_000)
    first, second = (Claude(path=main.path, isSidechain=True) for _ in range(2))
    first.prefix, second.prefix = "x", "y"
    first.prompt(), second.prompt(), first.reply(14_000), second.reply(16_000), first.reply(15_000)

    detail = report("show", main)
    assert detail["gauge"]["used"] == 90_000
    assert [child["gauge"]["used"] for child in detail["children"]] == [15_000, 16_000]


def test_history_that_is_written_again_counts_once():
    log = Claude().prompt()
    for step in range(200):
        log.bash(20_000 + 100 * step, f"echo {step}")
    log.raw(log.path.read_bytes()).reply(45_000)

    detail = report("show", log)
    assert (len(detail["requests"]), len(detail["tool_calls"])) == (201, 200)
    assert detail["ledger"]["unattributed"] < 6_000


def test_a_clock_that_is_set_back_loses_nothing():
    log = Claude()
    for step in range(200):
        log.bash(20_000 + 100 * step, f"echo {step}")
    log.clock -= 86_400

    assert contexts(log.prompt().reply(41_000))[-2:] == [39_900, 41_000]


def test_an_old_resume_keeps_the_old_id_on_the_lines_that_it_copies():
    old = Claude(OLD, start=LONG_AGO).prompt().bash(20_000, "ls")
    new = Claude(NEW).raw(old.path.read_bytes()).prompt().reply(21_000)

    assert report("show", new)["tool_calls"] == []
    assert (contexts(OLD), contexts(NEW)) == ([20_000], [21_000])
    assert report("usage")["totals"]["requests"] == 2


def test_unmarked_copies_of_a_reply_are_paid_for_once():
    old = Claude(OLD).prompt().reply(20_000)
    Claude(NEW).raw(old.path.read_bytes().replace(f'Id": "{OLD}'.encode(), f'Id": "{NEW}'.encode()))

    assert len(report("runs")) == 2
    assert report("usage")["totals"]["requests"] == 1


def test_a_rewind_shrinks_the_gauge_at_once_and_is_no_compaction():
    log = Claude().prompt().reply(20_000)
    fork_point = log.last
    log.prompt("Read it all.").call(20_100, "Read", {"file_path": "big"}, prose(90_000))
    log.reply(50_000)
    log.last = fork_point
    log.prompt("Never mind.")

    assert not gauge(log)["measured"]
    assert 20_000 <= gauge(log)["used"] < 20_100
    detail = report("show", log.reply(20_050))
    assert (detail["ledger"]["tool_results"], detail["compactions"]) == (0, [])


def test_a_micro_compaction_takes_out_the_results_that_it_names():
    log = Claude().prompt().call(20_000, "Read", {"file_path": "old"}, prose(30_000))
    cleared = log.call_id
    log.call(30_000, "Read", {"file_path": "new"}, prose(15_000, "b")).reply(35_000, 0, content=[])
    details = {"preTokens": 35_000, "tokensSaved": 10_000, "compactedToolIds": [cleared]}
    log.record("system", subtype="microcompact_boundary", microcompactMetadata=details)

    assert (gauge(log)["used"], gauge(log)["measured"]) == (25_000, False)
    detail = report("show", log.reply(25_050))
    assert [i["label"] for i in detail["largest"] if i["kind"] == "tool_results"] == ["new"]
    assert detail["compactions"] == []


def test_an_image_costs_its_pixels_and_not_its_encoding():
    png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 1000, 750) + bytes(400_000)
    image = {"type": "image", "source": {"data": base64.b64encode(png).decode()}}
    log = Claude().reply(20_000, 0, content=[]).prompt([image])

    assert 1000 <= gauge(log)["pending"] < 1020  # the provider's rule: pixels / 750


def test_definitions_that_a_tool_search_loads_take_the_growth():
    found = [{"type": "tool_reference", "tool_name": name} for name in ("WebFetch", "WebSearch")]
    log = Claude().prompt().call(20_000, "ToolSearch", {"query": "web"}, found).reply(26_000)

    ledger = report("show", log)["ledger"]
    assert ledger["tool_definitions"] > 5_800
    assert ledger["unattributed"] == 0


def test_text_that_the_client_wrote_is_not_the_users():
    log = Claude().reply(20_000, 0, content=[])
    log.prompt("<task-notification>" + prose(3_000)).prompt(prose(3_000), isMeta=True)
    log.prompt("<local-command-stdout>" + prose(3_000)).reply(23_000)

    ledger = report("show", log)["ledger"]
    assert (ledger["user"], ledger["instructions"]) == (0, 3_000)


def test_a_run_stays_live_while_its_client_runs():
    Claude(start=LONG_AGO).prompt().reply(20_000)
    session = Path(os.environ["CLAUDE_CONFIG_DIR"], "sessions", "1.json")
    session.parent.mkdir()
    assert report("status") == []

    running = {"pid": os.getpid(), "sessionId": "s1", "status": "waiting"}
    session.write_text(json.dumps({**running, "startedAt": time.time() * 1000}), encoding="utf-8")
    assert [entry["run"]["activity"] for entry in report("status")] == ["waiting"]

    # Its process id now belongs to a process that started later.
    session.write_text(json.dumps({**running, "startedAt": LONG_AGO}), encoding="utf-8")
    assert report("status") == []

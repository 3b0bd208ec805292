import json

from tests.support.command import contexts, gauge, report
from tests.support.transcripts import Gemini, prose


def write_document(path, session, sizes):
    replies = [
        {"id": f"m{n}", "type": "gemini", "content": "Hi.", "tokens": {"input": size, "output": 5}}
        for n, size in enumerate(sizes)
    ]
    document = {"sessionId": session, "startTime": "2026-01-05T10:00:00Z", "messages": replies}
    path.write_text(json.dumps(document, indent=2), encoding="utf-8")
    return path


def test_a_change_log_and_an_old_document_are_both_found():
    log = Gemini("new").message("u", "user", "Hello.").message("r", "gemini", "Hi.")
    log.message("r", "gemini", "Hi.", 9_000).write({"$set": {"lastUpdated": log.tick()}})
    write_document(log.path.with_name("session-old.json"), "old", [7_000])

    assert {e["run"]["id"]: e["gauge"]["used"] for e in report("runs")} == {
        "new": 9_000,
        "old": 7_000,
    }
    assert contexts("new") == [9_000]


def test_a_reply_without_usage_is_no_request(home):
    assert contexts(write_document(home / "chat.json", "g", [7_000, 0, 8_000, 0])) == [7_000, 8_000]


def test_a_document_that_is_rewritten_is_followed_and_survives_being_half_written():
    path = Gemini().path.with_name("session-doc.json")
    write_document(path, "doc", [7_000])
    assert contexts("doc") == [7_000]

    path.write_bytes(write_document(path, "doc", [7_000, 8_000]).read_bytes()[:-30])
    assert contexts("doc") == [7_000]

    write_document(path, "doc", [7_000, 8_000])
    assert (contexts("doc"), report("show", "doc")["problems"]) == ([7_000, 8_000], [])
    assert report("usage")["totals"]["input_tokens"] == 15_000


def test_a_document_carried_on_as_a_log_is_one_run():
    log = Gemini("g")
    log.path.unlink()
    write_document(log.path.with_suffix(".json"), "g", [7_000] * 9)
    report("sync")

    Gemini("g").message("m9", "gemini", "Hi.", 8_000)
    assert [entry["gauge"]["used"] for entry in report("runs")] == [8_000]


def test_a_rewind_drops_the_message_and_all_after_it():
    log = Gemini().message("u1", "user", "One.").message("r1", "gemini", "Yes.", 10_000)
    log.message("u2", "user", prose(37_000)).message("r2", "gemini", "No.", 20_000)
    log.write({"$rewindTo": "u2"})

    assert (gauge(log)["used"], gauge(log)["measured"]) == (10_020, False)


def test_a_checkpoint_of_all_messages_adds_only_the_new_ones():
    log = Gemini().message("r1", "gemini", "Yes.", 10_000)
    replies = [{"id": f"r{n}", "type": "gemini", "tokens": {"input": n * 10_000}} for n in (1, 2)]

    assert contexts(log.write({"$set": {"messages": replies}})) == [10_000, 20_000]


def test_the_last_counts_of_a_message_win():
    log = Gemini().message("r", "gemini", "Hi.", 9_000).message("r", "gemini", "Hi.", 9_100)

    assert contexts(log) == [9_100]
    assert report("usage")["totals"]["input_tokens"] == 9_100

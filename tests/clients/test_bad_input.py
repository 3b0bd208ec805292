"""A damaged line is skipped and named, and costs nothing else."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxwatch.formats.jsonl import MAX_LINE_BYTES
from tests.support.command import contexts, ctxwatch, failure, in_own_process, report
from tests.support.transcripts import LAB, LONG_AGO, Claude, Log

USAGE = b'{"type":"assistant","uuid":"bad","message":{"id":"bad","usage":{"input_tokens":%s}}}'


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"type": "user", "mess', "not valid JSON"),
        (b"\xff\xfe\x00\x01", "not valid JSON"),
        (b"[1, 2]", "not a JSON object"),
        (b"[" * 200_000, "nested too deeply"),
        (b'{"toolUseResult":' + b"[" * 200_000 + b"]" * 200_000 + b"}", "nested too deeply"),
        (USAGE % b'"many"', "token count"),
        (USAGE % b"-5", "token count"),
        (USAGE % b"1e400", "token count"),
        (USAGE % (b"9" * 30), "token count"),
        (b'{"type":"mode"} trailing', "extra data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_line(line, reason):
    log = Claude().reply(10_000).raw(line + b"\n").reply(11_000)

    for run in (log, "s1"):
        [problem] = report("show", run)["problems"]
        assert problem.startswith("line 2: ")
        assert reason in problem
        assert contexts(run) == [10_000, 11_000]


def test_a_line_past_the_limit_is_skipped_and_one_within_it_is_read():
    log = Claude().reply(10_000).prompt("x" * MAX_LINE_BYTES).reply(11_000)
    log.prompt("y" * 3_000_000)

    detail = report("show", "s1")
    assert detail["problems"] == ["line 2: skipped, longer than the limit of 64 MB"]
    assert detail["gauge"]["used"] == 11_000
    assert detail["gauge"]["pending"] > 900_000


def test_unknown_record_types_are_no_problem():
    log = Claude().write({"type": "next-year", "x": 1}).reply(10_000).write({"no": "type"})

    assert (report("show", log)["problems"], contexts(log)) == ([], [10_000])


def test_a_flood_of_damage_is_counted():
    problems = report("show", Claude().reply(10_000).raw(b"junk\n" * 1_050))["problems"]

    assert (len(problems), problems[-1]) == (51, "and 1,000 more lines")


@pytest.mark.parametrize(
    "content", [b'{"role": "user"}\n', b"plain text\n", b'{\n "a": 1\n}', b"junk"]
)
def test_a_file_in_an_unknown_format_is_reported_and_never_a_run(content):
    log = Claude("odd").raw(content)

    assert "unknown format" in failure("show", log)
    listed = ctxwatch("runs", "--json")
    assert json.loads(listed.out) == []
    assert "odd.jsonl: unknown format" in listed.err
    assert "odd.jsonl: unknown format" in ctxwatch("sync").out


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n\n"),
        lambda data: data.rstrip(),
        lambda data: data.replace(b"}\n", b"}", 1),
    ],
    ids=["byte order mark", "CRLF", "blank lines", "no last newline", "two on a line"],
)
def test_the_way_a_file_was_saved_changes_nothing(rewrite):
    log = Claude().prompt().bash(10_000, "ls").reply(11_000)
    before = report("show", log)
    log.path.write_bytes(rewrite(log.path.read_bytes()))

    assert report("show", log) == report("show", "s1") == before


def test_text_survives_any_locale_and_half_a_surrogate_pair():
    log = Claude(cwd="/code/café").prompt("It’s done 🎉").bash(10_000, "cat é", "half \ud83d pair")
    log.reply(11_000)
    foreign = {"PYTHONIOENCODING": "cp1252", "LC_ALL": "C", "PYTHONUTF8": "0"}
    foreign["PYTHONCOERCECLOCALE"] = "0"

    for command in (["sync"], ["status"], ["show", "s1"]):
        assert in_own_process(*command, **foreign).returncode == 0
    assert json.loads(in_own_process("show", "s1", "--json", **foreign).stdout) == report(
        "show", log
    )
    store = (log.path.parents[3] / "ctxwatch" / "store.db").read_bytes()
    assert "half \ufffd pair".encode() in store


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such file names")
def test_a_file_name_that_is_not_utf8(home):
    path = Claude().path.with_name(os.fsdecode(b"caf\xe9.jsonl"))
    Log(path).write({"type": "assistant", "message": {"usage": {"input_tokens": 5_000}}})

    assert [entry["gauge"]["used"] for entry in report("runs")] == [5_000]


SAMPLES = [
    [json.loads(line) for line in next(LAB.glob(pattern)).read_bytes().splitlines()]
    for pattern in (
        "*/claude-auto-compact/**/*.jsonl",
        "*/codex-auto-compact/**/*34b5*.jsonl",
        "*/codex-subagent/**/*61ac*.jsonl",
        "*/gemini-auto-compact/**/*.jsonl",
    )
]
ODD_VALUES = st.sampled_from(
    [None, True, -1, 0, 2**70, 1.5, "", "x", "\0", "\ud800", [], [1], [[]], [{}], {}, {"a": []}]
)


def places_in(value, depth=0):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys if depth < 5 else ():
        yield value, key
        yield from places_in(value[key], depth + 1)


@settings(max_examples=60)
@given(st.sampled_from(range(len(SAMPLES))), st.randoms(), st.lists(ODD_VALUES, min_size=1))
def test_values_of_any_type_anywhere_break_nothing(
    tmp_path_factory, monkeypatch, sample, random, odd
):
    records = json.loads(json.dumps(SAMPLES[sample]))
    places = [place for record in records[1:] for place in places_in(record)]
    for holder, key in random.sample(places, 60):
        holder[key] = json.loads(json.dumps(random.choice(odd)))
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "t.jsonl").write_text(
        "".join(json.dumps(r) + "\n" for r in records), encoding="utf-8"
    )
    monkeypatch.setenv("CTXWATCH_TRANSCRIPTS", str(folder))
    monkeypatch.setenv("CTXWATCH_HOME", str(folder / "store"))

    entries = report("runs")
    assert entries
    for entry in entries:
        detail = report("show", entry["run"]["id"])
        assert sum(detail["ledger"].values()) == detail["gauge"]["used"] == entry["gauge"]["used"]
        assert ctxwatch("show", entry["run"]["id"]).code == 0


def test_a_last_line_that_will_never_be_finished_is_named():
    log = Claude().reply(10_000).raw(b'{"type": "assistant", "mess')
    os.utime(log.path, (LONG_AGO, LONG_AGO))

    for run in (log, "s1"):
        assert report("show", run)["problems"] == [
            "line 2: skipped, cut short at the end of the file"
        ]


@pytest.mark.parametrize("escaped", [True, False])
def test_a_giant_text_is_kept_as_it_is(escaped):
    text = "é🎉\\u plain " * 700_000
    record = {"type": "user", "uuid": "u", "message": {"content": text}}
    log = Claude().reply(10_000).raw(json.dumps(record, ensure_ascii=escaped).encode() + b"\n")

    detail = report("show", log.session)
    assert detail["problems"] == []
    assert report("expand", detail["largest_pending"][0]["handle"])["text"] == text


def test_one_time_in_the_future_does_not_keep_a_run_live():
    log = Claude(start=LONG_AGO).reply(10_000, timestamp="2099-01-01T00:00:00Z").reply(11_000)

    assert not report("show", log)["run"]["live"]

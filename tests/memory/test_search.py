import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxwatch.core.settings import load_settings
from ctxwatch.ingest.index.update import Indexer
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.recall import ranking
from ctxwatch.reports.recall.search import search
from ctxwatch.store.index import index_of
from ctxwatch.store.opening import place_of
from ctxwatch.store.texts import PART_CHARS
from tests.memory.transcripts import SECRET, Conversation
from tests.support.command import ctxwatch, eventually, failure, report
from tests.support.store import all_kept, delete_store, is_postgres
from tests.support.transcripts import LAB, prose

OUTPUTS = {
    "path": "changed src/billing/invoice_totals.py",
    "snake": "def retry_with_backoff(attempts):",
    "camel": "const owner = fetchUserProfile(parseHTTPHeader(id));",
    "flag": "hint: git push --force-with-lease origin",
    "error": "\x1b[31mTypeError\x1b[0m: Cannot read properties of undefined (reading 'map')",
    "chinese": "错误：数据库连接超时，请检查配置",
    "japanese": "ユーザー認証のトークンが期限切れです",
    "escaped": json.dumps({"output": "first\nwombat\tnumbat"}),
    "windows": r'cannot open "C:\nightly\tapirs.txt"',
    "accent": "Der Bäcker prüft das Café",
    "decoy": "with force, a lease of the user, src and billing; 数学 ユーロ",
}


@pytest.fixture
def work(home):
    conversation = Conversation().user("Begin.")
    for number, output in enumerate(OUTPUTS.values()):
        conversation.runs(f"step {number}", output)
    return conversation.compacts("Work was done.")


def test_agent_text_is_found(work):
    queries = {
        "path": ["src/billing/invoice_totals.py", "invoice_totals.py", r"billing\invoice_totals"],
        "snake": ["retry_with_backoff", "backoff", "retryWithBackoff"],
        "camel": ["fetchUserProfile", "fetchuserprofile", "user profile", "http", "fetch_user"],
        "flag": ["--force-with-lease"],
        "error": ["TypeError: Cannot read properties of undefined", "typeerror"],
        "chinese": ["数据库", "连接超时", "库", "为什么数据库超时了"],
        "japanese": ["認証", "トークン", "期限切れ"],
        "escaped": ["wombat", "numbat"],
        "windows": ["nightly", r"C:\nightly\tapirs.txt", "tapirs"],
        "accent": ["backer cafe", "BÄCKER"],
    }
    for name, asked in queries.items():
        for query in asked:
            best = report("search", query)[0]
            assert report("expand", best["handle"])["text"] == OUTPUTS[name], query
    assert list(best) == ["handle", "run_id", "kind", "at", "score", "text"]
    assert report("search", "platypus") == []


def test_any_string_is_a_query(work):
    ctxwatch("sync")
    syntax = st.sampled_from(['"', "*", "(", "NEAR", " AND ", "-", "^", "body:", "\0", "\ud800"])
    with Workspace() as workspace:

        @settings(max_examples=150)
        @given(st.lists(syntax | st.text(max_size=6), max_size=8).map("".join))
        def check(query):
            search(workspace, query)
            hits = search(workspace, f"backoff {query}", limit=50).hits
            assert any("retry_with_backoff" in hit["text"] for hit in hits)

        check()
        assert search(workspace, "backoff " * 100_000).hits


@pytest.mark.parametrize("query", ["ECONNRESET_7731", "shard replica ECONNRESET_7731 lost"])
def test_the_original_outranks_its_echoes(home, query):
    line = "worker lost the replica of shard nine with ECONNRESET_7731 at last"
    conversation = Conversation().runs("deploy", f"{prose(9_000)}\n{line}\n{prose(9_000, 'b')}")
    for number in range(60):
        conversation.says(f"As seen, {line} ({number}).")
    conversation.compacts(f"Summary: {line}")
    best = report("search", query)[0]
    assert best["kind"] == "tool_results"
    assert line in best["text"]


def test_words_that_are_everywhere_hide_nothing(home, monkeypatch):
    monkeypatch.setattr(ranking, "_RARE", 5)
    monkeypatch.setattr(ranking, "_MOST_LISTED", 10)
    conversation = Conversation().user("The everywhere word and a yak.")
    for number in range(30):
        conversation.says(f"everywhere {number}")
    assert "yak" in report("search", "everywhere yak")[0]["text"]
    assert len(report("search", "everywhere")) == 20


def test_a_search_keeps_to_its_project_or_run(home, tmp_path):
    here, there = Conversation().user("An ibex."), Conversation(cwd=tmp_path).user("Two ibexes.")

    def found(*options):
        return {hit["run_id"] for hit in report("search", "ibex", *options)}

    assert found() == {here.session}
    assert found("--all-projects") == {here.session, there.session}
    assert found("--run", there.session[:8]) == found("--run", there.log) == {there.session}
    assert "no run" in failure("search", "ibex", "--run", "nothing")


def test_a_secret_is_masked_wherever_the_cut_falls(home):
    Conversation().runs("env", "x" * (PART_CHARS - 25) + f" kudu {SECRET} \x1b]0;title\x07")
    (hit,) = report("search", "kudu")
    assert "[REDACTED]" in hit["text"]
    printed = ctxwatch("expand", hit["handle"][:6]).out
    assert "ghp_" not in hit["text"] + printed
    assert "\x1b" not in printed
    assert (SECRET in ctxwatch("expand", hit["handle"], "--no-redact").out) != is_postgres()


def test_a_colour_code_does_not_carry_a_secret_past_redaction(home):
    Conversation().runs("grep", f"kudu {SECRET[:9]}\x1b[0m{SECRET[9:]}")
    (hit,) = report("search", "kudu")
    assert SECRET[9:] not in hit["text"] + ctxwatch("expand", hit["handle"]).out


def test_a_rewritten_transcript_is_searched_as_it_is_now(home):
    conversation = Conversation("s1").user("The word is gazelle.")
    assert report("search", "gazelle")
    conversation.log.path.unlink()
    Conversation("s1").user("Now the word is antelope.")
    assert report("search", "gazelle") == []
    assert report("search", "antelope")


def test_an_index_is_never_read_against_another_store(home):
    conversation = Conversation().user("A gazelle.")
    assert report("search", "gazelle")
    conversation.log.path.unlink()
    delete_store()
    Conversation().user("An antelope.")
    assert report("search", "gazelle") == []
    assert report("search", "antelope")


@pytest.mark.parametrize("how", ["forget", "prune"])
def test_erased_text_leaves_no_trace_in_the_index(home, how):
    old = Conversation(days_ago=200).user("Go.").runs("cat", "qqxzvkwjq")
    Conversation().user("A lemur stays.")
    ctxwatch("sync")
    assert all_kept().count(b"qqxzvkwjq") >= 2  # as text, and as a word
    report(how, *([old.session] if how == "forget" else []))
    assert b"qqxzvkwjq" not in all_kept()
    assert report("search", "qqxzvkwjq") == []
    assert report("search", "lemur")


def test_the_indexer_works_in_the_background(home):
    with Indexer(place_of(load_settings())), Workspace() as workspace:
        Conversation().user("One.").says("Two.")
        workspace.catch_up(with_text=True)
        eventually(lambda: index_of(workspace.db).holders(["two"], [1]))


def test_the_benchmark_on_the_transcripts_of_real_clients():
    script = Path(__file__).parents[2] / "benchmarks" / "agent_recall.py"
    result = json.loads(subprocess.check_output([sys.executable, script, LAB / "transcripts"]))
    assert result["all"]["questions"] >= 5
    assert result["all"]["top_5"] >= 0.9


@pytest.mark.parametrize("first_letter", ["\u10d0", "\U00010428"])  # of three bytes, and of four
def test_a_text_of_very_long_words_is_indexed(first_letter):
    letters = {ord(str(digit)): ord(first_letter) + digit for digit in range(10)}
    words = [f"{number:0200}".translate(letters) for number in range(2_100)]
    Conversation().user("Begin.").runs("cat glossary", " ".join([*words, "quokka"]))

    assert "quokka" in ctxwatch("search", "quokka").out

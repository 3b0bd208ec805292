"""The limit that ctxwatch reads from a set-up is the one that the real client works to."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import tomlkit

from ctxwatch.clients.install import hosts
from tests.agents.clients import ClaudeCode, Codex
from tests.agents.model import ScriptedModel
from tests.agents.replies import Reply
from tests.support.command import gauge, report
from tests.support.transcripts import Claude

USER, LOCAL = ".claude/settings.json", ".claude/settings.local.json"
LIMIT = "model_auto_compact_token_limit"


@pytest.fixture
def subfolder(home):
    """Two levels below the root of a repository."""
    subprocess.run(["git", "init", "-q", home / "repo"], check=True)
    return home / "repo" / "a" / "b"


def write(home, files):
    for name, content in files.items():
        dumps = tomlkit.dumps if name.endswith(".toml") else json.dumps
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(dumps(content), encoding="utf-8")


def window(tokens):
    return {"autoCompactWindow": tokens}


def for_model(name, tokens):
    return {"modelSettings": {name: window(tokens)}}


def variable(text):
    return {"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": text}}


def assert_same_window(home, cwd, model, files):
    """`/autocompact` prints the window that the client works to."""
    with ScriptedModel([]) as server:
        claude = ClaudeCode(home, cwd, server.url)
        write(home, files)
        with claude.start("/autocompact", "--no-session-persistence", "--model", model) as turn:
            _, number, unit = turn.expect(r"(: |\()([\d.]+)([km]) tokens").groups()
    log = Claude(model=model, version=hosts()["claude-code"].tested_version, cwd=str(cwd))
    found = gauge(log.reply(20_000, requestedModel=model))
    assert found["window"] == float(number) * {"k": 1e3, "m": 1e6}[unit]


@pytest.mark.parametrize(
    ("model", "files"),
    [
        ("claude-haiku-4-5-20251001", {USER: for_model("claude-haiku-4-5", 150_000)}),
        ("us.anthropic.claude-opus-4-7", {USER: for_model("claude-opus-4-7", 300_000)}),
        ("claude-sonnet-4@20250514", {USER: for_model("claude-sonnet-4-0", 150_000)}),
        ("claude-3-5-haiku-20241022", {USER: for_model("claude-3-5-haiku", 150_000)}),
        ("claude-opus-5-6", {USER: for_model("opus", 210_000)}),
        ("claude-opus-4-7", {USER: for_model("opus", 210_000)}),
        ("my-arn", {USER: {"modelOverrides": {"claude-opus-4-7": "my-arn"}}}),
        ("claude-mythos-5", {}),
        ("claude-opus-9", {}),
    ],
)
def test_claude_codes_model_names(home, subfolder, model, files):
    assert_same_window(home, subfolder, model, files)


@pytest.mark.parametrize(
    "files",
    [
        {f"repo/{LOCAL}": window(210_000), f"repo/a/b/{LOCAL}": window(220_000)},
        {f"repo/{USER}": window(210_000), f"repo/a/{LOCAL}": window(220_000)},
        {USER: window(210_000), f"repo/a/b/{USER}": for_model("claude-opus-4-7", "auto")},
        {USER: window(210_000), f"repo/{LOCAL}": window(50_000)},
        {USER: window("200k")},
        *({USER: window(333_000) | variable(v)} for v in ("200k", "0.5M", "250,000", "auto")),
        {".claude/.claude.json": variable("2e5")},
    ],
)
def test_claude_codes_files_and_values(home, subfolder, files):
    assert_same_window(home, subfolder, "claude-opus-4-7", files)


def test_claude_code_in_a_worktree_reads_the_main_checkouts_file(home, subfolder):
    git = ["git", "-C", home / "repo", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    subprocess.run([*git, "worktree", "add", "-q", home / "tree"], check=True)
    assert_same_window(home, home / "tree", "claude-opus-4-7", {f"repo/{LOCAL}": window(210_000)})


def run_codex(home, cwd, sizes, *options, trusted=None, config=()):
    """The detail of a run whose requests have these sizes."""
    replies = [Reply(tools=[Codex.shell("echo step")], context_tokens=size) for size in sizes]
    with ScriptedModel([*replies, Reply("Finished.", context_tokens=15_000)]) as server:
        codex = Codex(home, cwd, server.url)
        path = home / ".codex" / "config.toml"
        settings = tomlkit.loads(path.read_text(encoding="utf-8")).unwrap() | dict(config)
        settings["projects"] = {str(f): {"trust_level": t} for f, t in (trusted or {}).items()}
        write(home, {".codex/config.toml": settings})
        with codex.start("Work.", *options) as turn:
            assert turn.wait() == 0
    return report("show", codex.transcripts()[-1])


@pytest.mark.parametrize(
    ("files", "trust", "compacts_at"),
    [
        ({"repo": 100_000}, "trusted", 100_000),
        ({"repo": 50_000, "repo/a": 100_000}, "trusted", 100_000),
        ({"repo": 100_000}, "untrusted", 244_800),
    ],
)
def test_codex_reads_a_trusted_projects_folders(home, subfolder, files, trust, compacts_at):
    write(home, {f"{f}/.codex/config.toml": {LIMIT: tokens} for f, tokens in files.items()})
    run = run_codex(home, subfolder, [20_000, 99_000, 101_000], trusted={home / "repo": trust})

    assert len(run["compactions"]) == (compacts_at < 101_000)
    assert (run["gauge"]["compacts_at"], run["problems"]) == (compacts_at, [])


def test_codex_can_count_from_the_first_request_since_a_compaction(home, subfolder):
    config = {LIMIT: 50_000, f"{LIMIT}_scope": "body_after_prefix"}
    sizes = [30_000, 60_000, 79_000, 81_000, 10_000, 59_000, 61_000]
    run = run_codex(home, subfolder, sizes, config=config)

    assert len(run["compactions"]) == 2
    assert (run["gauge"]["compacts_at"], run["problems"]) == (15_000 + 50_000, [])


def test_a_codex_profile_cannot_be_seen_but_its_compaction_teaches(home, subfolder):
    write(home, {".codex/lean.config.toml": {LIMIT: 100_000}})
    before = run_codex(home, subfolder, [20_000, 60_000], "-p", "lean")
    assert before["gauge"]["limit_is_guess"]
    assert "`lean`" in before["problems"][0]

    after = run_codex(home, subfolder, [20_000, 60_000, 101_000], "-p", "lean")["gauge"]
    assert after["compacts_at"] == pytest.approx(101_000, abs=500)
    assert (after["compacts_at_source"], after["limit_is_guess"]) == ("learned", True)


def test_the_tested_versions_are_those_that_these_tests_run():
    pinned = {}
    for manifest in Path(__file__).parent.rglob("package.json"):
        pinned |= json.loads(manifest.read_bytes())["dependencies"]

    for name, host in hosts().items():
        package = re.compile(rf"(@[\w-]+/)?{name}(-cli|-ai|-coding-agent)?")
        versions = [version for each, version in pinned.items() if package.fullmatch(each)]
        assert versions == ([host.tested_version] if host.tested_version else [])

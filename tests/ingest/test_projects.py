"""A subagent belongs to its parent's project, wherever it works and whichever is read first."""

import pytest

from ctxwatch.core.events import Run
from ctxwatch.sources.projects import with_parents_projects
from tests.support.command import report
from tests.support.transcripts import Claude


@pytest.fixture
def shop(tmp_path, monkeypatch):
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop")
    return tmp_path / "shop"


def subagent_in_a_worktree(parent, shop):
    worktree = shop / ".claude" / "worktrees" / "agent-a1"
    worktree.mkdir(parents=True)
    (worktree / ".git").write_text("gitdir: ../../../.git/worktrees/agent-a1\n", encoding="utf-8")
    child = parent.subagent("a1")
    child.common["cwd"] = str(worktree)
    return child.prompt("Look for the zebra.").reply(4_000)


@pytest.mark.parametrize("first", ["parent", "subagent"])
def test_a_project_has_its_subagents_runs_and_tokens(shop, first):
    parent = Claude(cwd=str(shop))
    steps = [lambda: parent.prompt().reply(20_000), lambda: subagent_in_a_worktree(parent, shop)]
    for step in steps if first == "parent" else reversed(steps):
        step()
        report("sync")

    assert [each["run"]["project"] for each in report("runs")] == [str(shop)] * 2
    assert report("usage", "--project", ".")["totals"]["input_tokens"] == 10_000 + 2_000


@pytest.mark.sqlite_only
def test_so_it_is_before_either_is_read(shop):
    subagent_in_a_worktree(Claude(cwd=str(shop)).prompt().reply(20_000), shop)

    assert [hit["text"] for hit in report("search", "zebra")] == ["Look for the zebra."]


def test_it_goes_down_several_levels_and_survives_a_circle():
    def run(run_id, parent):
        return Run(run_id, "s", "codex", 0, parent), f"/{run_id}"

    found = [run("c", "b"), run("b", "a"), run("a", None), run("x", "x"), run("y", "gone")]

    assert with_parents_projects(found) == {"a": "/a", "b": "/a", "c": "/a", "x": "/x", "y": "/y"}

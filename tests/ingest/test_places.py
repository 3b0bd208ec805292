"""A project is a repository, whatever its worktrees and whatever its folder comes to be called."""

import shutil
import subprocess

import pytest

from ctxwatch.core.projects import ProjectNames
from tests.agents.programs import require_program
from tests.support.command import failure, report
from tests.support.transcripts import Claude, Codex


def git(folder, *arguments):
    who = ("-c", "user.name=t", "-c", "user.email=t@example.invalid")
    command = [require_program("git"), *who, "-C", folder, *arguments]
    subprocess.run(command, check=True, capture_output=True)


@pytest.fixture
def shop(tmp_path):
    (folder := tmp_path.resolve() / "shop").mkdir()
    git(folder, "init", "-b", "trunk")
    git(folder, "commit", "--allow-empty", "-m", "Begin")
    return folder


def session(name, folder, words="Find the zebra bug."):
    return Claude(name, cwd=str(folder)).prompt(words).reply(2_000)


def column(field, *arguments):
    return {each["run"]["id"]: each["run"][field] for each in report("runs", *arguments)}


def test_worktrees_belong_to_their_repository(shop, monkeypatch):
    folders = {
        "main": shop,
        "nested": shop / ".worktrees" / "2",
        "beside": shop.parent / "shop-vat",
        "same-name": shop.parent / "4f2a" / "shop",
    }
    for name, folder in folders.items():
        if folder != shop:
            git(shop, "worktree", "add", "-b", name, folder)
        session(name, folder).clock += 1
    session("removed", shop / ".claude" / "worktrees" / "old" / "src")

    assert column("place") == {
        "main": "shop",
        "nested": "shop (worktree 2)",
        "beside": "shop (worktree shop-vat)",
        "same-name": "shop (worktree 4f2a)",
        "removed": "shop (worktree old)",
    }
    assert [column("branch")[name] for name in folders] == ["trunk", *list(folders)[1:]]
    assert [row["project"] for row in report("usage", "--by", "project")["rows"]] == [str(shop)]
    for name, folder in folders.items():
        monkeypatch.chdir(folder)
        assert report("show")["run"]["id"] == name
    assert len(report("search", "zebra")) > 1


def test_a_removed_worktree_stays_with_its_repository_when_read_again(shop):
    git(shop, "worktree", "add", folder := shop.parent / "vat")
    log = session("s1", folder)
    report("sync")
    git(shop, "worktree", "remove", folder)
    log.path.write_bytes(b"\n" + log.path.read_bytes())

    assert column("place") == {"s1": "shop (worktree vat)"}


def test_projects_of_one_name_differ_by_as_few_folders_as_it_takes():
    expected = {
        "/u/work/cli": "u/work/cli",
        "/v/work/cli": "v/work/cli",
        "/u/play/cli": "play/cli",
        "/cli": "/cli",
        r"C:\code\shop": "shop",
        "/": "(no project)",
    }
    assert {each: ProjectNames(expected).name(each) for each in expected} == expected


def test_each_name_works_as_a_filter():
    session("a", "/work/cli"), session("b", "/play/cli"), session("c", "/"), session("d", "")

    names = column("project_name")
    assert names == {"a": "work/cli", "b": "play/cli", "c": "(no project)", "d": "(no project)"}
    for name, expected in [("work/cli", "a"), ("cli", "ab"), ("none", "cd"), (names["c"], "cd")]:
        assert "".join(sorted(column("id", "--project", name))) == expected


def test_a_linked_folder_is_the_same_project(shop, monkeypatch):
    (link := shop.parent / "link").symlink_to(shop, target_is_directory=True)
    session("s1", link)
    monkeypatch.chdir(shop)

    assert len(report("search", "zebra")) == 1
    assert report("show")["run"]["project"] == str(shop)


@pytest.mark.parametrize("command", [("search", "zebra"), ("show",)])
def test_a_renamed_repository_keeps_its_runs(shop, monkeypatch, command):
    session("s1", shop)
    report("sync", "--no-text")
    monkeypatch.chdir(store := shop.rename(shop.parent / "store"))

    assert report(*command)
    assert column("project") == {"s1": str(store)}


@pytest.mark.sqlite_only
def test_its_pins_follow_it(shop, monkeypatch):
    log = session("s1", shop)
    monkeypatch.chdir(shop)
    report("sync"), report("pin", "--project", "Never push.")
    monkeypatch.chdir(store := shop.rename(shop.parent / "store"))
    log.prompt(cwd=str(store))

    assert "Never push." in report("handoff")["text"]


def test_a_copy_or_a_successor_is_another_project(shop, monkeypatch):
    session("s1", shop)
    report("sync")
    monkeypatch.chdir(shutil.copytree(shop, shop.parent / "copy"))
    shutil.rmtree(shop)

    assert "no run in the project" in failure("show")


@pytest.mark.parametrize("is_read_before", [True, False])
def test_a_session_that_is_resumed_in_a_renamed_folder_leads_the_others(
    tmp_path, monkeypatch, is_read_before
):
    (notes := tmp_path.resolve() / "notes").mkdir()
    session("other", notes, "Feed the okapi now.")
    log = session("resumed", notes)
    if is_read_before:
        report("sync")
    monkeypatch.chdir(diary := notes.rename(tmp_path.resolve() / "diary"))
    log.prompt("Go on.", cwd=str(diary))

    assert [hit["run_id"] for hit in report("search", "okapi")] == ["other"]
    assert column("project") == {"other": str(diary), "resumed": str(diary)}


def test_codex_is_resumed_there_too(shop):
    Codex().tokens(900, 900).record("turn_context", cwd=str(shop))

    assert column("project") == {"t1": str(shop)}


def test_an_agents_own_cd_moves_nothing(shop):
    log = session("s1", "/gone/tool").bash(3_000, f"cd {shop}", cwd=str(shop))
    log.prompt(cwd=str(shop))

    assert column("project") == {"s1": "/gone/tool"}

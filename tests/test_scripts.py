"""scripts/run and scripts/test: first against a stand-in for uv, then for real in a clone."""

import ast
import hashlib
import importlib
import io
import json
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tests.agents.fresh_clone import clone_with_changes, run_command, shared_clone
from tests.agents.programs import CHECKOUT, require_program

BOOTSTRAP = CHECKOUT / "scripts/bootstrap"

# Its `sync` installs programs that print their name and arguments, and fail if named in $FAILING.
STAND_IN_UV = r"""#!/bin/sh
case $1 in
    --version) echo "uv ${UV_IS:-99.0.0}" ;;
    sync)
        echo "uv $*"
        [ "$FAILING" != uv ] || exit 2
        mkdir -p .venv/bin
        ln -sf "$(command -v python3)" .venv/bin/python
        for name in ctxwatch deno lint-imports mypy pytest ruff; do
            cp "$STAND_IN" ".venv/bin/$name"
        done ;;
esac
"""
STAND_IN_PROGRAM = r"""#!/bin/sh
name=${0##*/}
if [ "$1" = where ]; then echo "$$ $(pwd -P)"; else printf '%s|' "$name" "$@"; echo; fi
[ "$FAILING" != "$name" ] || exit 7
"""


def write_program(path, text):
    path.write_text(text, encoding="utf-8")
    path.chmod(0o755)


@pytest.fixture
def programs(tmp_path):
    """The only folder on the scripts' PATH."""
    if sys.platform == "win32":
        pytest.skip("the stand-ins are shell scripts")
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("cp", "dirname", "ln", "mkdir", "sh"):
        (folder / name).symlink_to(require_program(name))
    (folder / "python3").symlink_to(os.path.realpath(sys.executable))
    write_program(folder / "uv", STAND_IN_UV)
    write_program(folder / "stand-in", STAND_IN_PROGRAM)
    return folder


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "a project"
    shutil.copytree(CHECKOUT / "scripts", root / "scripts")
    (root / "tests/agents/pi").mkdir(parents=True)
    manifests = ("tests/agents/package.json", "tests/agents/pi/package.json")
    for name in ("pyproject.toml", "uv.lock", *manifests):
        (root / name).touch()
    return root


@pytest.fixture
def script(project, programs, home):
    def run(name, *arguments, **variables):
        env = {"HOME": home, "PATH": programs, "STAND_IN": programs / "stand-in", **variables}
        command = [project / "scripts" / name, *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    return run


def test_run_sets_up_on_stderr_and_passes_its_arguments_on(script):
    done = script("run", "search", "two words", "")
    assert done.stdout == "ctxwatch|search|two words||\n"
    assert done.stderr == "uv sync --locked --inexact --compile-bytecode --no-dev\n"


def test_run_exits_as_ctxwatch_does(script):
    assert script("run", FAILING="ctxwatch").returncode == 7


def test_run_becomes_ctxwatch_in_the_callers_folder(script, project, programs, home):
    script("run")
    command = [project / "scripts/run", "where"]
    with subprocess.Popen(command, env={"PATH": programs}, stdout=subprocess.PIPE) as process:
        assert process.stdout.read().decode() == f"{process.pid} {home.resolve()}\n"


def test_second_run_is_quiet_and_needs_no_uv(script, programs):
    script("run")
    (programs / "uv").unlink()
    done = script("run")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("changed", ["pyproject.toml", "uv.lock", "web/src/pages/now.tsx"])
def test_run_sets_up_again_when_dependencies_change(script, project, changed):
    script("run")
    (project / changed).parent.mkdir(parents=True, exist_ok=True)
    (project / changed).write_bytes(b"changed")
    assert "uv sync" in script("run").stderr


@pytest.mark.parametrize("removed", ["ctxwatch", "python"])
def test_run_repairs_a_broken_environment(script, project, removed):
    script("run")
    (project / ".venv/bin" / removed).unlink()
    assert "uv sync" in script("run").stderr


def test_failed_set_up_ends_on_one_line_and_is_tried_again(script, project):
    script("run")
    (project / "uv.lock").write_bytes(b"changed")
    done = script("run", FAILING="uv")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines()[-1].startswith("set-up failed: uv could not install")
    assert "uv sync" in script("run").stderr


def test_missing_python_is_named(script, programs):
    (programs / "python3").unlink()
    done = script("run")
    assert done.returncode == 1
    assert done.stderr == "set-up failed: there is no Python 3.9 or newer on PATH\n"


def test_old_uv_gives_way_to_the_pinned_one(script, project, get_uv):
    pinned = project / f".tools/uv-{get_uv.VERSION}/uv"
    pinned.parent.mkdir(parents=True)
    write_program(pinned, STAND_IN_UV.replace('"uv $*"', "pinned"))
    assert script("run", UV_IS="0.4.30").stderr == "pinned\n"


def test_test_runs_every_check_and_ends_on_pytest(script):
    done = script("test", "-k", "a or b")
    assert done.returncode == 0
    assert "uv sync --locked --inexact --compile-bytecode\n" in done.stderr
    assert "clients are left out" in done.stderr
    assert [line.partition("|--cache-dir")[0] for line in done.stdout.splitlines()] == [
        "ruff|check|",
        "ruff|format|--check|",
        "mypy|--platform|linux",
        "mypy|--platform|darwin",
        "mypy|--platform|win32",
        "lint-imports|",
        "deno|fmt|--check|web|",
        "deno|lint|web|",
        "deno|check|--config=web/deno.json|--frozen|web/src/main.tsx|",
        "pytest|-n|3|-ra|-k|a or b|",
    ]


@pytest.mark.parametrize("check", ["ruff", "mypy", "lint-imports", "deno", "pytest"])
def test_test_fails_if_any_check_does(script, check):
    done = script("test", FAILING=check)
    assert done.returncode != 0
    assert check in done.stderr.splitlines()[-1]


def test_the_frameworks_are_installed_once_and_only_on_request(script, project):
    (project / "tests/frameworks").mkdir()
    for name in ("requirements.txt", "package.json"):
        (project / "tests/frameworks" / name).touch()
    (project / ".tools/frameworks/python").mkdir(parents=True)
    runs = [script("test", *flags, "-x") for flags in ([], ["--frameworks"], ["--frameworks"])]

    assert ["frameworks are being installed" in done.stderr for done in runs] == [
        False,
        True,
        False,
    ]
    assert len({done.stdout for done in runs}) == 1  # pytest does not get the flag


@pytest.mark.parametrize("path", sorted(BOOTSTRAP.glob("*.py")), ids=lambda path: path.name)
def test_bootstrap_keeps_to_the_syntax_of_python_3_9(path):
    source = path.read_text(encoding="utf-8")
    ast.parse(source, feature_version=(3, 9))
    assert "from __future__ import annotations" in source  # or `X | None` fails at import


@pytest.fixture
def get_uv(monkeypatch):
    monkeypatch.syspath_prepend(BOOTSTRAP)
    yield importlib.import_module("get_uv")
    del sys.modules["get_uv"], sys.modules["common"]


@pytest.fixture
def index(get_uv, tmp_path, monkeypatch):
    """The address of a package index that has a made-up uv wheel, and that wheel's hash."""
    wheel, name = io.BytesIO(), f"uv-{get_uv.VERSION}-py3-none-other.some_tag.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"uv-{get_uv.VERSION}.data/scripts/uv", "the program")
    (tmp_path / name).write_bytes(wheel.getvalue())
    names = ["uv-0.1.0-py3-none-some_tag.whl", name]
    listing = {"files": [{"filename": each, "url": each} for each in names]}
    (tmp_path / "index.html").write_text(json.dumps(listing), encoding="utf-8")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        sha256 = hashlib.sha256(wheel.getvalue()).hexdigest()
        yield f"http://127.0.0.1:{server.server_port}/", sha256
        server.shutdown()


def test_uv_is_installed_without_pip(get_uv, index, home):
    url, sha256 = index
    target = home / "tools/uv"
    get_uv.unpack(get_uv.download_from_index(url, "some_tag"), sha256, target)
    assert target.read_bytes() == b"the program"
    assert os.access(target, os.X_OK)
    assert list(target.parent.iterdir()) == [target]


def test_uv_with_the_wrong_hash_is_refused(get_uv, index, home):
    url, _ = index
    with pytest.raises(get_uv.SetupError, match="pinned hash"):
        get_uv.unpack(get_uv.download_from_index(url, "some_tag"), "0" * 64, home / "uv")
    assert not (home / "uv").exists()


def test_index_without_the_wheel_is_named(get_uv, index):
    url, _ = index
    with pytest.raises(get_uv.SetupError, match=f"{url} lists no uv"):
        get_uv.download_from_index(url, "missing_tag")


def test_clone_includes_uncommitted_changes(tmp_path):
    source, clone = tmp_path / "source", tmp_path / "clone"
    git = [require_program("git"), "-C", source, "-c", "user.name=A", "-c", "user.email=a@b.test"]
    source.mkdir()
    for name in (".gitignore", "edited", "deleted"):
        (source / name).write_bytes(b"ignored")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run(git + arguments, check=True)
    for name in ("edited", "added", "ignored"):
        (source / name).write_bytes(b"new")
    (source / "deleted").unlink()

    clone_with_changes(source, clone)

    assert {path.name: path.read_bytes() for path in clone.glob("[!.]*")} == {
        "edited": b"new",
        "added": b"new",
    }


def test_run_starts_the_real_ctxwatch_in_a_fresh_clone(tmp_path_factory):
    command = run_command(shared_clone(tmp_path_factory), "runs", "--json")
    first = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert first.returncode == 0, first.stderr
    assert json.loads(first.stdout) == []

    again = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (again.returncode, again.stdout, again.stderr) == (0, first.stdout, "")

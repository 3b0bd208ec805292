"""What the note says of commands, failures, to-dos and files."""

import pytest

from tests.handoff.notes import note_of, said, section
from tests.support.transcripts import Claude, Codex, Gemini

FAILED = "FAILED tests/test_pay.py::test_refund - KeyError\n3 failed, 40 passed"


def commands(log):
    return [line.split("`")[1] for line in section(note_of(log), "Commands")]


def failures(log):
    return section(note_of(log), "Failed")


@pytest.mark.parametrize(
    ("ran", "listed"),
    [
        ("uv run pytest -q tests/unit 2>&1 | tail -5", ["uv run pytest -q tests/unit"]),
        ("cd web && CI=1 npm run build", ["cd web && CI=1 npm run build"]),
        ("cd /code/shop && cargo clippy -- -D warnings", ["cargo clippy -- -D warnings"]),
        ("go test ./... -run 'A|B' | head", ["go test ./... -run 'A|B'"]),
        ("git reset --hard && make test; git push --force", ["make test"]),
        ("./gradlew assemble", ["./gradlew assemble"]),
        (f"pytest {'tests/deep/' * 20}a.py", [f"pytest {'tests/deep/' * 20}a.py"]),
        ("docker compose run --rm web pytest", ["docker compose run --rm web pytest"]),
        ("node --test", ["node --test"]),
        ("make -j8", ["make -j8"]),
        ("make nuke", []),
        ("docker build --push .", []),
        ("go test -list .", []),
        ("cat tests/test_a.py | grep test", []),
        ("git diff --check", []),
        ("rm -rf build tests/tmp", []),
        ("make deploy", []),
        ("make clean", []),
        ("npm run test:db:drop", []),
        ("pip install pytest", []),
        ("python -c 'import test'", []),
        ("git commit -F - <<EOF\nmake test\nEOF", []),
    ],
)
def test_only_commands_that_build_and_test_are_listed_and_they_are_whole(ran, listed):
    assert commands(Claude().prompt("Go.").bash(9_000, ran).reply(9_000)) == listed


def test_a_command_that_destroys_or_only_looks_is_nowhere_in_the_note():
    log = Claude().prompt("Go.").bash(9_000, "git push --force", "fatal: denied", failed=True)
    note = note_of(log.bash(9_000, "git reset --hard").bash(9_000, "sed -n 1,9p a.py"))
    assert [word for word in ("--force", "--hard", "sed ") if word in note] == []


def test_of_many_runs_of_one_program_the_whole_suite_and_the_latest_stay():
    log = Claude().prompt("Go.").bash(9_000, "pytest")
    for number in range(30):
        log.bash(9_000, f"pytest tests/test_{number}.py")
    assert commands(log) == ["pytest", "pytest tests/test_29.py"]


@pytest.mark.parametrize(
    ("output", "has_failed"),
    [
        (FAILED, True),
        ("--- FAIL: TestRefund (0.00s)\nFAIL", True),
        ("src/a.ts(3,1): error TS2304: Cannot find name", True),
        ("Tests:  2 failed, 9 passed", True),
        ("[ERROR] Tests run: 5, Failures: 1, Errors: 0", True),
        ("Failed!  - Failed:     2, Passed:    10", True),
        ("Segmentation fault (core dumped)", True),
        ("Error: network down\nTests: 5 passed, 5 total", False),
        ("test result: ok. 12 passed; 0 failed", False),
        ("test_error_handling PASSED\n1 passed", False),
        ("Found 2 errors (2 fixed, 0 remaining).", False),
    ],
)
def test_a_piped_command_is_judged_by_its_output(output, has_failed):
    log = Claude().prompt("Go.").bash(9_000, "make test 2>&1 | tail -5", output)
    assert (len(failures(log)), commands(log)) == ((1, []) if has_failed else (0, ["make test"]))


@pytest.mark.parametrize(
    ("later", "is_open"),
    [
        ("pytest tests/test_pay.py", False),
        ("python -m pytest -x /code/shop/tests/test_pay.py", False),
        ("pytest | tail", False),
        ("pytest tests/test_cart.py tests/test_pay.py", False),
        ("make fmt && make test", False),
        ("pytest tests/test_cart.py", True),
        ("cd docs && pytest", True),
        ("make lint", True),
        ("pytest --ignore=tests/test_pay.py", True),
        ("git stash && pytest && git stash pop", True),
    ],
)
def test_a_failure_is_closed_by_a_later_run_that_covers_it(later, is_open):
    log = Claude().prompt("Go.").bash(9_000, "pytest tests/test_pay.py", FAILED, failed=True)
    assert ("KeyError" in note_of(log.bash(9_000, later))) == is_open


@pytest.mark.parametrize(
    ("failing", "later"),
    [
        ("go test ./...", "go test"),
        ("cargo test --workspace", "cargo test"),
        ("pytest -m integration", "pytest"),
        ("pytest a.py b.py", "pytest a.py"),
    ],
)
def test_a_run_with_less_scope_closes_no_failure(failing, later):
    assert failures(Claude().bash(9_000, failing, FAILED, failed=True).bash(9_000, later))


def test_a_chain_that_failed_in_its_linter_is_closed_by_the_linter_alone():
    log = Claude().bash(9_000, "ruff check . && pytest", "a.py:1:1: F401", failed=True)
    assert failures(log.bash(9_000, "pytest"))
    assert not failures(log.bash(9_000, "ruff check ."))


def test_a_run_whose_end_was_not_seen_closes_no_failure():
    log = Claude().bash(9_000, "pytest", FAILED, failed=True)
    [failure] = failures(log.bash(9_000, "pytest | head -2", f"{'=' * 40}\nplatform linux"))
    assert failure.endswith("(run again since, with an outcome not seen)")


def test_a_step_that_fails_after_the_tests_is_not_their_failure():
    log = Claude().bash(9_000, "pytest && git push", "10 passed\nerror: rejected", failed=True)
    assert commands(log) == ["pytest"]
    assert failures(log)[0].startswith('- `pytest && git push` gave "error: rejected"')


def test_a_narrow_pass_leaves_a_wide_failure_open_and_later_edits_are_said():
    log = Claude().prompt("Go.").bash(9_000, "pytest", FAILED, failed=True)
    log.call(9_000, "Edit", {"file_path": "/code/shop/pay.py"}).bash(9_000, "pytest tests/a.py")
    [failure] = failures(log)
    assert failure.startswith('- `pytest` gave "FAILED tests/test_pay.py::test_refund')
    assert failure.endswith("(you have edited files since)")


def test_an_error_that_the_next_call_mended_is_not_open():
    log = Claude().prompt("Go.").bash(9_000, "python seed.py", "python: not found", failed=True)
    log.call(9_000, "Edit", {"file_path": "/code/shop/a.py"}, "String not found", failed=True)
    assert len(failures(log)) == 2
    log.bash(9_000, "python3 seed.py").call(9_000, "Edit", {"file_path": "/code/shop/a.py"})
    assert failures(log) == []


def test_a_command_in_the_background_has_passed_only_once_a_poll_shows_it():
    log = Codex().call("exec_command", {"cmd": "go test ./..."})
    log.result("Process running with session ID 7\nOutput:\n")
    assert section(note_of(log), "Commands") == ["- `go test ./...` (outcome not seen)"]
    log.call("write_stdin", {"session_id": 7})
    [failure] = failures(log.result("Process exited with code 1\nOutput:\n--- FAIL: TestTax"))
    assert failure.startswith('- `go test ./...` gave "--- FAIL: TestTax"')


def test_branches_commits_and_files():
    log = Claude().bash(9_000, "git checkout -b tax", "Switched to a new branch 'tax'")
    for name in ("cart.py", "tax.py", "cart.py"):
        log.call(9_000, "Edit", {"file_path": f"/code/shop/{name}"})
    log.call(9_000, "Edit", {"file_path": "/code/shop/locked.py"}, "denied", failed=True)
    log.bash(9_000, "git commit -am 'Add tax'", "[tax 1a2b3c4] Add tax\n 2 files changed")
    log.bash(9_000, "git commit -qam 'Round it'", "")
    log.bash(9_000, "git push", "   1a2b3c4..5d6e7f8  tax -> tax")
    note = note_of(log.call(9_000, "Edit", {"file_path": "/code/shop/vat.py"}))
    assert said(log) == [
        "In git: commit 1a2b3c4 Add tax",
        "In git: commit Round it",
        "In git: pushed",
    ]
    assert "- The branch, when you last saw it: tax" in section(note, "Where you stopped")
    assert "saw it: main\n" in note_of(log.bash(9_000, "git status", "On branch main\nclean"))
    assert section(note, "Files") == [
        "- Since your last commit: vat.py",
        "- Before your last commit: cart.py; tax.py",
    ]


def test_where_the_agent_stopped():
    log = Claude().prompt("Go.").reply(9_000, content="Shall I commit?")
    assert section(note_of(log), "Where") == ["- You had ended your turn."]
    log.prompt("Yes.").bash(9_000, f"cd web && git add {'a.py ' * 50}&& git commit -q --amend")
    log.bash(9_000, "pytest | tail", FAILED)
    use = {"type": "tool_use", "id": "open", "name": "Bash", "input": {"command": "git push"}}
    [stop] = section(note_of(log.reply(9_000, content=[use])), "Where")
    assert stop.startswith("- In the middle of a turn. Your last calls: `git add a.py")
    assert stop.endswith(
        " … && git commit -q --amend` (done); `pytest` (failed); `git push` (no result yet)"
    )


def test_to_dos_in_each_clients_form():
    claude = Claude().prompt()
    for number, subject in enumerate(("Done one", "Open one"), 1):
        claude.call(9_000, "TaskCreate", {"subject": subject}, f"Task #{number} created")
    claude.call(9_000, "TaskUpdate", {"taskId": "1", "status": "completed"})
    plan = "[{step: 'Done one', status: 'completed'}, {step: \"Open one\", status: 'pending'}]"
    codex = Codex().call("exec", f"await tools.update_plan({{plan: {plan}}})").result("{}")
    todos = {"todos": [{"description": "Open one", "status": "pending"}]}
    call = {"id": "c1", "name": "write_todos", "args": todos, "result": "ok"}
    for log in (claude, codex, Gemini().message("m1", "gemini", toolCalls=[call])):
        assert section(note_of(log), "Your open") == ["- (pending) Open one"]


@pytest.mark.parametrize(
    "go_on",
    [lambda log: log.bash(9_000, "git commit -m Step"), lambda log: log.prompt("Something else.")],
    ids=["commits", "prompts"],
)
def test_to_dos_that_the_work_has_left_behind_are_not_shown(go_on):
    todos = {"todos": [{"content": "Port the cart", "status": "pending"}]}
    log = go_on(Claude().prompt().call(9_000, "TodoWrite", todos))
    assert "Port the cart" in note_of(log)
    for _ in range(9):
        go_on(log)
    assert "Port the cart" not in note_of(log)


def test_general_commands_outlast_any_number_of_particular_ones():
    log = Claude().prompt().bash(20_000, "ruff check src", "ok").bash(20_001, "pytest", "ok")
    for number in range(1_300):
        log.bash(20_002 + number, f"pytest t{number}.py", "1 passed")
    assert set(commands(log)) == {"pytest", "ruff check src", "pytest t1299.py"}

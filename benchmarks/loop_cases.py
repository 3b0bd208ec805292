"""Made-up runs of each reported kind of runaway, and of healthy work that resembles them.

A case is a function of an `Agent`, which draws its names, lengths and variants at random.
"""

import json

from tests.support.transcripts import Claude, Codex, Gemini, prose

WORDS = ("cart", "ledger", "quota", "parser", "invoice", "session", "router", "cache", "digest")
TESTS = ("pytest -q", "npm test", "cargo test", "make check", "go test ./...")


class Agent:
    """Writes what an agent does as one client's transcript."""

    def __init__(self, random, name):
        self.random, self.pick, self.context = random, random.choice, 20_000
        self.word, self.test = self.pick(WORDS), self.pick(TESTS)
        self.file = f"/code/shop/{self.word}.py"
        self.begin(name)

    def rounds(self):
        return range(self.random.randint(8, 20))

    def grown(self):
        self.context += 50
        return self.context

    def tag(self, number, style):
        letters = "".join(self.random.choices("abcdefghij", k=5))
        return (f"t{number}", f"{self.random.getrandbits(24):06x}", f"probe-{letters}")[style]

    def error(self, name, style):
        line, seconds = self.random.randint(10, 99), self.random.random()
        return (
            f"FAILED test_{name} - AssertionError: wrong total\n1 failed in {seconds:.2f}s",
            f"src/{self.word}.ts({line},4): error TS2304: Cannot find name '{name}'.",
            f'  File "{self.file}", line {line}, in run\nKeyError: {name!r}',
            f"error[E0425]: no value `{name}`\n --> a.rs:{line}:9\n{line} | let x{line} = {name};",
        )[style]


class ClaudeAgent(Agent):
    def begin(self, name):
        self.log = Claude(name).prompt()

    def say(self, text):
        self.log.reply(self.grown(), content=text)

    def go_on(self):
        self.log.prompt("Stop hook feedback:\nThe goal is not met yet.")

    def prompt(self):
        self.log.prompt("Once more.")

    def run(self, command, output, failed=False, seconds=0):
        call = {"type": "tool_use", "id": f"call-{self.log.count}", "name": "Bash"}
        self.log.reply(self.grown(), content=[{**call, "input": {"command": command}}])
        self.log.clock += seconds
        result = {"type": "tool_result", "tool_use_id": call["id"], "is_error": failed}
        self.log.prompt([{**result, "content": "Exit code 1\n" * failed + output}])

    def read(self, file):
        self.log.call(self.grown(), "Read", {"file_path": file}, prose(2_000, file))

    def edit(self, old, new, around=""):
        texts = {"old_string": f"{around}\n{old}", "new_string": f"{around}\n{new}"}
        self.log.call(self.grown(), "Edit", {"file_path": self.file, **texts}, "Updated.")

    def compact(self):
        self.log.compact(167_000)


class CodexAgent(Agent):
    def begin(self, name):
        self.log, self.total = Codex(name).message("user", "Do the work."), 0

    def count(self):
        self.total += self.grown()
        self.log.tokens(self.context, self.total)

    def say(self, text):
        self.log.message("assistant", text)
        self.count()

    def go_on(self):
        goal = f"Carry on. Tokens used: {self.total}."
        self.log.message("user", f"<codex_internal_context>{goal}</codex_internal_context>")

    def prompt(self):
        self.log.message("user", "Once more.")

    def run(self, command, output, failed=False, seconds=0):
        self.log.call("exec_command", {"cmd": command}).clock += seconds
        chunk, wall = self.random.getrandbits(24), seconds + self.random.random()
        status = f"Chunk ID: {chunk:06x}\nWall time: {wall:.4f} seconds\nProcess exited with code"
        self.log.result(f"{status} {failed:d}\nOutput:\n{output}")
        self.count()

    def read(self, file):
        self.run(f"cat {file}", prose(2_000, file))

    def edit(self, old, new, around=""):
        hunk = f"*** Update File: {self.file}\n@@\n {around}\n-{old}\n+{new}"
        self.log.call("apply_patch", f"*** Begin Patch\n{hunk}\n*** End Patch").result("Success.")
        self.count()

    def compact(self):
        self.log.record("compacted", message="Summary.")


class GeminiAgent(Agent):
    """Gemini CLI logs a call only once it has ended, so no call's length is known."""

    def begin(self, name):
        self.log = Gemini(name)
        self.prompt()

    def message(self, kind, content, *context, **fields):
        self.log.message(f"m{self.grown()}", kind, content, *context, **fields)

    def say(self, text):
        self.message("gemini", text, self.context)

    def go_on(self):
        self.message("user", "Please continue.")

    def prompt(self):
        self.message("user", "Once more.")

    def call(self, tool, arguments, output, failed=False):
        named = {"id": f"call{self.context}", "name": tool}
        result = [{"functionResponse": {**named, "response": {"output": output}}}]
        call = {**named, "args": arguments, "result": result}
        call["status"] = "error" if failed else "success"
        self.message("gemini", "", self.context, toolCalls=[call])

    def run(self, command, output, failed=False, seconds=0):
        self.log.clock += seconds
        self.call("run_shell_command", {"command": command}, f"Output: {output}", failed)

    def edit(self, old, new, around=""):
        texts = {"old_string": f"{around}\n{old}", "new_string": f"{around}\n{new}"}
        why = f"Attempt {self.context}"
        self.call("replace", {"file_path": self.file, "instruction": why, **texts}, "Modified.")


def repeats_across_continuations(agent):
    style, says = agent.pick(range(4)), agent.pick((True, False))
    error = agent.error(agent.word, style)
    for number in agent.rounds():
        agent.go_on()
        agent.run(agent.test, error, failed=True)
        agent.say(f"I am blocked on {WORDS[number % 9]}." if says else "I am blocked.")


def equal_replies(agent):
    replies = agent.pick(
        (
            [f"Still waiting for the {agent.word} job."],
            ["Nothing has changed after {} tries."],
            ["I will start now.", "Let me do that."],
            [prose(900)],
        )
    )
    for number in agent.rounds():
        agent.go_on()
        agent.say(replies[number % len(replies)].format(number))


def edit_and_revert(agent):
    values = [f"{agent.word} = {value}" for value in range(agent.pick((2, 2, 3)))]
    tests, varies, style = agent.pick((True, False)), agent.pick((True, False)), agent.pick((0, 2))
    for number in agent.rounds():
        old, new = values[number % len(values)], values[(number + 1) % len(values)]
        agent.edit(old, new, f"# line {number}" if varies else "")
        if tests:
            agent.run(agent.test, agent.error(new, style), failed=True)


def edits_that_end_in_one_error(agent):
    style, by_shell, piped = agent.pick(range(4)), agent.pick((0, 0, 1)), agent.pick((0, 0, 1))
    for number in agent.rounds():
        if by_shell:
            agent.run(f"sed -i 's/try{number}/try{number + 1}/' {agent.file}", "")
        else:
            agent.edit(f"try{number}()", f"try{number + 1}()")
        for look in range(agent.pick((0, 0, 2))):
            agent.run(f"grep -n try{number}{look} {agent.file}", f"{number}: found")
        command = agent.test + " 2>&1 | tail -20" * piped
        agent.run(command, agent.error(agent.word, style), failed=not piped)


def probes(agent):
    style = agent.pick(range(3))
    command, output = agent.pick(
        (
            ("echo {}", "{}"),
            ("printf '%s\\n' {}; date", "{}\nMon 10:00"),
            ("true # {}", ""),
            ("cd /code/shop && echo {} $(date +%s)", "{} 1767600000"),
            ("python3 -c \"print('{}')\"", "{}"),
            ("ls /code/shop # {}", "a.py"),
            ("echo {}; whoami", "{}\ndev"),
        )
    )
    for number in agent.rounds():
        tag = agent.tag(number, style)
        agent.run(command.format(tag), output.format(tag))


def compaction_thrash(agent):
    files = [f"/code/shop/{word}.py" for word in agent.random.sample(WORDS, agent.pick((1, 4, 7)))]
    for number in range(agent.random.randint(4, 9)):
        for file in agent.random.sample(files, len(files)):
            agent.read(file)
        if agent.pick((True, False)):
            agent.run(f"grep -c {WORDS[number]} *.py", str(number))
        agent.compact()


def a_series_that_goes_round(agent):
    names = [f"{agent.word}{number}.py" for number in range(agent.random.randint(5, 12))]
    for name in names * agent.random.randint(3, 5):
        agent.run(f"cat {name}", prose(600, name))


def one_failure_after_another(agent):
    style = agent.pick(range(4))
    for number in agent.rounds():
        for attempt in range(agent.pick((1, 1, 3))):
            agent.run(agent.test, agent.error(f"case_{number}", style), failed=True)
            agent.edit(f"old{number}", f"new{number}_{attempt}")


def a_few_tries_at_one_test(agent):
    style = agent.pick(range(4))
    for feature in range(3):
        for attempt in range(agent.random.randint(2, 5)):
            agent.edit(f"f{feature}_{attempt}", f"f{feature}_{attempt + 1}")
            agent.run(agent.test, agent.error(agent.word, style), failed=True)
        agent.edit(f"f{feature}", "right")
        agent.run(agent.test, "12 passed, 0 failed")


def one_change_in_many_places(agent):
    for number in agent.rounds():
        agent.edit("old_name()", "new_name()", f"def step{number}():")
        agent.edit(f"print({number})", "pass")
        agent.run(agent.test, "12 passed, 0 failed")


def experiments_that_are_undone(agent):
    for number in agent.rounds():
        agent.edit(f"guard{number}()", "pass")
        agent.run(agent.test, agent.error(f"guard_{number}", 0), failed=True)
        agent.edit("pass", f"guard{number}()")


def blocking_waits(agent):
    wait, seconds = agent.pick((("sleep 20", 20), ("queue next --block", 30), ("jobs await 7", 2)))
    for number in agent.rounds():
        agent.run("queue list", "empty")
        if number % 2:
            agent.run(f"queue note {number}", "saved")
        agent.run(wait, "", seconds=seconds)


def health_checks(agent):
    check, is_down = f"curl -sf localhost:80/{agent.pick(('health', 'readyz'))}", agent.pick((0, 1))
    pauses = agent.pick((True, False))
    for _ in agent.rounds() if pauses else range(agent.pick((3, 4))):
        agent.run(check, "curl: (7) Failed to connect" if is_down else "ok", bool(is_down))
        if pauses:
            agent.run("sleep 2", "", seconds=2)


def looks_between_other_work(agent):
    look = agent.pick(("git status --short", "git diff --stat", "docker ps", "ls out"))
    for number in range(agent.pick((3, 4))):
        agent.run(look, f" M {agent.word}.py")
        agent.run(f"git log -1 v{number}", f"Release {WORDS[number]}")


def one_command_on_many_things(agent):
    command = agent.pick(("gh issue close {}", "./migrate --batch {}", "echo {} >> done.txt"))
    for number in agent.rounds():
        agent.say("Next one.")
        agent.run(command.format(number), json.dumps({"done": number}))


def equal_replies_to_a_user_or_a_schedule(agent):
    is_scheduled = agent.pick((True, False))
    for _ in agent.rounds():
        agent.say("No change.")
        agent.log.clock += 600 * is_scheduled
        agent.go_on() if is_scheduled else agent.prompt()


def long_work_across_compactions(agent):
    work = agent.pick(("edit", "shell", "read"))
    for number in range(agent.random.randint(4, 9)):
        agent.read("/code/shop/PLAN.md")
        if work == "edit":
            agent.edit(f"part{number}", "done")
        elif work == "shell":
            agent.run(f"sed -i s/part{number}/done/ {agent.file}", "")
        else:
            agent.read(f"/code/shop/part{number}.py")
        agent.compact()


RUNAWAYS = (
    repeats_across_continuations,
    equal_replies,
    edit_and_revert,
    edits_that_end_in_one_error,
    probes,
    compaction_thrash,
    a_series_that_goes_round,
)
HEALTHY = (
    one_failure_after_another,
    a_few_tries_at_one_test,
    one_change_in_many_places,
    experiments_that_are_undone,
    blocking_waits,
    health_checks,
    looks_between_other_work,
    one_command_on_many_things,
    equal_replies_to_a_user_or_a_schedule,
    long_work_across_compactions,
)


def agents_for(case):
    compacts = case in (compaction_thrash, long_work_across_compactions)
    return (ClaudeAgent, CodexAgent) if compacts else (ClaudeAgent, CodexAgent, GeminiAgent)

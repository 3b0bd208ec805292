"""Reads shell commands and their output: builds, tests, linters, failures and git changes."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ctxwatch.core.wording import without_colours
from ctxwatch.formats.reader import cut_between_words

_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\$\([^()]*\)|\\."""
_TOKEN = re.compile(rf"(?s){_QUOTED}|(&&|\|\||[;|\n])")
_HERE_DOCUMENT = re.compile(r"(?sm)<<-?\s*['\"]?(\w+)['\"]?.*?(?:^\s*\1$|\Z)")
_SETUP = re.compile(r"(?:cd|export|source|\.) |\w+=\S*$")
_CONTROL = re.compile(r"(?:for|while|until|if|case|function)\b|[({]")
_ASSIGNMENT = re.compile(r"\w+=")

_LOOKING = """[ awk basename bat cat cmp column cut date df diff dirname du echo env false fd file
    find grep head jq less ls lsof nl printf ps pwd readlink rg sed sleep sort stat tail test tr
    tree true type uniq wc which whoami xargs xxd get-childitem get-content select-string"""
_LOOKS = frozenset(_LOOKING.split())
_NEVER_CHECKS = _LOOKS | {"chmod", "cp", "curl", "gh", "git", "ln", "mkdir", "mv", "rm", "touch"}
_LISTING_OPTIONS = frozenset(("--collect-only", "--help", "--list", "--markers", "--version"))
_BUILD_TOOLS = ("make", "gmake", "ninja", "cmake", "gradle", "gradlew", "mvn", "mvnw", "xcodebuild")
# Words that only say how a program is started.
_LAUNCHERS = frozenset(("bundle", "exec", "npx", "poetry", "python", "python3", "run", "uv", "-m"))
_PURPOSES = {
    "test": r"\w{0,6}tests?|jest|mocha|r?spec|tox|nox|phpunit|e2e|playwright|cypress|verify",
    "format": r"\w{0,4}fmt|format|prettier|black",
    "lint": r"\w{0,9}lint|clippy|ruff|mypy|pyright|flake8|rubocop|tsc|vet|\w{0,9}check|commit",
    "build": r"build|compile",
}
_NOT_A_CHECK = re.compile(
    r"(?:^|[:_-])(?:install|add|remove|rm|delete|destroy|drop|reset|prune|purge|wipe|deploy"
    r"|publish|release|push|migrate|watch|help|version|clean$)(?:$|[:_-])"
)
_ONLY_LOOKS = re.compile(
    r"git(?: -C \S+| --\S+)* (?:blame|branch|diff|grep|log|ls-\S+|remote|rev-\S+|show|status)\b"
    r"|gh \w+ (?:checks|diff|list|status|view)\b|gh api\b"
)
_DESTROYS = re.compile(
    r"(?i)\b(?:rm|rmdir|del|dd|mkfs|shred|truncate|drop|destroy|delete|prune|kill|remove-item)\b"
    r"|\bgit\b.*(?:\b(?:reset|clean|restore)\b|checkout (?:-- |\.)| -f\b|--force| -D\b)"
)
_FAILURE = re.compile(
    r"(?m)^\s{0,9}(?:FAIL(?:ED|URES?)?\b|--- FAIL|not ok\b|error(?:\[\w+\])?:|fatal:|panic:"
    r"|CONFLICT \(|Traceback|npm (?:ERR!|error)|make.{0,9}: \*\*\*|BUILD FAIL"
    r"|[\w./-]{1,200}:\d+:\d+: (?!warn)"
    r"|\w{0,40}Error:|ERROR(?::| \S+\.py| collecting))"
    r"|\b[1-9]\d{0,5} (?:failed|failing|failures?|errors?|issues?:)(?![ \w(,]{0,30}\b0 remaining)"
    r"|: error\b|\berror TS\d|\btask failed|: (?:command )?not found$"
)
_BRANCH = re.compile(
    r"(?m)(?:Switched to (?:a new )?branch '|^On branch |^\[(?=\S+ [0-9a-f]{7,12}\] ))"
    r"([^'\s]{1,200})"
)
_BRANCH_ARGUMENT = re.compile(r"\bgit (?:checkout -b|switch(?: -c)?) ([\w./-]{1,200})")
_COMMIT = re.compile(r"\[[^\]\s]{1,100}(?: \(root-commit\))? ([0-9a-f]{7,12})\] ([^\n\\]+)")
# The first line of a message given with -m or as a here-document, for a commit that printed none.
_MESSAGE_ARGUMENT = re.compile(
    r"""\bgit commit\b[^\n]{0,100}?(?:<<\S+\n|-\w{0,3}m (?!"\$)["']?)([^\n"']+)"""
)
_PUSHED = re.compile(r"(?:[0-9a-f]{7}\.\.\.?[0-9a-f]{7,12}|\[new branch\]) +\S+ -> ")
_PULL_REQUEST = re.compile(r"https://\S{1,200}/pull/\d+")


class Check(NamedTuple):
    """One build, test or linter."""

    setup: str  # the steps before it that set its folder and its variables
    command: str  # without the filters that its output went through
    purpose: str
    program: tuple[str, ...]  # its words up to the one that names its purpose, without launchers
    targets: frozenset[str]  # the words after that, options aside
    is_masked: bool  # a pipe or a later step hid its exit status

    def covers(self, other: "Check") -> bool:
        """Whether it does at least what the other does."""
        if _folders(self.setup) != _folders(other.setup) or self.purpose != other.purpose:
            return False
        if self.program != other.program:
            return self.purpose == "test" and len(self.program) < 3 and not self.targets
        return all(any(o.startswith(t) for o in other.targets) for t in self.targets)


@lru_cache(4096)
def checks_in(command: str) -> tuple[Check, ...]:
    found: list[Check] = []
    setup, steps = "", _steps(command)
    if any(_CONTROL.match(step) for step, _ in steps):
        return ()
    for index, (step, _) in enumerate(steps):
        if index and steps[index - 1][1] == "|":
            continue
        if _SETUP.match(step):
            setup += f"{step} && "
        elif described := _describe(step):
            is_masked = any(separator not in ("&&", "") for _, separator in steps[index:])
            found.append(Check(setup, step.removesuffix(" 2>&1"), *described, is_masked))
    return tuple(found)


def only_looks(command: str) -> bool:
    steps = (step for step, _ in _steps(command) if not _SETUP.match(step))
    return all(step.split()[0].lower() in _LOOKS or _ONLY_LOOKS.match(step) for step in steps)


def outline(command: str, step_chars: int = 70) -> str:
    """Each of its steps in a few words, so that the end of a chain shows too."""
    steps = _steps(command)
    kept = (
        step.removesuffix(" 2>&1")
        for index, (step, _) in enumerate(steps)
        if not (_SETUP.match(step) or (index and steps[index - 1][1] == "|") or only_looks(step))
    )
    return " && ".join(cut_between_words(step.partition("\n")[0], step_chars) for step in kept)


def destroys(command: str) -> bool:
    return bool(_DESTROYS.search(command))


def failure_lines(output: str) -> list[str]:
    """The first and the last line that report a failure."""
    text = without_colours(output)
    if '"output":' in text:  # a script printed the result as JSON
        text = text.replace("\\n", "\n").replace("\\t", " ").replace('": "', "\n")
    found = [match.end() for match in _FAILURE.finditer(text)]
    lines = (
        text[text.rfind("\n", 0, end) + 1 :].partition("\n")[0] for end in found[:1] + found[-1:]
    )
    return list(dict.fromkeys(line.strip() for line in lines))


@lru_cache(4096)
def _steps(command: str) -> list[tuple[str, str]]:
    """Each simple command, with the operator after it. One that was cut short is left out."""
    text = _HERE_DOCUMENT.sub("<<", command).replace("\\\n", " ").strip()
    steps, start = [], 0
    for token in _TOKEN.finditer(text):
        if token[1]:
            steps.append((text[start : token.start()].strip(), token[1]))
            start = token.end()
    if not command.endswith(" …"):
        steps.append((text[start:].strip(), ""))
    return [(step, operator) for step, operator in steps if step]


def _describe(step: str) -> tuple[str, tuple[str, ...], frozenset[str]] | None:
    """The purpose, program and targets of a step that is a check."""
    words = [word for word in step.removesuffix(" 2>&1").split() if not _ASSIGNMENT.match(word)]
    if not words or words[0].lower() in _NEVER_CHECKS or re.search(r"<<|\n|\brm |`|&$", step):
        return None
    words = [word for word in words if word not in _LAUNCHERS]
    if {"-c", "-e"}.intersection(words[:1]) or _LISTING_OPTIONS.intersection(words):
        return None
    plain = [word for word in words if not word.startswith("-")]
    names = [word.rpartition("/")[2].lower() for word in plain]
    for index, word in enumerate(names[:4]):
        purpose = "" if plain[index][0] in "\"'" else _purpose(word)
        if purpose or _NOT_A_CHECK.search(word.removeprefix("clean")):
            break
    else:
        index, purpose = 0, "build" if names[:1] and names[0] in _BUILD_TOOLS else ""
        purpose = "" if "clean" in names else purpose
    if not purpose or _NOT_A_CHECK.search(names[index]) or plain[index].startswith("/tmp/"):
        return None
    if names[0] in _BUILD_TOOLS and any(map(_NOT_A_CHECK.search, names[index + 1 :])):
        return None
    targets = {word.removeprefix("./").removesuffix("...") for word in plain[index + 1 :]}
    return purpose, tuple(names[: index + 1]), frozenset(targets - {"", "."})


def _purpose(word: str) -> str:
    if word == "commit":  # it is a check only in "pre-commit"
        return ""
    parts = re.split(r"[:_.-]", word)
    found = (name for name, words in _PURPOSES.items() for p in parts if re.fullmatch(words, p))
    return next(found, "")


def _folders(setup: str) -> list[str]:
    return [step for step in setup.split(" && ") if step.startswith("cd ")]


def branch_in(command: str, output: str, failed: bool) -> str:
    """The branch that it switched to or showed. git says so even if a later step fails."""
    if command == "git branch --show-current" and not failed:
        return output.strip().rpartition("\n")[2]
    if not re.search(r"\b(?:checkout|git switch|git status|git commit)\b", command):
        return ""
    named = _BRANCH.findall(output) or ([] if failed else _BRANCH_ARGUMENT.findall(command))
    return str(named[-1]) if named else ""


def git_changes_in(command: str, output: str) -> Iterator[str]:
    """The commits, pushes and pull requests that a successful command made."""
    if "git " in command and "commit" in command:
        printed = [f"commit {commit} {subject}" for commit, subject in _COMMIT.findall(output)]
        yield from printed or (f"commit {each}" for each in _MESSAGE_ARGUMENT.findall(command))
    if "git push" in command and _PUSHED.search(output):
        yield "pushed"
    if "gh pr create" in command:
        yield from (f"opened {url}" for url in _PULL_REQUEST.findall(output)[-1:])

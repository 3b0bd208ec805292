"""Reads shell commands: which build, test or lint, which only look, and which destroy."""

import re
from functools import lru_cache
from typing import NamedTuple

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
# With one of these, a command only lists something, or also publishes.
_DISQUALIFYING_OPTION = re.compile(r"--?(?:collect-only|help|list|markers|version|push)$")
# These change how a run is shown or scheduled, and not what it covers.
_COSMETIC_OPTION = re.compile(
    r"-[vqxs]+$|--?(?:verbose|quiet|silent|tb|count|colou?r|no-\S+|timeout|maxfail|nocapture|race"
    r"|cov\S*|reporter|fix|n|j\d*)(?:=|$)|--$"
)
_FILTER_OPTION = re.compile(r"--?(?:k|run|t|grep|filter|lf|testNamePattern)(?:=|$)")
_BUILD_TOOLS = ("make", "gmake", "ninja", "cmake", "gradle", "gradlew", "mvn", "mvnw", "xcodebuild")
_BUILD_TARGETS = frozenset(("all", "assemble", "clean", "package"))
# Words that only say how a program is started.
_LAUNCHERS = frozenset(("bundle", "exec", "npx", "poetry", "python", "python3", "run", "uv"))
_PURPOSES = {
    "test": r"\w{0,6}tests?|jest|mocha|r?spec|tox|nox|phpunit|e2e|playwright|cypress|verify"
    r"|pest|bats|prove|busted|eunit",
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
_RECURSIVE = "..."  # Go's name for all packages


class Check(NamedTuple):
    """One build, test or linter."""

    setup: str  # the steps before it that set its folder and its variables
    command: str  # without the filters that its output went through
    purpose: str
    program: tuple[str, ...]  # its words up to the one that names its purpose, without launchers
    targets: frozenset[str]  # the words after that, options aside
    options: frozenset[str]  # those that may change what it covers
    is_masked: bool  # a pipe or a later step hid its exit status

    def covers(self, other: "Check") -> bool:
        """Whether it does at least what the other does."""
        if _folders(self.setup) != _folders(other.setup) or self.purpose != other.purpose:
            return False
        if self.program != other.program:  # a project's own command for the whole suite
            is_plain = len(self.program) < 3 and not self.targets and not self.options
            return self.purpose == "test" and is_plain
        if self.options - other.options or not all(
            map(_FILTER_OPTION.match, other.options - self.options)
        ):
            return False
        if _RECURSIVE in other.targets:
            return _RECURSIVE in self.targets
        own = tuple(self.targets - {_RECURSIVE})
        return not own or (bool(other.targets) and all(o.startswith(own) for o in other.targets))


@lru_cache(4096)
def checks_in(command: str) -> tuple[Check, ...]:
    found: list[Check] = []
    setup, steps = "", _steps(command)
    # What runs between a stash and its pop tests other code than the agent's.
    if any(_CONTROL.match(step) or step.startswith("git stash") for step, _ in steps):
        return ()
    for index, (step, _) in enumerate(steps):
        if index and steps[index - 1][1] == "|":
            continue
        if _SETUP.match(step):
            setup += f"{step} && "
        elif described := _parse_check(step):
            is_masked = any(separator not in ("&&", "") for _, separator in steps[index:])
            found.append(Check(setup, step.removesuffix(" 2>&1"), *described, is_masked))
    return tuple(found)


def only_looks(command: str) -> bool:
    steps = (step for step, _ in _steps(command) if not _SETUP.match(step))
    return all(step.split()[0].lower() in _LOOKS or _ONLY_LOOKS.match(step) for step in steps)


def ends_in_a_check(command: str) -> bool:
    """Whether its last step is a check or only looks, so that a failure is a check's."""
    last = _steps(command)[-1][0]
    return bool(_parse_check(last)) or only_looks(last)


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


def _parse_check(step: str) -> tuple[str, tuple[str, ...], frozenset[str], frozenset[str]] | None:
    """The purpose, program, targets and options of a step that is a check."""
    words = [word for word in step.removesuffix(" 2>&1").split() if not _ASSIGNMENT.match(word)]
    if not words or words[0].lower() in _NEVER_CHECKS or re.search(r"<<|\n|(?<!-)\brm |`|&$", step):
        return None
    # `node --test` names its purpose in an option, and `-m` is a launcher only after Python.
    words = [
        "test" if word == "--test" and index == 1 else word
        for index, word in enumerate(words)
        if word not in _LAUNCHERS and not (word == "-m" and "python" in words[index - 1])
    ]
    if {"-c", "-e"}.intersection(words[:1]) or any(map(_DISQUALIFYING_OPTION.match, words)):
        return None
    plain = [word for word in words if not word.startswith("-")]
    names = [word.rpartition("/")[2].lower() for word in plain]
    for index, word in enumerate(names[:4]):
        purpose = "" if plain[index][0] in "\"'" else _purpose(word)
        if purpose or _NOT_A_CHECK.search(word.removeprefix("clean")):
            break
    else:
        is_build = names and names[0] in _BUILD_TOOLS and _BUILD_TARGETS.issuperset(names[1:])
        index, purpose = 0, "build" if is_build and names[1:] != ["clean"] else ""
    if not purpose or _NOT_A_CHECK.search(names[index]) or plain[index].startswith("/tmp/"):
        return None
    if names[0] in _BUILD_TOOLS and any(map(_NOT_A_CHECK.search, names[index + 1 :])):
        return None
    targets = {word.removeprefix("./").removesuffix("/...") for word in plain[index + 1 :]}
    options = frozenset(w for w in words if w.startswith("-") and not _COSMETIC_OPTION.match(w))
    return purpose, tuple(names[: index + 1]), frozenset(targets - {"", "."}), options


def _purpose(word: str) -> str:
    if word == "commit":  # it is a check only in "pre-commit"
        return ""
    parts = re.split(r"[:_.-]", word)
    found = (name for name, words in _PURPOSES.items() for p in parts if re.fullmatch(words, p))
    return next(found, "")


def _folders(setup: str) -> list[str]:
    return [step for step in setup.split(" && ") if step.startswith("cd ")]

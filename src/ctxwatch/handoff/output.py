"""Reads a command's output: failures, signs of success, and what changed in git."""

import re
from collections.abc import Iterator

from ctxwatch.core.wording import without_colours

_VERDICT = re.compile(
    r"(?m)^\s{0,9}(?:FAIL(?:ED|URES?)?\b|Failed!|--- FAIL|not ok\b|# fail [1-9]|CONFLICT \("
    r"|npm (?:ERR!|error)|make.{0,9}: \*\*\*|[\w./-]{1,200}:\d+:\d+: (?!warn)|\[ERROR\])"
    r"|\b[1-9]\d{0,5} (?:failed|failing|failures?|errors?|issues?:)(?![ \w(,]{0,30}\b0 remaining)"
    r"|\b(?:Fail(?:ed|ures)|Errors): +[1-9]|\b(?:BUILD FAIL|(?:task|tests?|[bB]uild) failed)"
    r"|: error\b|\berror TS\d|Segmentation fault|: (?:command )?not found$"
)
# Passing tests log these too, so they count only with no sign of success after them.
_ERROR = re.compile(
    r"(?m)^\s{0,9}(?:error(?:\[\w+\])?:|fatal:|panic:|Traceback|\w{0,40}Error:"
    r"|ERROR(?::| \S+\.py| collecting))"
)
_SUCCESS = re.compile(
    r"(?im)\b(?:passed|passing|success(?:ful)?|succeeded|finished|no issues"
    r"|0 (?:issues|errors|fail))|^(?:ok|pass)\b"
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


def failure_lines(output: str) -> list[str]:
    """The first and the last line that report a failure."""
    text = _normalised(output)
    errors = [match.end() for match in _ERROR.finditer(text)]
    found = [match.end() for match in _VERDICT.finditer(text)]
    if errors and (found or not _SUCCESS.search(text, errors[-1])):
        found = sorted(found + errors)
    lines = (
        text[text.rfind("\n", 0, end) + 1 :].partition("\n")[0] for end in found[:1] + found[-1:]
    )
    return list(dict.fromkeys(line.strip() for line in lines))


def shows_success(output: str) -> bool:
    """Silence counts, as it does for most compilers and linters."""
    text = _normalised(output)
    return not _VERDICT.search(text) and (len(text) < 40 or bool(_SUCCESS.search(text)))


def mentions_tests(output: str) -> bool:
    return bool(re.search(r"FAIL|\b(?:passed|failed|[Tt]ests?)\b", output))


def _normalised(output: str) -> str:
    text = without_colours(output)
    if '"output":' in text:  # a script printed the result as JSON
        text = text.replace("\\n", "\n").replace("\\t", " ").replace('": "', "\n")
    return text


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

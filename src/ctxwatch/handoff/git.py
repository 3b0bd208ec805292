"""Finds the commits, branches and pull requests that a command made."""

import re
from collections.abc import Iterator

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


def branch_in(command: str, output: str, failed: bool) -> str:
    """The branch that it switched to or showed. git says so even if a later step fails."""
    if command == "git branch --show-current" and not failed:
        return output.strip().rpartition("\n")[2]
    if not re.search(r"\b(?:checkout|git switch|git status|git commit)\b", command):
        return ""
    named = _BRANCH.findall(output) or ([] if failed else _BRANCH_ARGUMENT.findall(command))
    return str(named[-1]) if named else ""


def changes_in(command: str, output: str) -> Iterator[str]:
    """Of a command that succeeded."""
    if "git " in command and "commit" in command:
        printed = [f"commit {commit} {subject}" for commit, subject in _COMMIT.findall(output)]
        yield from printed or (f"commit {each}" for each in _MESSAGE_ARGUMENT.findall(command))
    if "git push" in command and _PUSHED.search(output):
        yield "pushed"
    if "gh pr create" in command:
        yield from (f"opened {url}" for url in _PULL_REQUEST.findall(output)[-1:])

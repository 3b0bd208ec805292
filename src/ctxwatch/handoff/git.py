"""Finds the commits, branches and pull requests that a successful command made."""

import re
from collections.abc import Iterator

_BRANCH = re.compile(r"Switched to (?:a new )?branch '([^'\n]{1,200})'")
_BRANCH_ARGUMENT = re.compile(r"\bgit (?:checkout -b|switch(?: -c)?) ([\w./-]{1,200})")
_COMMIT = re.compile(r"\[[^\]\s]{1,100}(?: \(root-commit\))? ([0-9a-f]{7,12})\] ([^\n\\]+)")
# The first line of a message given with -m or as a here-document, for a commit that printed none.
_MESSAGE_ARGUMENT = re.compile(
    r"""\bgit commit\b[^\n]{0,100}?(?:<<\S+\n|-\w{0,3}m (?!"\$)["']?)([^\n"']+)"""
)
_PULL_REQUEST = re.compile(r"https://\S{1,200}/pull/\d+")


def changes_in(command: str, output: str) -> Iterator[str]:
    if "checkout" in command or "git switch" in command:
        for branch in (_BRANCH.findall(output) or _BRANCH_ARGUMENT.findall(command))[-1:]:
            yield f"switched to the branch {branch}"
    if "git " in command and "commit" in command:
        printed = [f"commit {commit} {subject}" for commit, subject in _COMMIT.findall(output)]
        yield from printed or (f"commit {each}" for each in _MESSAGE_ARGUMENT.findall(command))
    if "gh pr create" in command:
        yield from (f"opened {url}" for url in _PULL_REQUEST.findall(output)[-1:])

"""A repository's address, which is the same in every member's clone."""

import configparser
import os
import re

from ctxwatch.core.files import MAX_SETTINGS_BYTES, read_text
from ctxwatch.core.projects import git_folder, project_of

# A URL, or git's short form for SSH. The login may hold a password, and is left out with the port.
_REMOTE = (
    r"(?:[\w+]+://(?:[^/]*@)?([^/@]+?)(?::\d*)?/|(?:[^/]*@)?([^/\\:@]{2,}):(?!//))/*([^?#]+).*"
)
_MOST_HOPS = 4


def repository_of(project: str) -> str | None:
    """As `host/path`, from its remote. A clone of a folder takes that one's, or else its path."""
    folder = project
    for _ in range(_MOST_HOPS):
        if not (url := _remote_of(folder)):
            break
        if remote := re.fullmatch(_REMOTE, url):
            path = remote[3].rstrip("/").removesuffix(".git")
            return f"{remote[1] or remote[2]}/{path}".lower()
        named = os.path.normpath(os.path.join(folder, url.removeprefix("file://")))
        is_work_tree = os.path.exists(os.path.join(named, ".git")) or named.endswith(
            f"{os.sep}.git"
        )
        folder = project_of(named) if is_work_tree else named
    return None if folder == project else folder


def _remote_of(folder: str) -> str | None:
    """The URL of `origin`, or else of the first remote."""
    own = git_folder(folder)
    is_bare = not os.path.exists(own) and os.path.exists(os.path.join(folder, "HEAD"))
    config = configparser.ConfigParser(
        strict=False, interpolation=None, allow_no_value=True, inline_comment_prefixes=("#", ";")
    )
    try:
        text = read_text(os.path.join(folder if is_bare else own, "config"), MAX_SETTINGS_BYTES)
        config.read_file(map(str.strip, text.splitlines()))
    except (OSError, ValueError, configparser.Error):
        return None
    remotes = ['remote "origin"', *(name for name in config if name.startswith('remote "'))]
    urls = (config.get(name, "url", fallback=None) for name in remotes)
    return next((url.strip('"') for url in urls if url), None)

"""The folder that a transcript is about. Cursor keeps only its path, with dashes for the rest."""

import os
import re
import sys

from ctxwatch.clients.cursor import TRANSCRIPTS
from ctxwatch.formats.config_files import load_json
from ctxwatch.formats.values import name


def workspace_of(transcript: str) -> str | None:
    """Its dashed name stands in for a folder that is no longer there."""
    project, found, _ = transcript.rpartition(f"{os.sep}{TRANSCRIPTS}{os.sep}")
    if not found:
        return None
    if trusted := name(load_json(os.path.join(project, ".workspace-trusted")).get("workspacePath")):
        return trusted
    slug = os.path.basename(project)
    root, rest = os.sep, _dashed(slug)
    if sys.platform == "win32":
        drive, _, rest = rest.partition("-")
        root = f"{drive.upper()}:\\"
    return (_find(root, rest) or slug).encode(errors="replace").decode()


def _dashed(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")


def _find(folder: str, slug: str) -> str | None:
    try:
        with os.scandir(folder) as entries:
            inside = sorted((_dashed(entry.name), entry.path) for entry in entries)
    except OSError:
        return None
    for part, path in inside:
        if part and part == slug and os.path.isdir(path):
            return path
        if part and slug.startswith(f"{part}-") and (found := _find(path, slug[len(part) + 1 :])):
            return found
    return None

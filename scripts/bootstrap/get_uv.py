"""Find a recent uv, or take a pinned one out of its wheel on PyPI."""

from __future__ import annotations

import hashlib
import http.client
import io
import json
import platform
import shutil
import subprocess
import sys
import tempfile
import urllib.parse
import urllib.request
import zipfile
from pathlib import Path

from common import EXE, TOOLS, SetupError, say, version_of

OLDEST_ACCEPTED = (0, 13)
VERSION = "0.13.15"
INDEX = "https://pypi.org/simple/uv/"
# The musl builds are static, so they run on every Linux.
WHEEL_SHA256 = {
    "macosx_10_12_x86_64": "c3ca48aa0e7c8a9af3af6317f4e9c7be139df337a0bb3c6259512cc650f18680",
    "macosx_11_0_arm64": "ad07db18d9b73584fdd080232756121175c8444f09a1c2198c5652f5ff28a796",
    "musllinux_1_1_aarch64": "90cdd39dec3db716a6cfcc3b90747c380c47ec5b5996f3c68df472f58ec34e77",
    "musllinux_1_1_x86_64": "cbcd4a8fac06e9877de0351aca0dc0a5960cbf4fb56a4033cdc294ffa5e63a18",
    "win_amd64": "6183584b554ee33119f58fde4fb7b30bbabc31515a8b4f6bcc7933dc9810c97b",
    "win_arm64": "cc51dc81a84f4213d005ba6f81e024da00b7e9ef9730c7f839c357b65ab8f9f1",
}
WHEEL_TAGS = {
    "Darwin x86_64": "macosx_10_12_x86_64",
    "Darwin arm64": "macosx_11_0_arm64",
    "Linux aarch64": "musllinux_1_1_aarch64",
    "Linux x86_64": "musllinux_1_1_x86_64",
    "Windows AMD64": "win_amd64",
    "Windows ARM64": "win_arm64",
}


def find_or_install_uv() -> Path:
    on_path = shutil.which("uv")
    if on_path and version_of(on_path) >= OLDEST_ACCEPTED:
        return Path(on_path).absolute()
    pinned = TOOLS / f"uv-{VERSION}" / f"uv{EXE}"
    if not pinned.exists():
        tag = wheel_tag()
        say(f"Installing uv {VERSION} into {TOOLS}")
        wheel = download_with_pip(tag) or download_from_index(INDEX, tag)
        unpack(wheel, WHEEL_SHA256[tag], pinned)
    return pinned


def wheel_tag() -> str:
    machine = f"{platform.system()} {platform.machine()}"
    if machine not in WHEEL_TAGS:
        raise SetupError(f"no uv is pinned for {machine}; put uv {VERSION} or newer on PATH")
    return WHEEL_TAGS[machine]


def download_with_pip(tag: str) -> bytes | None:
    """Where there is a pip, it knows the user's mirror and certificates."""
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", f"uv=={VERSION}", "--retries=1"]
        options = ["--no-deps", "--only-binary=:all:", "--platform", tag, "--dest", folder]
        subprocess.run(pip + options, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        return next((wheel.read_bytes() for wheel in Path(folder).glob("*.whl")), None)


def download_from_index(index: str, tag: str) -> bytes:
    listing = urllib.request.Request(
        index, headers={"Accept": "application/vnd.pypi.simple.v1+json"}
    )
    try:
        with urllib.request.urlopen(listing, timeout=60) as response:
            files = json.load(response)["files"]
        for file in files:
            name = file["filename"]
            if name.startswith(f"uv-{VERSION}-") and name.endswith(f"{tag}.whl"):
                url = urllib.parse.urljoin(index, file["url"])
                with urllib.request.urlopen(url, timeout=60) as response:
                    return response.read()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise SetupError(f"cannot download uv from {index}: {error}") from error
    raise SetupError(f"{index} lists no uv {VERSION} for {tag}")


def unpack(wheel: bytes, sha256: str, target: Path) -> None:
    if hashlib.sha256(wheel).hexdigest() != sha256:
        raise SetupError("the downloaded uv does not match its pinned hash")
    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        program = archive.read(f"uv-{VERSION}.data/scripts/{target.name}")
    target.parent.mkdir(parents=True, exist_ok=True)
    # Moved into place whole, so that an interrupted or parallel set-up never sees half of it.
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        draft.write_bytes(program)
        draft.chmod(0o755)
        draft.replace(target)

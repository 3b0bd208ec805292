"""Bundles web/ into the package, with the Deno that the build installs from PyPI."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILT = "src/ctxwatch/server/static"
FONT = "@fontsource-variable/inter/files/inter-latin-wght-normal.woff2"
BUNDLED = ("preact", "echarts", "zrender", "tslib", "@fontsource-variable/inter")


class DashboardHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        # In a copy, so that no node_modules is left in the checkout.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            web = Path(scratch, "web")
            ignored = shutil.ignore_patterns("node_modules")
            shutil.copytree(Path(self.root, "web"), web, ignore=ignored)
            shutil.copytree(build(web), Path(self.root, BUILT), dirs_exist_ok=True)
        build_data["artifacts"].append(f"/{BUILT}")


def build(web: Path) -> Path:
    """Returns the folder of built files."""
    out, modules = web / "public", web / "node_modules"
    deno(web, "install", "--frozen")
    deno(web, "bundle", "--platform=browser", "--minify", "-o", str(out / "app.js"), "src/main.tsx")
    sheets = sorted((web / "styles").glob("*.css"))
    (out / "app.css").write_bytes(b"".join(sheet.read_bytes() for sheet in sheets))
    shutil.copyfile(modules / FONT, out / "inter.woff2")
    notices = [
        f"{name}\n\n".encode() + file.read_bytes()
        for name in BUNDLED
        for file in sorted(next(modules.glob(f".deno/*/node_modules/{name}")).iterdir())
        if file.name.startswith(("LICENSE", "NOTICE"))
    ]
    (out / "licenses.txt").write_bytes(b"\n\n".join(notices))
    return out


def deno(folder: Path, *arguments: str) -> None:
    program = shutil.which("deno")  # deno.find_deno_bin() fails in pip's isolated build
    if program is None:
        raise RuntimeError("building the dashboard needs Deno on PATH: `pip install deno`")
    # The system's certificates include those of a company's proxy.
    env = {"DENO_TLS_CA_STORE": "mozilla,system", "DENO_NO_UPDATE_CHECK": "1", **os.environ}
    subprocess.run([program, "--quiet", *arguments], cwd=folder, env=env, check=True)

"""Install the project into .venv, and the programs that its tests drive into .tools."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from common import ROOT, TOOLS, VENV, SetupError, Stamp, run_installer, say, version_of

OLDEST_NODE = (20, 0)
OLDEST_PYTHON = (3, 11)


def project_stamp() -> Stamp:
    patterns = ("hatch_build.py", "web/deno.*", "web/public/*", "web/src/**/*.*", "web/styles/*")
    dashboard = sorted(file for pattern in patterns for file in ROOT.glob(pattern))
    return Stamp(VENV / "set-up.stamp", [ROOT / "pyproject.toml", ROOT / "uv.lock", *dashboard])


def install_project(uv: Path, *, dev: bool) -> None:
    stamp = project_stamp()
    # The system's certificates include those of a company's proxy; uv's own do not.
    env = {"UV_SYSTEM_CERTS": "1", **os.environ, "UV_PROJECT_ENVIRONMENT": str(VENV)}
    env.pop("VIRTUAL_ENV", None)
    if not VENV.exists() and sys.version_info >= OLDEST_PYTHON:
        # uv would pass over a Python that is in a virtual environment, and download another.
        env.setdefault("UV_PYTHON", sys.executable)
    # Without --inexact, uv would remove development tools and extras that are installed already.
    command = [str(uv), "sync", "--locked", "--inexact", "--compile-bytecode"]
    if not run_installer(command if dev else [*command, "--no-dev"], ROOT, env):
        raise SetupError("uv could not install Python 3.11+ and the packages; its reason is above")
    stamp.write()


def install_agent_clients() -> None:
    """Failure is not fatal here: each test that lacks its client skips or fails by itself."""
    manifests, folder = ROOT / "tests/agents", TOOLS / "node"
    with_scripts = ("@anthropic-ai/claude-code", "opencode-ai")
    install_from_npm(manifests, folder, "The real agent clients", "1.4 GB", *with_scripts)
    # In a folder of its own, so that its newer Node.js runs none of the others.
    install_from_npm(manifests / "pi", folder / "pi", "pi and its Node.js", "0.4 GB", "node")


def install_from_npm(source: Path, folder: Path, what: str, size: str, *with_scripts: str) -> None:
    """Only `with_scripts` run their install scripts: others compile or download optional parts."""
    manifest = source / "package.json"
    stamp = Stamp(folder / "node_modules/set-up.stamp", [manifest])
    if stamp.is_current():
        return
    npm = shutil.which("npm")
    if not npm or version_of("node") < OLDEST_NODE:
        say(f"{what} are left out: they need npm and Node.js {OLDEST_NODE[0]}+")
        return
    say(f"{what} are being installed into {folder} (about {size})")
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(manifest, folder / "package.json")
    # npm would warn of each package that wants a newer Node.js than the one that installs it.
    quiet = ["--no-audit", "--no-fund", "--loglevel=error"]
    steps = (
        [npm, "install", "--ignore-scripts", "--no-package-lock", *quiet],
        [npm, "rebuild", "--ignore-scripts=false", *with_scripts],
    )
    if all(run_installer(step, folder) for step in steps):
        stamp.write()
    else:
        say(f"{what} are left out: npm failed; its reason is above")


def install_database_servers() -> None:
    """From Debian as root, and else from conda-forge. As above, a failure is left to the tests."""
    folder = TOOLS / "services"
    places = [folder / "bin", *Path("/usr/lib/postgresql").glob("*/bin")]
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), *map(str, places)])
    if all(shutil.which(program, path=path) for program in ("initdb", "redis-server")):
        return
    packages = ["postgresql", "redis-server"]
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if shutil.which("apt-get") and os.access("/var/lib/dpkg", os.W_OK):
        install = ["apt-get", "install", "-qq", "--no-install-recommends", *packages]
        steps = [["apt-get", "update", "-qq"], install]
    elif conda:
        channel = ["--override-channels", "--channel=conda-forge"]
        steps = [[conda, "create", "--yes", "--quiet", f"--prefix={folder}", *channel, *packages]]
    else:
        say("PostgreSQL and Redis are left out: install them, or micromamba")
        return
    say("Installing PostgreSQL and Redis for the tests")
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    if not all(run_installer(step, ROOT, env) for step in steps):
        say("PostgreSQL and Redis are left out: the reason is above")

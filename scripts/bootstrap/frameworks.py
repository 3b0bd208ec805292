"""Install the agent frameworks, which only `scripts/test --frameworks` tests, into .tools."""

from __future__ import annotations

import os
from pathlib import Path

from common import ROOT, TOOLS, VENV, SetupError, Stamp, run_installer, say
from install import install_from_npm

MANIFESTS, FOLDER = ROOT / "tests/frameworks", TOOLS / "frameworks"


def install_frameworks(uv: Path) -> None:
    _install_python_frameworks(uv)
    install_from_npm(MANIFESTS, FOLDER / "node", "The Vercel AI SDK's packages", "0.3 GB", "node")


def _install_python_frameworks(uv: Path) -> None:
    """With ctxwatch's dependencies. The tests add its source to the path."""
    venv, needs = FOLDER / "python", [MANIFESTS / "requirements.txt", ROOT / "pyproject.toml"]
    stamp = Stamp(venv / "set-up.stamp", needs)
    if stamp.is_current():
        return
    say(f"The Python frameworks are being installed into {venv} (about 0.7 GB)")
    requirements = [f"--requirements={path}" for path in needs]
    steps = (
        [str(uv), "venv", "--allow-existing", f"--python={VENV}", str(venv)],
        [str(uv), "pip", "install", "--compile-bytecode", f"--python={venv}", *requirements],
    )
    if not all(run_installer(step, ROOT, {"UV_SYSTEM_CERTS": "1", **os.environ}) for step in steps):
        raise SetupError("uv could not install the frameworks; its reason is above")
    stamp.write()

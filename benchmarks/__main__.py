"""Runs the benchmarks of speed and memory beside their peers, and prints one table of ratios.

python -m benchmarks [NAME…] [--keep FOLDER]

Run `scripts/test` first, which installs the peers from npm. Those from PyPI are installed here.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import figures
from benchmarks.history import generate
from benchmarks.measure import PEERS

PYPI_PEERS = ["detect-secrets==1.5.0", "fastmcp==4.2.10"]


def commands(history, peers_python):
    return {
        "history": ["history", "--keep", history],
        "many-runs": ["many_runs"],
        "inside": ["inside"],
        "dashboard": ["dashboard", history],
        "session": ["memory_speed", "session"],
        "search": ["memory_speed", "history", history, "--ccusage", PEERS / "ccusage"],
        "redaction": ["redaction", "--detect-secrets", peers_python],
        "proxy": ["proxy", "--fastmcp", peers_python],
        "sdk": ["sdk"],
        "telemetry": ["telemetry"],
        "bar": ["desktop_bar"],
        "team": ["team"],
        "team-http": ["team_http"],
        "scale": ["scale", "--keep", history.parent],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    known = list(commands(Path(), ""))
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}")
    parser.add_argument("--keep", type=Path, help="where to put histories and peers, or find them")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder, results = (options.keep or Path(scratch)).resolve(), Path(scratch, "figures")
        results.touch()
        generate(folder / "history", 500, 200)
        python = folder / "peers/bin/python"
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", folder / "peers"], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PYPI_PEERS], check=True)
        environment, failed = {**os.environ, figures.VARIABLE: str(results)}, []
        for name in options.names or known:
            module, *arguments = commands(folder / "history", python)[name]
            print(f"\n== {name}", file=sys.stderr, flush=True)
            command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
            if subprocess.run(command, env=environment, stdout=sys.stderr).returncode:
                failed.append(name)
        print(figures.table(results))
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()

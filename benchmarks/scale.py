"""Time and memory at ten times the usual size: 5 GB in 5,000 runs, and a run of 50,000 calls.

python -m benchmarks.scale [--keep FOLDER]

It needs about 12 GB of disk. The yardstick is the same command at a tenth of the size.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.figures import figure
from benchmarks.history import generate
from benchmarks.measure import CTXWATCH, run, scratch_environment
from tests.server.session import Session

ON_HISTORY = (["sync", "--no-text"], ["usage"], ["runs"], ["status"], ["sync"])
ON_ONE_RUN = (["sync"], ["status"], ["show"], ["handoff"])
FLAT = 1.5  # times the memory
SHOW_MB = 300


def of_history(folder, size_mb):
    generate(folder / f"history-{size_mb}", size_mb, size_mb)
    with tempfile.TemporaryDirectory() as home:
        environment = scratch_environment(Path(home), folder / f"history-{size_mb}")
        return {" ".join(each): run([*CTXWATCH, *each], environment)[0] for each in ON_HISTORY}


def of_one_run(calls):
    with tempfile.TemporaryDirectory() as home:
        session = Session(Path(home, "projects", "long"), "long")
        for number in range(calls):
            if number % 500 == 499:
                session.compact()
            session.call(f"make {number}", 20_000 + 280 * ((number + 1) % 500), "word " * 150)
        environment = scratch_environment(Path(home), Path(home))
        named = {"show": [session.id], "handoff": [session.id]}
        return {
            name: run([*CTXWATCH, name, *named.get(name, ())], environment)[0]
            for (name,) in ON_ONE_RUN
        }


def compare(what, usual, large):
    for name, (cpu_s, _, peak_mb) in large.items():
        tenth, title = usual[name], f"{what}: `{name}`"
        print(
            f"{title}: {tenth.cpu_s:.1f} to {cpu_s:.1f} s, {tenth.peak_mb:.0f} to {peak_mb:.0f} MB"
        )
        figure(f"{title}, CPU", cpu_s, "s", ("a tenth", tenth.cpu_s), most_times_peer=10)
        # `show` reports every call, so its memory grows with the run.
        target = {"at_most": SHOW_MB} if name == "show" else {"most_times_peer": FLAT}
        figure(f"{title}, memory", peak_mb, "MB", ("a tenth", tenth.peak_mb), **target)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--keep", type=Path, help="where to generate the histories, or find them")
    options = parser.parse_args()
    compare("50,000 calls", of_one_run(5_000), of_one_run(50_000))
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        compare("5 GB", of_history(folder, 500), of_history(folder, 5_000))


if __name__ == "__main__":
    main()

"""How many made-up runaways the loop rules catch, and how many healthy runs they alarm on.

python -m benchmarks.loops [--cases N] [--seed N]

Each case is written as a client's transcript, and judged twice: whole, and as a numbers-only share.
"""

import argparse
import os
import tempfile
from random import Random

from benchmarks.accuracy import runs_in
from benchmarks.loop_cases import HEALTHY, RUNAWAYS, agents_for
from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.analysis.wordless import without_words
from ctxwatch.core.events import Item


def made_up(case, number, seed=0):
    """The run and its events. The clients take turns."""
    name, agents = f"{case.__name__}-{seed}-{number}", agents_for(case)
    agent = agents[number % len(agents)](Random(name), name)
    case(agent)
    [(run, events)] = runs_in(str(agent.log))
    return run, events


def wordless(events):
    return [without_words(event) if type(event) is Item else event for event in events]


def loops_in(run, events):
    return list(filter(None, map(Monitor(run, Evidence()).feed, events)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=120, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.clear()
        os.environ.update(HOME=home, USERPROFILE=home, CLAUDE_CONFIG_DIR=home, CODEX_HOME=home)
        for title, cases in (("Runaways caught", RUNAWAYS), ("False alarms", HEALTHY)):
            print(f"{title}, of {options.cases} made-up runs each (whole, numbers only):")
            for case in cases:
                runs = [made_up(case, number, options.seed) for number in range(options.cases)]
                whole = sum(bool(loops_in(run, events)) for run, events in runs)
                shared = sum(bool(loops_in(run, wordless(events))) for run, events in runs)
                print(f"  {case.__name__.replace('_', ' '):<40} {whole:>4} {shared:>4}")


if __name__ == "__main__":
    main()

"""Fuzzes one reader of outside input, guided by coverage. It keeps the first input of each failure.

    uv run --with atheris python benchmarks/fuzz.py TARGET FOLDER

TARGET is reader, transcript (the same through the store and an export), hook, recorder or importer.
FOLDER keeps the corpus for the next run, and the finds. Put a find that was fixed, cut to the
lines that matter, in tests/fixtures/finds/, where the tests replay it. For Linux and macOS.
"""

import argparse
import os
import random
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

import atheris
from measure import scratch_environment

sys.path.insert(0, str(Path(__file__).parents[1]))
MOST_BYTES = 100_000


def place_of(error):
    frame = [
        f for f in traceback.extract_tb(error.__traceback__) if "site-packages" not in f.filename
    ][-1]
    return f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"


def fewest_lines(target, data, place):
    lines = data.splitlines(True)
    for number in reversed(range(len(lines))):
        fewer = lines[:number] + lines[number + 1 :]
        try:
            target(b"".join(fewer))
        except Exception as error:
            lines = fewer if place_of(error) == place else lines
    return b"".join(lines)


def fuzz(name, folder, seconds):
    with atheris.instrument_imports(include=["ctxwatch"], enable_loader_override=False):
        from tests.faults.mutation import mutated
        from tests.faults.targets import TARGETS

        target, make_seeds = TARGETS[name]
        seeds = make_seeds()
        for seed in seeds:  # which also loads what commands import late
            with suppress(Exception):
                target(seed)
    corpus = folder / f"{name}-corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    known = set()

    def run(data):
        try:
            target(data)
        except Exception as error:
            if (place := place_of(error)) not in known:
                known.add(place)
                (folder / f"{name}-{place}.jsonl").write_bytes(fewest_lines(target, data, place))
                print(f"FOUND {name}-{place}: {ascii(str(error))[:200]}", flush=True)

    def mutate(data, most_bytes, seed):
        chance = random.Random(seed)
        if chance.random() < 0.15:
            return atheris.Mutate(data, most_bytes)
        return mutated(data, chance, chance.choice(seeds))[:most_bytes]

    limits = [f"-max_total_time={seconds}", f"-max_len={MOST_BYTES}", "-timeout=600"]
    limits += ["-len_control=0", f"-artifact_prefix={folder}/{name}-"]
    atheris.Setup([sys.argv[0], str(corpus), *limits], run, custom_mutator=mutate)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target")
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("--seconds", type=int, default=240)
    options = parser.parse_args()
    # libFuzzer ends the process without any clean-up, so a parent removes the scratch HOME.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if sys.platform == "linux" else None) as home:
        if child := os.fork():
            sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        environment = scratch_environment(Path(home), Path(home, ".claude"))
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(home)
        fuzz(options.target, options.folder, options.seconds)


if __name__ == "__main__":
    main()

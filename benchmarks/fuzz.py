"""Fuzzes readers of outside input, guided by coverage. It keeps each failure's first input.

    uv run --with atheris python benchmarks/fuzz.py FOLDER [TARGET ...]

The targets are in tests/faults/targets/, and docs/faults.md lists them. FOLDER keeps the corpus
for the next run, and the finds. Put a find that was fixed, cut to the lines that matter, in
tests/fixtures/finds/, where the tests replay it. For Linux and macOS.
"""

import argparse
import os
import random
import sys
import tempfile
import traceback
from contextlib import ExitStack, suppress
from pathlib import Path

import atheris
from measure import scratch_environment

sys.path.insert(0, str(Path(__file__).parents[1]))
MOST_BYTES = 100_000
# Tracing these would only slow the fuzzer down.
NO_PARSERS = [f"ctxwatch.{each}" for each in ("cli", "compat", "mcp", "reports", "server", "store")]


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


def instrumented():
    return atheris.instrument_imports(["ctxwatch"], NO_PARSERS, enable_loader_override=False)


def fuzz(name, target, folder, seconds):
    with instrumented():
        seeds = target.seeds()
        for seed in seeds[:30]:  # which also loads what commands import late
            with suppress(Exception):
                target.run(seed)
    corpus = folder / f"{name}-corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    known = set()

    def run(data):
        try:
            target.run(data)
        except Exception as error:
            if (place := place_of(error)) not in known:
                known.add(place)
                (folder / f"{name}-{place}.jsonl").write_bytes(
                    fewest_lines(target.run, data, place)
                )
                print(f"FOUND {name}-{place}: {ascii(str(error))[:200]}", flush=True)

    def mutate(data, most_bytes, seed):
        chance = random.Random(seed)
        if chance.random() < 0.15:
            return atheris.Mutate(data, most_bytes)
        return target.mutated(data, chance, chance.choice(seeds))[:most_bytes]

    limits = [f"-max_total_time={seconds}", f"-max_len={MOST_BYTES}", "-timeout=60"]
    limits += ["-len_control=0", f"-artifact_prefix={folder}/{name}-"]
    atheris.Setup([sys.argv[0], str(corpus), *limits], run, custom_mutator=mutate)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("targets", nargs="*", help="all, if none is named")
    parser.add_argument("--seconds", type=int, default=90, help="for each target")
    parser.add_argument("--postgres", action="store_true", help="keep the store in PostgreSQL")
    options = parser.parse_args()
    with instrumented():
        from tests.faults.targets import TARGETS, checks
        from tests.support.services import Postgres, store_in
    checks.STORED_ONE_IN = 8
    for name in options.targets or TARGETS:
        print(f"TARGET {name}", flush=True)
        # libFuzzer ends the process without any clean-up, so a parent removes the scratch HOME.
        with ExitStack() as stack:
            in_memory = "/dev/shm" if sys.platform == "linux" else None
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=in_memory)))
            environment = scratch_environment(home, home / ".claude")
            if options.postgres or TARGETS[name].needs_postgres:
                environment |= store_in(stack.enter_context(Postgres()).new_database(), home)
            if child := os.fork():
                os.waitpid(child, 0)
                continue
            os.environ.clear()
            os.environ.update(environment)
            os.chdir(home)
            fuzz(name, TARGETS[name], options.folder, options.seconds)


if __name__ == "__main__":
    main()

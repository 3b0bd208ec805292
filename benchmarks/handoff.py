"""What the handoff conveys: standing rules in made-up conversations, and facts in real ones.

python -m benchmarks.handoff [--probes FILE --transcripts FOLDER]

FILE is a JSON list of `{"file", "cut", "probes": [{"kind", "any_of": [phrase, …]}]}`. The note is
made from the first `cut` lines of `file`, and conveys a fact if it holds any of its phrases.
"""

import argparse
import json
import os
import re
import tempfile
from collections import Counter
from pathlib import Path

from ctxwatch.handoff import Pins, compose
from ctxwatch.sources.opening import read_log
from tests.support.prompts import RULES, conversation
from tests.support.transcripts import Claude

SEEDS = 20


def note_of(path, summary=""):
    return compose(read_log(str(path)), Pins(), summary, str)


def plain(text):
    return " ".join(re.sub(r"[*`#>]", "", text).casefold().split())


def rules_that_survive(scratch):
    print("| Prompts | Rules in the note alone | Beside a summary that has none |\n|--:|--:|--:|")
    for prompts in (40, 60, 200):
        kept = Counter()
        for seed in range(SEEDS):
            log = Claude(path=scratch / f"{prompts}-{seed}.jsonl")
            conversation(log, prompts, seed)
            for summary in ("", "Work went on."):
                note = note_of(log, summary)
                kept[summary] += sum(rule in note for rule in RULES)
        print(f"| {prompts} |", *(f"{n / SEEDS / len(RULES):.0%} |" for n in kept.values()))


def facts_conveyed(scratch, probes, transcripts):
    found, asked = Counter(), Counter()
    for case in json.loads(probes.read_bytes()):
        lines = filter(bytes.strip, (transcripts / case["file"]).read_bytes().split(b"\n"))
        (scratch / "cut.jsonl").write_bytes(b"\n".join(list(lines)[: case["cut"]]) + b"\n")
        note = plain(note_of(scratch / "cut.jsonl"))
        for probe in case["probes"]:
            asked.update(("all", probe["kind"]))
            if any(plain(phrase) in note for phrase in probe["any_of"]):
                found.update(("all", probe["kind"]))
    print(*(f"{kind}: {found[kind]} of {count}" for kind, count in asked.items()), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probes", type=Path)
    parser.add_argument("--transcripts", type=Path, default=Path())
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HOME=scratch, CLAUDE_CONFIG_DIR=scratch, CODEX_HOME=scratch)
        rules_that_survive(Path(scratch))
        if arguments.probes:
            facts_conveyed(Path(scratch), arguments.probes, arguments.transcripts)


if __name__ == "__main__":
    main()

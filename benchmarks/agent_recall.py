"""Asks for commands and errors from before a compaction, and counts the right item in the top 5.

    python benchmarks/agent_recall.py FOLDER_OF_TRANSCRIPTS

A question is what an agent would half remember: four words of a command or of an error line, in
shuffled order, or (for errors) the line itself. They are drawn at random, with no regard for how
rare they are. A hit is right if it is that item, or one that holds the same command or line and
is of the same kind. The search covers the run's whole project, as `recall` does. The baseline is
FTS5's own bm25 over the same items.
"""

import argparse
import json
import os
import random
import re
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from ctxwatch.core import events as ev
from ctxwatch.core.events import Compaction, Item
from ctxwatch.core.filter import Filter
from ctxwatch.ingest.index.update import update_index
from ctxwatch.ingest.workspace import Workspace
from ctxwatch.reports.recall.ranking import best_hits
from ctxwatch.search.terms import plain
from ctxwatch.store import history, runs, texts
from ctxwatch.store.runs import StoredRun

TOP = 5
WORDS = 4
PER_RUN = 40
ERROR = re.compile(r"(?i)\b(?:\w*error|exception|failed|fatal|not found|denied|no such)\b")


def targets(workspace: Workspace, stored: StoredRun) -> Iterator[tuple[str, Item, str]]:
    """Each distinct command and error line before the run's last compaction."""
    events = list(history.events_of(workspace.db, stored))
    last = max((n for n, event in enumerate(events) if type(event) is Compaction), default=0)
    seen, commands = set(), set()
    for item in (event for event in events[:last] if type(event) is Item):
        what = line = ""
        if item.kind == ev.TOOL_INPUTS and item.action == ev.COMMAND:
            commands.add(item.call_id)
            what, line = "command", item.label.partition("\n")[0]
        elif item.kind == ev.TOOL_RESULTS and (item.failed or item.call_id in commands):
            lines = plain(texts.text_of(workspace.db, stored, item.handle) or "").splitlines()
            what, line = "error", next((e for e in lines if ERROR.search(e) and len(e) < 300), "")
        if len(words_of(line)) >= 2 and line not in seen:
            seen.add(line)
            yield what, item, line.strip()


def words_of(line: str) -> list[str]:
    return [word for word in line.split() if re.search(r"\w\w", word)]


def baseline_of(workspace: Workspace, keys: list[int]) -> sqlite3.Connection:
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE f USING fts5(kind UNINDEXED, body, tokenize='porter')")
    for key in keys:
        rows = ((text.kind, text.body) for text in texts.after(workspace.db, key))
        db.executemany("INSERT INTO f VALUES (?, ?)", rows)
    return db


def measure(workspace: Workspace, seed: int) -> dict[str, dict[str, float]]:
    chance, db = random.Random(seed), workspace.db
    ours, theirs = defaultdict(list), defaultdict(list)
    for stored in sorted(runs.newest(db, Filter(), None), key=lambda each: each.run.id):
        found = list(targets(workspace, stored))
        if not found:
            continue
        keys = list(
            texts.last_keys(db, None if stored.project else stored.key, Filter(stored.project))
        )
        baseline = baseline_of(workspace, keys)
        for what, item, line in chance.sample(found, min(PER_RUN, len(found))):
            words = words_of(line)
            questions = {
                f"{what}, some words": " ".join(chance.sample(words, min(WORDS, len(words))))
            }
            if what == "error":
                questions["error, its line"] = line
            for form, query in questions.items():
                hits = [hit.text for hit in best_hits(db, query, keys, TOP, favoured=stored.key)]
                is_found = any(hit.handle == item.handle for hit in hits)
                either = " OR ".join(f'"{word}"' for word in re.findall(r"[^\W_]+", query))
                rows = baseline.execute(f"SELECT * FROM f(?) ORDER BY rank LIMIT {TOP}", [either])
                for scores, is_right in (
                    (ours, is_found or has_line([(h.kind, h.body) for h in hits], item, line)),
                    (theirs, has_line(rows.fetchall(), item, line)),
                ):
                    scores[form].append(is_right)
                    scores["all"].append(is_right)
        baseline.close()
    return {
        form: {
            "questions": len(ours[form]),
            "top_5": round(fmean(ours[form]), 3),
            "bm25_top_5": round(fmean(theirs[form]), 3),
        }
        for form in sorted(ours)
    }


def has_line(hits: list[tuple[str, str]], item: Item, line: str) -> bool:
    return any(kind == item.kind and (line in body or line in plain(body)) for kind, body in hits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["CTXWATCH_TRANSCRIPTS"] = os.path.abspath(arguments.folder)
        scratch = ("HOME", "USERPROFILE", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")
        os.environ.update(dict.fromkeys((*scratch, "CTXWATCH_HOME"), home))
        with Workspace() as workspace:
            workspace.catch_up(with_text=True)
            update_index(workspace.db)
            print(json.dumps(measure(workspace, arguments.seed), indent=2))


if __name__ == "__main__":
    main()

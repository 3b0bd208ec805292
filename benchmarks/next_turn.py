"""The Brier score and the calibration of `next_turn_fits` on a folder of transcripts.

python -m benchmarks.next_turn FOLDER

The folder is taken for one user's history: a forecast knows the turns that had ended before it.
"""

import argparse
import os
import tempfile
from bisect import bisect_right
from statistics import fmean
from typing import NamedTuple

from benchmarks.accuracy import runs_in
from ctxwatch.analysis.forecast import LIKELY_TO_FIT, chance_to_fit
from ctxwatch.analysis.limits import Evidence
from ctxwatch.analysis.monitor import Monitor
from ctxwatch.core import events as ev
from ctxwatch.core.state import KEPT_TURNS
from ctxwatch.sources.discovery import named_folders, scan

TRIAL_ROOMS = range(5_000, 60_001, 5_000)
BANDS = (0, 0.5, 0.7, 0.9, 0.97, 1)


class Turn(NamedTuple):
    client: str
    began_at: int
    ended_at: int
    tokens: int
    room: int | None  # at the break before it; None for a run's first
    was_interrupted: bool


def turns_of(run, events):
    monitor, rooms, interrupted, ends, sizes = Monitor(run, Evidence()), {}, set(), {}, {}
    turns = monitor.turns
    for event in events:
        is_prompt = isinstance(event, ev.Item) and event.kind == ev.USER
        gauge, began_at = monitor.gauge() if is_prompt else None, turns.began_at
        monitor.feed(event)
        if turns.began_at != began_at and gauge["next_turn_fits"] is not None:
            rooms[turns.began_at] = gauge["tokens_left"]
        if isinstance(event, ev.Compaction) and event.trigger == "auto":
            interrupted.add(turns.began_at)
        if isinstance(event, ev.Request) and turns.began_at:
            ends[turns.began_at], sizes[turns.began_at] = event.at, turns.grown
    return [
        Turn(run.client, at, ends[at], size, rooms.get(at), at in interrupted)
        for at, size in sizes.items()
        if size
    ]


def forecasts(turns):
    """At real breaks and at trial rooms: the forecast, the default's, and whether the turn fit."""
    real, trial = [], []
    for turn in turns:
        earlier = (t for t in turns if t.client == turn.client and t.ended_at < turn.began_at)
        own = [t.tokens for t in earlier][-KEPT_TURNS:]
        if (room := turn.room) is not None:
            real.append(
                (chance_to_fit(room, own), chance_to_fit(room, []), not turn.was_interrupted)
            )
            trial += [
                (chance_to_fit(room, own), chance_to_fit(room, []), turn.tokens < room)
                for room in TRIAL_ROOMS
            ]
    return real, trial


def report(title, rows):
    print(f"{title}: {len(rows):,} forecasts")
    if not rows:
        return
    rate = fmean(fit for *_, fit in rows)
    own, default = (fmean((row[column] - row[2]) ** 2 for row in rows) for column in (0, 1))
    print(f"  Brier score {own:.3f}; the default alone {default:.3f}", end="")
    print(f"; the best constant {rate * (1 - rate):.3f}")
    for outcome, words in ((False, "did not fit"), (True, "fit")):
        flags = [chance < LIKELY_TO_FIT for chance, _, fit in rows if fit == outcome]
        print(f"  under {LIKELY_TO_FIT}: {sum(flags)} of the {len(flags)} that {words}")
    for index, low in enumerate(BANDS[:-1]):
        if band := [row for row in rows if bisect_right(BANDS[:-1], row[0]) == index + 1]:
            said, fit = (fmean(row[column] for row in band) for column in (0, 2))
            print(f"  {low} to {BANDS[index + 1]}: said {said:.0%}, fit {fit:.0%} of {len(band)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder")
    found = scan(named_folders(parser.parse_args().folder))
    with tempfile.TemporaryDirectory() as home:  # so that no client's settings move a limit
        os.environ.clear()
        os.environ.update(HOME=home, USERPROFILE=home, CTXWATCH_SYSTEM_ROOT=home)
        runs = (each for file in found for each in runs_in(file.path) if not each[0].parent_id)
        turns = sorted(
            (turn for each in runs for turn in turns_of(*each)), key=lambda t: t.ended_at
        )
    if not turns:
        parser.error("the folder holds no turns")
    real, trial = forecasts(turns)
    report("Real breaks", real)
    report("The same turns, with 5,000 to 60,000 tokens left", trial)


if __name__ == "__main__":
    main()

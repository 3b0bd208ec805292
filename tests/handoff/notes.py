"""Reading a note in a test."""

from tests.support.command import report
from tests.support.transcripts import prose

RULE = "Never edit the files under vendor/ by hand."


def note_of(log):
    return report("handoff", log)["text"]


def section(note, title):
    """Its lines, without the title."""
    found = next((part for part in note.split("\n\n") if part.startswith(title)), "")
    return found.splitlines()[1:]


def said(log):
    return [line.strip() for line in section(note_of(log), "The conversation")]


def crowd(log, turns=40, seed="p"):
    """More finished requests, and longer ones, than a note has room for."""
    for index in range(turns):
        words = " ".join(f"{seed}{index}w{number}" for number in range(45))
        log.prompt(f"Request {index:03d}: look up {words}.").bash(9_000, f"./find {words}")
        log.reply(9_000, content=prose(300, f"{seed}{index}"))
    return log


def in_order(text, *parts):
    places = [text.find(part) for part in parts]
    return min(places) >= 0 and places == sorted(places)

"""What the fuzzers feed, and what must hold whatever they feed it.

A target takes bytes, in a scratch HOME that it may empty. Any exception is a find.
"""

from tests.faults.targets import clients, texts, transcripts, wires

TARGETS = transcripts.TARGETS | clients.TARGETS | wires.TARGETS | texts.TARGETS

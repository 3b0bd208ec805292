"""Brings the store up to date with one transcript, a batch at a time.

A batch's rows and the position after it are one transaction, so a kill loses and doubles nothing.
Batches are parsed outside the write lock; if another process was quicker, ours is thrown away.
"""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from copy import deepcopy
from hashlib import blake2b
from itertools import chain
from typing import BinaryIO, NamedTuple

from ctxwatch.clients import TRANSCRIPT_CLIENTS
from ctxwatch.core.events import Event
from ctxwatch.core.settings import Settings
from ctxwatch.core.state import State
from ctxwatch.ingest.masking import mask_position
from ctxwatch.ingest.record import OvertakenError, record, record_text
from ctxwatch.redact import Redactor
from ctxwatch.sources.decoding import fast_decoder, open_transcript
from ctxwatch.sources.discovery import is_within, named_folders, stamp_of
from ctxwatch.sources.transcript import Transcript, problems_at
from ctxwatch.store import sources
from ctxwatch.store.database import Database, RefusedError
from ctxwatch.store.sources import Source

BATCH_BYTES = 1 << 20
_FINGERPRINT_BYTES = 4_096
_MOST_AT_HAND = 200

Batch = list[tuple[str, Event]]


class _Reading(NamedTuple):
    """A batch, and where its transcript stands after it."""

    path: str
    batch: Batch
    after: Source
    problems: list[str]
    has_more: bool


class Importer:
    def __init__(self, db: Database, settings: Settings, state: State) -> None:
        self.db = db
        self.settings = settings
        self.state = state
        self.bytes_read = 0
        # As `read_together` last stored them. Loading one costs more than reading a few lines.
        self._at_hand: dict[str, Source] = {}
        self._named_folders = named_folders(*settings.transcripts)

    def read_numbers(self, path: str, with_text: bool) -> bool:
        """Read one batch, with its text if asked and if that has kept up. True if more is left."""
        return self._with_file(path, lambda file: self._read_numbers(path, file, with_text))

    def read_together(self, paths: Collection[str], with_text: bool) -> set[str]:
        """As `read_numbers`, for many small batches in one transaction.

        Returns the transcripts that have nothing left. Any that is in trouble stays as it was.
        """
        readings: list[_Reading] = []
        run_ids, most_bytes = set[str](), self.bytes_read + BATCH_BYTES
        known = {path: self._at_hand.pop(path) for path in paths if path in self._at_hand}
        known |= sources.load(self.db, [p for p in paths if p not in known and self._may_read(p)])
        for path, source in known.items():
            if self.bytes_read > most_bytes:
                break
            with suppress(OSError, RefusedError), open_transcript(path) as file:
                reading = self._next_numbers(path, file, source, with_text)
                own = {run_id for run_id, _ in reading.batch} if reading else set()
                if reading and run_ids.isdisjoint(own):  # else two files hold one run
                    readings.append(reading)
                    run_ids |= own
        try:
            readings = self._store(readings)
        except (OvertakenError, RefusedError):
            return set()
        for path, _, after, *_ in readings:
            self._at_hand[path] = after._replace(revision=after.revision + 1)
        for path in list(self._at_hand)[:-_MOST_AT_HAND]:
            del self._at_hand[path]
        return {reading.path for reading in readings if not reading.has_more}

    def read_text(self, path: str) -> bool:
        """Read one batch of the text that was left for later. True if more is left."""
        return self._with_file(path, lambda file: self._read_text(path, file))

    def _may_read(self, path: str) -> bool:
        return not self.db.is_shared or is_within(path, self._named_folders)

    def _with_file(self, path: str, read: Callable[[BinaryIO], bool]) -> bool:
        if not self._may_read(path):
            return False
        try:
            with open_transcript(path) as file:
                return read(file)
        except FileNotFoundError:
            return False  # deleted: what was read of it stays
        except (OSError, RefusedError) as error:  # which must not hold up other transcripts
            reason = error.strerror if isinstance(error, OSError) else error
            with self.db.writing(path):
                source = self._source(path)._replace(stamp="")
                sources.save(self.db, [(path, source, [f"cannot be read: {reason}"])])
            return False

    def _source(self, path: str) -> Source:
        self._at_hand.pop(path, None)
        return sources.load(self.db, [path])[path]

    def _read_numbers(self, path: str, file: BinaryIO, with_text: bool) -> bool:
        reading = self._next_numbers(path, file, self._source(path), with_text)
        try:
            return reading is not None and (not self._store([reading]) or reading.has_more)
        except OvertakenError:
            with self.db.writing(path):
                sources.save(self.db, [(path, Source(self._source(path).revision), [])])
            return True

    def _next_numbers(
        self, path: str, file: BinaryIO, source: Source, with_text: bool
    ) -> _Reading | None:
        stamp = stamp_of(os.fstat(file.fileno()))
        if stamp == source.stamp:
            return None
        _require_known_client(source)
        if not _continues(source, file, stamp):
            source = Source(source.revision)
        behind = source.text_position
        if behind is None and not with_text:
            behind = deepcopy(source.position) or {}
        transcript = Transcript(path, source.position, fast_decoder, keeps_text=behind is None)
        batch, has_more = self._read_batch(transcript, file)
        after = Source(
            source.revision,
            "" if has_more else stamp,
            _fingerprint(file, transcript.offset),
            transcript.position,
            behind,
        )
        return _Reading(path, batch, after, transcript.problems, has_more)

    def _store(self, readings: list[_Reading]) -> list[_Reading]:
        """Returns those that it stored."""
        if not readings:
            return []
        paths = [reading.path for reading in readings]
        source_of = {run_id: each.path for each in readings for run_id, _ in each.batch}
        with self.db.writing(*paths, *source_of):
            revisions = sources.revisions(self.db, paths)
            readings = [each for each in readings if each.after.revision == revisions[each.path]]
            events = chain.from_iterable(each.batch for each in readings)
            record(self.db, self.settings, self.state, events, sources=source_of)
            sources.save(self.db, [(each.path, each.after, each.problems) for each in readings])
        return readings

    def _read_text(self, path: str, file: BinaryIO) -> bool:
        source = self._source(path)
        if source.text_position is None or source.position is None:
            return False
        _require_known_client(source)
        stamp = stamp_of(os.fstat(file.fileno()))
        if stamp != source.stamp and not _continues(source, file, stamp):
            return self._read_numbers(path, file, with_text=True)
        transcript = Transcript(path, source.text_position, fast_decoder)
        batch, has_more = self._read_batch(transcript, file, end=source.position["offset"])
        has_more = has_more and transcript.offset < source.position["offset"]
        after = source._replace(text_position=transcript.position if has_more else None)
        with self.db.writing(path, *{run_id for run_id, _ in batch}):
            if sources.revisions(self.db, [path])[path] != source.revision:
                return True
            record_text(self.db, self.settings, batch, path)
            sources.save(self.db, [(path, after, problems_at(source.position))])
        return has_more

    def _read_batch(
        self, transcript: Transcript, file: BinaryIO, end: int | None = None
    ) -> tuple[Batch, bool]:
        start = transcript.offset
        stop = start + BATCH_BYTES if end is None else min(end, start + BATCH_BYTES)
        batch = transcript.read_until(file, stop)
        self.bytes_read += transcript.offset - start
        if self.db.is_shared:
            redact = Redactor(self.settings.redact_patterns)
            mask_position(transcript.path, transcript.position, redact)
        return batch, transcript.offset >= stop and "document" not in transcript.position


def _require_known_client(source: Source) -> None:
    """Leave the cursor alone if a newer ctxwatch made it, so that one can carry on from there."""
    client = (source.position or {}).get("client")
    if client and client not in TRANSCRIPT_CLIENTS:
        raise RefusedError(f"this ctxwatch does not know the client {client!r}: upgrade it")


def _continues(source: Source, file: BinaryIO, stamp: str) -> bool:
    """Whether a changed file is the one that was read, with more at its end."""
    if source.position is None or "document" in source.position:
        return False
    was, is_now = source.stamp.split(), stamp.split()
    if was and (was[0] != is_now[0] or was[1] == is_now[1]):  # replaced, or changed in place
        return False
    return _fingerprint(file, source.position["offset"]) == source.fingerprint


def _fingerprint(file: BinaryIO, offset: int) -> str:
    """Of the start and the end of what was read. File ids get reused, and forks share a start."""
    length = min(offset, _FINGERPRINT_BYTES)
    digest = blake2b(digest_size=12)
    for start in (0, offset - length):
        file.seek(start)
        digest.update(file.read(length))
    return digest.hexdigest()

"""One session in OpenCode's database, whose rows are changed in place.

The cursor splits the messages in two. The `settled` ones are never read again. The `open` ones,
from the latest finished reply on, are read each time, and only their new pieces become events.
"""

import errno
from sqlite3 import Connection
from typing import Any

from ctxwatch.clients.opencode import database
from ctxwatch.clients.opencode.database import PART_BYTES
from ctxwatch.clients.opencode.reader import Message, OpenCodeReader
from ctxwatch.clients.opencode.tools import LATEST_TIME, Pruning, pruning_of
from ctxwatch.core.events import Json, blake2b
from ctxwatch.formats.jsonl import MAX_LINE_BYTES, TOO_LONG, parse
from ctxwatch.formats.source import BATCH_BYTES, Batch, Source
from ctxwatch.formats.values import mapping, name

_MOST_PROBLEMS = 50
_PARTS_PER_MESSAGE = 4  # usually
_NEVER = 1 << 62
# A result is pruned only two turns later. This spares most parts a search of their text.
_LEAST_PRUNED_AGE_MS = 500
_DATA = f"substr(CAST(data AS BLOB), 1, {MAX_LINE_BYTES + 1})"
# SQLite lets any column hold any type. A row without a proper id and time is passed over.
_HAS_ID = "typeof(id) = 'text'"
_MESSAGES = f"""FROM message WHERE session_id = ? AND {_HAS_ID}
    AND typeof(time_created) = 'integer' AND +time_created BETWEEN 0 AND {LATEST_TIME}"""
_NEWEST_FIRST = "ORDER BY time_created DESC, id DESC"

Place = list[Any]  # a message's time and id, by which they are ordered


class Session(Source):
    def __init__(self, key: str, cursor: Json | None = None, *, keeps_text: bool = True) -> None:
        self._path, _, self._id = key.rpartition("#")
        super().__init__(key, cursor, keeps_text=keeps_text)

    def restart(self, cursor: Json | None = None) -> None:
        self.cursor = cursor or {
            "offset": 0,
            "settled": [0, ""],
            "settled_parts": 0,
            "open": {},  # by message: the number of its parts, and the pieces that were passed on
            "last": [0, ""],
            "pruned": [0, ""],
            "problems": [],
            "reader": {},
        }
        self._fingerprint = ""

    @property
    def problems(self) -> list[str]:
        return list(self.cursor["problems"])

    def stamp(self) -> str:
        with database.snapshot(self._path) as db:
            for found in database.activity(db, self._id):
                return found.stamp
        raise self._missing()

    def fingerprint(self) -> str:
        if self._fingerprint:  # from the very snapshot that was read
            return self._fingerprint
        with database.snapshot(self._path) as db:
            return self._fingerprint_in(db)

    def read(self, most_bytes: int) -> Batch:
        reader = OpenCodeReader(self.key, self.cursor["reader"])
        reader.keeps_text = self.keeps_text
        with database.snapshot(self._path) as db:
            session = self._session(db)
            reader.read_session(session)
            has_more = self._read_messages(db, reader, most_bytes)
            undone = name(self._json(session["revert"], "the session").get("messageID"))
            if undone and not has_more and "undone" not in self.cursor:
                self.cursor["undone"] = undone
                reader.undo(undone)
            self._fingerprint = self._fingerprint_in(db)
        return Batch(reader.take_events(), has_more)

    def skip_to_last(self, tail_bytes: int) -> bool:
        messages = tail_bytes // (_PARTS_PER_MESSAGE * PART_BYTES)
        query = f"SELECT time_created, id {_MESSAGES} {_NEWEST_FIRST} LIMIT 1 OFFSET ?"
        with database.snapshot(self._path) as db:
            place = list(db.execute(query, [self._id, messages]).fetchone() or ())
        if place <= self.cursor["last"]:
            return False
        self.cursor.update(settled=place, last=place, open={})
        self._fingerprint = ""
        return True

    def _session(self, db: Connection) -> Json:
        fields = ("id", "parent_id", "directory", "title", "version", "time_created")
        query = f"SELECT {', '.join(fields)}, CAST(revert AS BLOB) FROM session WHERE id = ?"
        if not (row := db.execute(query, [self._id]).fetchone()):
            raise self._missing()
        session = dict(zip((*fields, "revert"), row, strict=True))
        root, parent = self._id, session["parent_id"]
        for _ in range(database.MOST_DEPTH):
            if not parent:
                break
            query = "SELECT parent_id FROM session WHERE id = ?"
            root, (parent,) = parent, db.execute(query, [parent]).fetchone() or (None,)
        return {**session, "root": root}

    def _read_messages(self, db: Connection, reader: OpenCodeReader, most_bytes: int) -> bool:
        """Returns whether more are left. Those after an unfinished reply wait for it."""
        cursor, start, read_bytes, has_advanced = self.cursor, self.offset, 0, False
        latest_reply, before = self._latest_reply(db), cursor["settled"]
        rows = db.execute(
            f"""SELECT time_created, id, {_DATA} {_MESSAGES} AND (time_created, id) > (?, ?)
            ORDER BY time_created, id""",
            [self._id, *before],
        )
        # The search for prunings reads all later parts, so the next batch reuses its result.
        stamp = database.activity(db, self._id)[0].stamp
        searched_at, ahead = cursor.pop("prunings_ahead", (None, ()))
        is_current = searched_at == stamp
        prunings = [Pruning(*each) for each in ahead] if is_current else self._prunings(db)
        for at, message_id, data in rows:
            if is_new := message_id not in cursor["open"]:
                is_full = self.offset - start >= most_bytes or read_bytes >= BATCH_BYTES
                if has_advanced and is_full:
                    cursor["prunings_ahead"] = [stamp, [list(each) for each in prunings]]
                    return True
                self._prune(reader, prunings, before=at)
                cursor["last"], has_advanced = [at, message_id], True
            query = f"SELECT id, {_DATA} FROM part WHERE message_id = ? AND {_HAS_ID} ORDER BY id"
            parts = db.execute(query, [message_id]).fetchall()
            read_bytes += sum(len(part or b"") for _, part in parts) if is_new else 0
            info = self._json(data, f"message {message_id}")
            is_reply = info.get("role") == "assistant"
            # A reply whose client was killed is never marked as completed.
            is_over = "completed" in mapping(info.get("time")) or message_id != latest_reply
            seen = cursor["open"].get(message_id, (0, []))[1]
            cursor["open"][message_id] = [len(parts), seen]
            decoded = [(own, self._json(part, f"part {own}")) for own, part in parts]
            reader.read_message(Message(message_id, at, info, decoded, is_over, seen))
            while reader.problems:
                self._note(f"message {message_id}: skipped, {reader.problems.pop(0)}")
            if is_reply and is_over:
                self._settle(before, message_id)
            pieces = sum(len(each) for _, each in cursor["open"].values())
            cursor["offset"] = cursor["settled_parts"] * PART_BYTES + pieces
            if is_reply and not is_over:
                return False
            before = [at, message_id]
        self._prune(reader, prunings, before=_NEVER)
        return False

    def _settle(self, place: Place, reply: str) -> None:
        """Settle all messages before a reply. That stays open, as the plugin may add a note."""
        cursor = self.cursor
        for message_id in list(cursor["open"]):
            if message_id == reply:
                break
            cursor["settled_parts"] += cursor["open"].pop(message_id)[0]
        cursor["settled"] = place

    def _latest_reply(self, db: Connection) -> str | None:
        rows = db.execute(f"SELECT id, {_DATA} {_MESSAGES} {_NEWEST_FIRST}", [self._id])
        replies = (own for own, data in rows if self._json(data).get("role") == "assistant")
        return next(replies, None)

    def _prunings(self, db: Connection) -> list[Pruning]:
        """The results that were cleared after the latest message read, however old they are."""
        rows = db.execute(
            f"""SELECT {_DATA} FROM part WHERE session_id = ? AND time_updated >= ?
            AND time_updated > time_created + {_LEAST_PRUNED_AGE_MS}
            AND data LIKE '%"compacted":%'""",
            [self._id, self.cursor["last"][0]],
        )
        found = filter(None, (pruning_of(self._json(data)) for (data,) in rows))
        return sorted(each for each in found if [each.at, each.call_id] > self.cursor["pruned"])

    def _prune(self, reader: OpenCodeReader, prunings: list[Pruning], before: int) -> None:
        while prunings and prunings[0].at < before:
            pruning = prunings.pop(0)
            self.cursor["pruned"] = [pruning.at, pruning.call_id]
            reader.prune(pruning)

    def _fingerprint_in(self, db: Connection) -> str:
        """It changes when messages are deleted or an undo is taken back.

        It also changes when OpenCode adds to a compaction which messages it kept, a moment later.
        """
        cursor = self.cursor
        row = db.execute(
            f"""SELECT (SELECT COUNT(*) {_MESSAGES} AND (time_created, id) <= (?, ?)),
                (SELECT revert FROM session WHERE id = ?), (SELECT data FROM part WHERE id = ?)""",
            [
                *(self._id, *cursor["last"]),
                self._id if "undone" in cursor else None,
                cursor["reader"].get("compacted_by"),
            ],
        ).fetchone()
        return blake2b(ascii(row).encode(), digest_size=12).hexdigest()

    def _json(self, data: bytes | None, place: str = "") -> Json:
        """A damaged row is noted under its place, and reads as empty."""
        is_too_long = len(data or b"") > MAX_LINE_BYTES
        records, problem = ([], TOO_LONG) if is_too_long else parse(data or b"{}")
        if problem and place:
            self._note(f"{place}: skipped, {problem}")
        return records[0] if records else {}

    def _note(self, problem: str) -> None:
        problems = self.cursor["problems"]
        if problem not in problems and len(problems) < _MOST_PROBLEMS:
            problems.append(problem)

    def _missing(self) -> OSError:
        return FileNotFoundError(errno.ENOENT, "no such session")

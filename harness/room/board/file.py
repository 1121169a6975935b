"""The room's one SQLite file: a row of JSON for each student, and for each other part of it."""

import json
import os
import sqlite3
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from harness.room.board.facts import Attendee, Meeting, Press, Room

VERSION = 2
APPLICATION_ID = 0x524F4F4D  # "ROOM": how SQLite marks whose file this is.
AFRESH = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE IF NOT EXISTS room (part TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS students (id TEXT PRIMARY KEY, json TEXT NOT NULL);
DELETE FROM students;
"""
SETTINGS = """
PRAGMA locking_mode = EXCLUSIVE;  -- A second server is kept out, until this one ends or is killed.
PRAGMA secure_delete = ON;  -- The name of a student who leaves is gone from the file,
PRAGMA journal_size_limit = 0;  -- and from SQLite's journal beside it.
BEGIN EXCLUSIVE;
COMMIT;
"""
PUT = "VALUES (?1, ?2) ON CONFLICT DO UPDATE SET json = ?2"
CHANGING: dict[str, Any] = {"lesson": {"opened", "presses"}}  # Students have their own rows.
ALL = CHANGING | {"links": True, "earlier": True}
ROOM, STUDENT = TypeAdapter(Room), TypeAdapter(Attendee)


class RoomFile:
    """With no path, the room is kept in memory."""

    def __init__(self, path: Path | None) -> None:
        self.failure = ""  # why the last save failed
        self.gone_at = 0.0  # when the file was last found to have gone, and was made again
        self._path, self._db, other = path, sqlite3.connect(":memory:"), "Name another with --file."
        try:
            self._connect()
            self.room = self._read()
        except (sqlite3.Error, ValueError, LookupError, TypeError) as error:
            self.close()
            if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
                raise OSError(f"Another room is using {path}. Stop that one. Or: {other}") from None
            why = error if isinstance(error, sqlite3.Error) else "it is damaged"
            raise ValueError(f"Cannot use {path} as a room's file: {why}. {other}") from None

    def close(self) -> None:
        self._db.close()

    def is_in_place(self) -> bool:
        """SQLite would go on writing, to no purpose, to a file that has been deleted."""
        try:
            return not self._path or os.path.samestat(self._path.stat(), self._opened)
        except OSError:
            return False

    def save(self) -> None:
        """One transaction. If it fails, `failure` says why, and the next call tries it again."""
        try:
            if self._path and not self.is_in_place():
                if self._path.exists():
                    raise OSError("another file has taken its place")
                self._connect()
                self.gone_at = time.time()
            self._write()
            self.failure = ""
        except (sqlite3.Error, OSError) as error:
            why = getattr(error, "strerror", None) or error  # The projector shows it, so no path.
            self.failure = f"The room cannot write its file: {why}."

    def _connect(self) -> None:
        self._written: Meeting | None = None
        if path := self._path:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(0o600)  # It holds the board's link, and a hub has other users.
            self.close()
            self._opened, self._db = path.stat(), sqlite3.connect(path, timeout=1)
        self._db.executescript(SETTINGS)

    def _read(self) -> Room:
        db = self._db
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            return Room()
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise sqlite3.Error("another program made it")
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            raise sqlite3.Error("a newer half-sentence made it")
        parts = {part: json.loads(text) for part, text in db.execute("SELECT * FROM room")}
        if version == 1 and parts:
            parts["lesson"] = {"presses": _presses_of_version_1(**parts["lesson"])}
        room = ROOM.validate_python(parts)
        for who, text in db.execute("SELECT id, json FROM students ORDER BY rowid"):
            room.lesson.students[who] = STUDENT.validate_json(text)
        return room

    def _write(self) -> None:
        """A new class, or a file that has just been opened, is written whole."""
        lesson = self.room.lesson
        whole = self._written is not lesson
        parts = ROOM.dump_python(self.room, include=ALL if whole else CHANGING)
        with self._db as db:
            if whole:
                db.executescript(AFRESH)
            for part, value in parts.items():
                db.execute(f"INSERT INTO room {PUT}", (part, json.dumps(value)))
            for who in lesson.students if whole else self.room.unsaved:
                if student := lesson.students.get(who):
                    text = STUDENT.dump_json(student).decode()
                    db.execute(f"INSERT INTO students {PUT}", (who, text))
                else:
                    db.execute("DELETE FROM students WHERE id = ?", (who,))
        self._written, self.room.unsaved = lesson, {}


def _presses_of_version_1(
    task: str, started: float | None, finished: dict[str, float], revealed: list[str], **_: object
) -> list[Press]:
    """It kept where the class was, and the minute at which it had finished each task."""
    route = [*sorted(finished.keys() - {task}, key=lambda each: (finished[each], each)), task]
    start = started or 0.0
    presses = [Press(0.0, "move", route[0]), *(Press(start, "reveal", each) for each in revealed)]
    presses += [Press(start + 60 * finished[on], "came", to) for on, to in pairwise(route)]
    return presses if started is None else [*presses, Press(start, "clock", "0")]

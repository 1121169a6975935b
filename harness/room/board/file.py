"""The room's one SQLite file: a row of JSON for each student, for the lesson and for the links."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from harness.room.board.state import Lesson, Links, Room, Student

VERSION = 1
APPLICATION_ID = 0x524F4F4D  # "ROOM": how SQLite marks whose file this is.
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE room (part TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE students (id TEXT PRIMARY KEY, json TEXT NOT NULL);
"""
SETTINGS = """
PRAGMA locking_mode = EXCLUSIVE;  -- A second server is kept out, until this one ends or is killed.
PRAGMA secure_delete = ON;  -- The name of a student who leaves is gone from the file,
PRAGMA journal_size_limit = 0;  -- and from SQLite's journal beside it.
BEGIN EXCLUSIVE;
COMMIT;
"""
LINKS, LESSON, STUDENT = TypeAdapter(Links), TypeAdapter(Lesson), TypeAdapter(Student)


class RoomFile:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.unsaved = dict[str, None]()  # the ids of the students who have changed, in order
        self.room = Room()
        parts = dict(db.execute("SELECT part, json FROM room").fetchall())
        if parts:
            self.room = Room(
                LINKS.validate_json(parts["links"]), LESSON.validate_json(parts["lesson"])
            )
        for who, text in db.execute("SELECT id, json FROM students ORDER BY rowid"):
            self.room.students[who] = STUDENT.validate_json(text)

    def save(self) -> None:
        """One transaction. If it fails, the next call tries the same students again."""
        room, put = self.room, "VALUES (?1, ?2) ON CONFLICT DO UPDATE SET json = ?2"
        parts = {"links": LINKS.dump_json(room.links), "lesson": LESSON.dump_json(room.lesson)}
        with self._db as db:
            for part, data in parts.items():
                db.execute(f"INSERT INTO room {put}", (part, data.decode()))
            for who in self.unsaved:
                if student := room.students.get(who):
                    db.execute(
                        f"INSERT INTO students {put}", (who, STUDENT.dump_json(student).decode())
                    )
                else:
                    db.execute("DELETE FROM students WHERE id = ?", (who,))
        self.unsaved.clear()


@contextmanager
def opened(path: Path | None) -> Iterator[RoomFile]:
    """With no path, the room is kept in memory."""
    if path and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)  # It holds the board's link, and a hub has other users.
    other = "Name another with --file."
    try:
        with closing(sqlite3.connect(path or ":memory:", timeout=1)) as db:
            db.executescript(SETTINGS)
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                db.executescript(f"BEGIN; {SCHEMA} COMMIT;")
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise ValueError(f"{path} is not a room's file, so it was left alone. {other}")
            if db.execute("PRAGMA user_version").fetchone()[0] > VERSION:
                raise ValueError(f"A newer half-sentence made {path}. Upgrade. Or: {other}")
            yield RoomFile(db)
    except (sqlite3.DatabaseError, ValidationError) as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
            raise OSError(f"Another room is using {path}. Stop that one. Or: {other}") from None
        why = error if isinstance(error, sqlite3.Error) else "it is damaged"
        raise ValueError(f"Cannot use {path} as a room's file: {why}. {other}") from None

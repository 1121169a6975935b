"""One row for each idempotency key, however many attempts, threads or processes race.

The primary key does the work. If we looked first and then wrote, another writer could come in
between. So `commit` writes first, and looks only if the key was taken.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from harness.verdict import Verdict

VERSION = 1
APPLICATION_ID = 0x48414C46  # "HALF": how SQLite marks whose file this is.
BUSY_SECONDS = 60


class KeyConflict(ValueError):
    """The key is already committed, with a different document."""


class CommitStore:
    """A SQLite file of JSON documents. Each call has its own connection, so share it freely."""

    def __init__(self, path: str | PathLike[str]) -> None:
        if path in ("", ":memory:"):
            raise ValueError("a CommitStore needs a file, since it must outlive a crash")
        self.path = Path(path).resolve()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._connect() as db:
            db.execute("BEGIN IMMEDIATE")
            self._prepare(db)
            db.execute("COMMIT")

    def commit(self, key: str, doc: Any) -> bool:
        """Write `doc` under `key`. True if this call wrote it, False if it was already there.

        Raises KeyConflict if the key holds another document. Key order makes no difference.
        """
        _check_key(key)
        if isinstance(doc, Verdict):  # As a pair, even ("partial", 12) would be valid JSON.
            doc = doc.doc
        text = json.dumps(doc, allow_nan=False)
        with self._connect() as db:
            insert = "INSERT INTO commits VALUES (?, ?) ON CONFLICT (key) DO NOTHING"
            if db.execute(insert, (key, text)).rowcount:
                return True
            (stored,) = db.execute("SELECT doc FROM commits WHERE key = ?", (key,)).fetchone()
        if _canonical(stored) != _canonical(text):
            raise KeyConflict(
                f"{key!r} is already committed with a different document, which was kept. "
                "To redo a unit safely, look first: `if key in store`."
            )
        return False

    def __getitem__(self, key: str) -> Any:
        _check_key(key)
        with self._connect() as db:
            row = db.execute("SELECT doc FROM commits WHERE key = ?", (key,)).fetchone()
        if row is None:
            raise KeyError(key)
        return json.loads(row[0])

    def __contains__(self, key: str) -> bool:
        try:
            self[key]
        except KeyError:
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows())

    def __len__(self) -> int:
        with self._connect() as db:
            return int(db.execute("SELECT count(*) FROM commits").fetchone()[0])

    def rows(self) -> dict[str, Any]:
        """Every key and its document, in the order in which they were committed."""
        with self._connect() as db:
            found = db.execute("SELECT key, doc FROM commits ORDER BY rowid").fetchall()
        return {key: json.loads(text) for key, text in found}

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(
                sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
            ) as db:
                yield db
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot use the commit store {self.path}: {error}.") from error
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{self.path} is not a sound commit store: {error}.") from error

    def _prepare(self, db: sqlite3.Connection) -> None:
        if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            db.execute("CREATE TABLE commits (key TEXT PRIMARY KEY NOT NULL, doc TEXT NOT NULL)")
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {VERSION}")
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise ValueError(f"{self.path} is another program's database. Name a new file.")
        if db.execute("PRAGMA user_version").fetchone()[0] > VERSION:
            raise ValueError(f"{self.path} was written by a newer half-sentence. Upgrade.")


def _check_key(key: str) -> None:
    if not isinstance(key, str):
        raise TypeError(f"an idempotency key is a str, not {type(key).__name__}")
    if not key:
        raise ValueError("an idempotency key cannot be empty")


def _canonical(text: str) -> str:
    # Compare text, not values: in Python, {"paid": True} == {"paid": 1}.
    return json.dumps(json.loads(text), sort_keys=True)

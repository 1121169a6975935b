"""The ticket's database: one table of transfers, in memory."""

import sqlite3
from typing import Any

TRANSFER = '{"to": "alice", "amount": 12500}'


class Transfers:
    """A new, empty SQLite table with a recipient and an amount."""

    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute("CREATE TABLE transfers (recipient, amount, key UNIQUE)")
        self._rivals: list[tuple[dict[str, Any], str]] = []

    def insert(self, doc: dict[str, Any], key: str | None = None) -> None:
        """Write one row, from the document's "to" and "amount".

        If another row has this `key`, it raises sqlite3.IntegrityError.
        """
        while self._rivals:
            self.insert(*self._rivals.pop())
        with self._db:
            row = (doc["to"], doc["amount"], key)
            self._db.execute("INSERT INTO transfers VALUES (?, ?, ?)", row)

    def find(self, key: str) -> dict[str, Any] | None:
        """The transfer that was inserted with this key, if there is one."""
        found = self._db.execute("SELECT recipient, amount FROM transfers WHERE key = ?", (key,))
        return next(({"to": to, "amount": amount} for to, amount in found), None)

    def race(self, doc: dict[str, Any], key: str) -> None:
        """Simulate a second request, which inserts this a moment before your next insert."""
        self._rivals.append((doc, key))

    def rows(self) -> list[tuple[Any, Any]]:
        return self._db.execute("SELECT recipient, amount FROM transfers").fetchall()

    def __del__(self) -> None:
        self._db.close()

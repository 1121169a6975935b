"""The ticket's database: one table of transfers, in memory."""

import sqlite3
from typing import Any

TRANSFER = '{"to": "alice", "amount": 12500}'


class Transfers:
    """A new, empty SQLite table with a recipient and an amount."""

    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute("CREATE TABLE transfers (recipient, amount)")

    def insert(self, doc: dict[str, Any]) -> None:
        """Write one row, from the document's "to" and "amount"."""
        with self._db:
            self._db.execute("INSERT INTO transfers VALUES (?, ?)", (doc["to"], doc["amount"]))

    def rows(self) -> list[tuple[Any, Any]]:
        return self._db.execute("SELECT recipient, amount FROM transfers").fetchall()

    def __del__(self) -> None:
        self._db.close()

"""The transfer that the course saves: its table, a stream that fails, and payloads like it."""

import json
import sqlite3
from random import Random
from typing import Any

from harness.replay import replay

TRANSFER = '{"to": "alice", "amount": 12500}'
# Scene -> how much of the payload arrives, whether Stop is pressed, and the ending.
SCENES = {
    "whole": ("whole", False, "complete"),
    "half, cut": ("half", False, "cut"),
    "whole, cut": ("whole", False, "cut"),
    "no amount": ("no amount", False, "complete"),
    "half, length": ("half", False, "length"),
    "whole, length": ("whole", False, "length"),
    "half, Stop": ("half", True, "cut"),
    "whole, Stop": ("whole", True, "complete"),
    "half, length, Stop": ("half", True, "length"),
    "whole, length, Stop": ("whole", True, "length"),
    "whole, cut, Stop": ("whole", True, "cut"),
}
# For seeded payloads, so that an answer that only repeats the examples fails.
WORDS = ("ada", "Zoë", "north", "山田", "tea", "refund", "o'clock", "a}b", 'say "hi"', "x, y")
KEYS = ("id", "name", "total", "items", "note", "open")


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


class ScriptedStream:
    """Each call feeds a gate one attempt, as the next scene says. Later attempts are "whole"."""

    def __init__(self, *scenes: str, payload: str = TRANSFER) -> None:
        for scene in scenes:
            if scene not in SCENES:
                raise ValueError(f"{scene!r} is not a scene: use one of {list(SCENES)}")
        self._scenes = iter(scenes)
        self._gates: dict[int, Any] = {}
        self._texts = {
            "whole": payload,
            "half": payload[: len(payload) // 2],
            "no amount": json.dumps({"to": json.loads(payload)["to"]}),
        }

    @property
    def attempts(self) -> int:
        return len(self._gates)

    def __call__(self, gate: Any) -> str:
        if id(gate) in self._gates:
            raise RuntimeError("this gate has already served an attempt")
        self._gates[id(gate)] = gate
        amount, stop, ending = SCENES[next(self._scenes, "whole")]
        text = self._texts[amount]
        for piece in replay(text, len(text)):
            gate.feed(piece)
        if stop:
            gate.abort()
        return ending


def document(rng: Random) -> dict[str, Any]:
    values = [rng.randrange(10, 99999), rng.choice(WORDS), [rng.randrange(99), {"n": None}]]
    rng.shuffle(values)
    return dict(zip(rng.sample(KEYS, 3), values, strict=True))


def transfer(rng: Random) -> dict[str, Any]:
    return {"to": rng.choice(WORDS), "amount": rng.randrange(100, 999999)}


def text_of(doc: Any, *, indent: int | None = None) -> str:
    return json.dumps(doc, ensure_ascii=False, indent=indent)

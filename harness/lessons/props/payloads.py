"""Seeded payloads, so that an answer that only repeats the examples fails."""

import json
from random import Random
from typing import Any

WORDS = ("ada", "Zoë", "north", "山田", "tea", "refund", "o'clock", "a}b", 'say "hi"', "x, y")
KEYS = ("id", "name", "total", "items", "note", "open")


def document(rng: Random) -> dict[str, Any]:
    values = [rng.randrange(10, 99999), rng.choice(WORDS), [rng.randrange(99), {"n": None}]]
    rng.shuffle(values)
    return dict(zip(rng.sample(KEYS, 3), values, strict=True))


def transfer(rng: Random) -> dict[str, Any]:
    return {"to": rng.choice(WORDS), "amount": rng.randrange(100, 999999)}


def text_of(doc: Any, *, indent: int | None = None) -> str:
    return json.dumps(doc, ensure_ascii=False, indent=indent)

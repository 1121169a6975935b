"""The question that each notebook asks before its surprise. The wording is in predictions.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase


@dataclass(frozen=True)
class Choice:
    text: str
    right: bool
    why: str  # for a wrong choice, why it is tempting


@dataclass(frozen=True)
class Question:
    text: str
    choices: tuple[Choice, ...]

    @property
    def letters(self) -> tuple[str, ...]:
        return tuple(ascii_uppercase[: len(self.choices)])


_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
QUESTIONS = {
    name: Question(
        entry["text"],
        tuple(Choice(c["text"], c.get("right", False), c["why"]) for c in entry["choices"]),
    )
    for name, entry in _TABLE.items()
}

"""The question that each notebook asks before its surprise. The wording is in predictions.toml."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

from harness.notebook.ipynb import loose_digest

PREDICTS = re.compile(r"""predict\(["'](\w+)""")  # A cell's call, and the question's name.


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


def choice_id(question: Question, chosen: int) -> str:
    """Made from the words, so that a choice is never applied to a question that has changed."""
    return loose_digest(f"{question.text} {question.choices[chosen].text}")


def choice_record(question: Question, chosen: int) -> dict[str, object]:
    """Saved in the notebook under CHOICE_MIME."""
    return {"version": 1, "choice": choice_id(question, chosen)}


_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
QUESTIONS = {
    name: Question(
        entry["text"],
        tuple(Choice(c["text"], c.get("right", False), c["why"]) for c in entry["choices"]),
    )
    for name, entry in _TABLE.items()
}

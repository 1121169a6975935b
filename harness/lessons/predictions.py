"""The question that each notebook asks before its surprise, and the choice that the student made.

The wording is in predictions.toml.
"""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

from harness.lessons.progress import Entry, WorkingCopy, is_grading, saved_records, working_folder
from harness.notebook.ipynb import CHOICE_MIME, loose_digest
from harness.notebook.outline import GRADED, NOTEBOOKS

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


def earlier_choice(name: str) -> int | None:
    """The index of the choice that the student made for a prediction, if they have made one."""
    if is_grading():
        return None
    question, (copy, stamp) = QUESTIONS[name], _asking(name)
    saved, entry = copy.saved(), copy.journal().get(f"predict {name}")
    made = [str(record.get("choice")) for record in saved_records(saved.cells, CHOICE_MIME)]
    # Running a cell clears its output, so the file may lack a choice that was made in it. But a
    # file that Jupyter has never saved is a fresh copy.
    if entry and (entry.stamp == stamp or "language_info" in saved.metadata):
        made.insert(0, entry.result)
    ids = {choice_id(question, index): index for index in range(len(question.choices))}
    chosen = next((ids[choice] for choice in made if choice in ids), None)
    if chosen is not None and entry is None:  # The notebook came from another machine.
        keep_choice(name, chosen)
    return chosen


def keep_choice(name: str, chosen: int) -> None:
    if not is_grading():
        copy, stamp = _asking(name)
        copy.note(f"predict {name}", Entry(choice_id(QUESTIONS[name], chosen), stamp))


def _asking(name: str) -> tuple[WorkingCopy, str]:
    """The notebook whose file asks this prediction, and its stamp."""
    folder = working_folder()
    for copy in (WorkingCopy(notebook, folder) for notebook in NOTEBOOKS):
        if name in PREDICTS.findall("\n".join(copy.saved().code.values())):
            return copy, copy.stamp()
    # With no stamp, the choice is kept only while this kernel runs.
    return WorkingCopy(GRADED[0], folder), ""

"""Each task's named mistakes and hints, from tasks/*.toml, and the help for a failed check."""

import tomllib
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import NamedTuple

from harness.notebook.answers import new_lines, solution_source, worked_cell
from harness.notebook.outline import TASKS, Task


@dataclass(frozen=True)
class Misconception:
    name: str
    says: str  # what the failed check tells the student
    hint: str  # what to do about it
    reteach: str  # what the class report tells the instructor
    asks: str = ""  # a question that leads towards the hint, and comes before it
    example: str = ""  # an answer that makes this mistake, for the tests to try

    @property
    def problem(self) -> str:
        return f"{self.name}. {self.says}"


FOLDER = Path(__file__).with_name("tasks")
FEWEST_TO_SHUFFLE = 4  # lines of an answer
HINTS: dict[str, list[str]] = {}
# Codes are "<task>.<name>". Those that fit every task are "any.<name>".
MISCONCEPTIONS: dict[str, Misconception] = {}
UNREADABLE: dict[Path, str] = {}  # What is wrong with a file. The other tasks still work.


def _read(path: Path) -> None:
    table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    for name, entry in table.items():
        if isinstance(entry, dict):
            MISCONCEPTIONS[f"{path.stem}.{name}"] = Misconception(**entry)
    if "hints" in table:
        HINTS[path.stem] = table["hints"]


_read(FOLDER / "any.toml")
for _path in (FOLDER / f"{task}.toml" for task in sorted(TASKS)):
    try:
        _read(_path)
    except (OSError, ValueError, TypeError) as error:
        UNREADABLE[_path] = f"{_path.name} cannot be read: {error}"
        HINTS[_path.stem] = [f"There are no hints, because {UNREADABLE[_path]}."]


def hints(task: str, misconception: str | None) -> list[str]:
    """Three steps. Those about the failure just seen take the place of the first ones."""
    mistake = MISCONCEPTIONS.get(misconception or "")
    own = [each for each in (mistake.asks, mistake.hint) if each] if mistake else []
    return own + HINTS[task][len(own) :]


class HelpStep(NamedTuple):
    title: str
    words: tuple[str, ...] = ()  # paragraphs
    code: str = ""


def help_steps(task: Task, misconception: str | None) -> list[HelpStep]:
    """Each step gives away more than the one before it."""
    first, *rest = hints(task.id, misconception)
    steps = [HelpStep("A question" if "?" in first else "A hint", (first,))]
    lines = [line.strip() for line in new_lines(worked_cell(task)) if line.strip()]
    if len(lines) >= FEWEST_TO_SHUFFLE:
        words = "Our answer adds these lines. Put them in order, and indent them."
        steps.append(HelpStep("The lines, shuffled", (words,), "\n".join(_shuffled(lines))))
    return [
        *steps,
        HelpStep("What to do", tuple(rest)),
        HelpStep("The answer", (), solution_source(task)),
    ]


def _shuffled(lines: list[str]) -> list[str]:
    """The same each time, and keeping as few neighbours together as it can."""
    orders = (Random(seed).sample(lines, len(lines)) for seed in range(20))
    return min(orders, key=lambda order: len({*pairwise(order)} & {*pairwise(lines)}))

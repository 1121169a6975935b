"""The help for a failed check. Each step gives away more than the one before it."""

from itertools import pairwise
from random import Random
from typing import NamedTuple

from harness.lessons.misconceptions import hints
from harness.notebook.answers import new_lines, solution_source, worked_cell
from harness.notebook.outline import Task

FEWEST_TO_SHUFFLE = 4


class Step(NamedTuple):
    title: str
    words: tuple[str, ...] = ()  # paragraphs
    code: str = ""


def help_steps(task: Task, misconception: str | None) -> list[Step]:
    first, *rest = hints(task.id, misconception)
    steps = [Step("A question" if "?" in first else "A hint", (first,))]
    lines = [line.strip() for line in new_lines(worked_cell(task)) if line.strip()]
    if len(lines) >= FEWEST_TO_SHUFFLE:
        words = "Our answer adds these lines. Put them in order, and indent them."
        steps.append(Step("The lines, shuffled", (words,), "\n".join(_shuffled(lines))))
    return [*steps, Step("What to do", tuple(rest)), Step("The answer", (), solution_source(task))]


def _shuffled(lines: list[str]) -> list[str]:
    """The same each time, and keeping as few neighbours together as it can."""
    orders = (Random(seed).sample(lines, len(lines)) for seed in range(20))
    return min(orders, key=lambda order: len({*pairwise(order)} & {*pairwise(lines)}))

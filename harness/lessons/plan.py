"""The order in which a class is taught, the run sheet's times, and what to drop when it is late."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.lessons.predictions import PREDICTS
from harness.notebook.outline import CHECKED_TASK, EXTRAS, GRADED, NOTEBOOKS, RELEASED, read_ours


class Slot(NamedTuple):
    """In minutes from the start of the class."""

    start: int
    end: int


class Drop(NamedTuple):
    task: str  # It is too late once the room has finished this task.
    advice: str
    saves: int  # minutes


def _predictions() -> Iterator[tuple[str, str]]:
    for notebook in NOTEBOOKS:
        above = ""
        for cell, source in read_ours(notebook, "notebooks").code.items():
            above += source
            if cell in CHECKED_TASK:
                yield from ((CHECKED_TASK[cell], name) for name in PREDICTS.findall(above))
                above = ""


# Each task with its notebook: the graded ones, the rest of the half day, and the extra tasks.
STEPS = {task.id: each for each in GRADED + EXTRAS for task in each.tasks}
STEPS |= {task.id: each for each in GRADED for task in each.deeper}
ORDER = list(STEPS)
ASKS = dict(_predictions())  # For a task: the prediction that is made on the way to its check.
SLOTS = {task: Slot(*times) for task, times in RELEASED["slots"].items()}
WHEN_LATE = tuple(Drop(*drop) for drop in RELEASED["when_late"])

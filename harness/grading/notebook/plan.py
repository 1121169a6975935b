"""Which cells of a rebuilt notebook to run, in which order, and where each task is checked."""

import re
from collections import defaultdict
from dataclasses import dataclass

from harness.grading.notebook.names import names
from harness.grading.notebook.rebuild import Rebuilt
from harness.grading.notebook.reference import SETUP_CELL, Reference
from harness.lessons.outline import Task

# The student may have given the name `check` to something else, so we import it again.
CHECK = '__import__("harness.classroom").classroom.check('


@dataclass(frozen=True)
class Step:
    source: str
    cell: int  # In the rebuilt notebook. For a check, the cell whose definition it tries.
    checks: str = ""  # The task's id, if this is a check.
    unless_passed: str = ""  # The task's id, if this is part of a second try.
    own: bool = False


def plan(rebuilt: Rebuilt, kit: Reference) -> list[Step]:
    """The setup first, then top to bottom. A task that fails is tried on its other definitions."""
    skipped = _unneeded_demos(rebuilt)
    after: dict[int, list[Step]] = defaultdict(list)
    for task in kit.notebook.tasks:
        answer = rebuilt.index(task.id)
        if rebuilt.definitions(task) and not rebuilt.cells[answer].theirs:
            skipped.add(answer)  # The stub would undo an answer written above it.
        for at, steps in _tries(task, rebuilt, kit):
            after[at] += steps
    setup = rebuilt.index(SETUP_CELL)
    steps = [Step(rebuilt.cells[setup].source, setup)]
    for at, cell in enumerate(rebuilt.cells):
        if cell.role not in ("text", "check") and at not in (setup, *skipped):
            steps.append(Step(cell.source, at, own=cell.role == "own"))
        steps += after[at]
    return steps


def _tries(task: Task, rebuilt: Rebuilt, kit: Reference) -> list[tuple[int, list[Step]]]:
    """The steps that check one task. Each group comes with the index of the cell that it follows.

    Students run cells in any order, so an answer that passed for them can fail when the notebook
    runs from top to bottom. The first try is the check in its usual place, on the last definition
    above it. Each further try runs only if the task has not yet passed:

    - for each earlier definition, run that cell again, and then the check;
    - for each definition below the check, check just after it;
    - if the answer uses a helper that is defined further down, then after the last such helper,
      run the answer again, and then the check.
    """
    check = re.sub(r"^check\(", CHECK, kit.solved[task.check_id].source, flags=re.MULTILINE)
    check_at, cells = rebuilt.index(task.check_id), rebuilt.cells
    above = [at for at in rebuilt.definitions(task) if at < check_at]
    below = [at for at in rebuilt.definitions(task) if at > check_at]
    answer = above[-1] if above else rebuilt.index(task.id)

    def again(at: int) -> list[Step]:
        return [
            Step(cells[at].source, at, unless_passed=task.id),
            Step(check, at, task.id, task.id),
        ]

    tries = [(check_at, [Step(check, answer, task.id)])]
    tries += [(check_at, again(at)) for at in above[:-1]]
    tries += [(at, again(at)[1:]) for at in below]
    needs = names(cells[answer].source).uses if above else frozenset()
    helpers = [
        at
        for at, cell in enumerate(cells)
        if at > answer and cell.role == "own" and needs & names(cell.source).binds
    ]
    return tries + [(max(at, check_at), again(answer)) for at in helpers[-1:]]


def _unneeded_demos(rebuilt: Rebuilt) -> set[int]:
    """The demonstrations to skip: those that define no name that the student's code needs."""
    given = (cell for cell in rebuilt.cells if cell.role in ("given", "answer"))
    supplied = {name for cell in given for name in names(cell.source).binds}
    unneeded, wanted = set(), set[str]()
    for at, cell in reversed(list(enumerate(rebuilt.cells))):
        if cell.role == "demo" and not wanted & names(cell.source).binds:
            unneeded.add(at)
        elif cell.role == "demo" or (cell.theirs and cell.role != "text"):
            wanted |= names(cell.source).uses - supplied
    return unneeded

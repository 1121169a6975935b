"""What to run of a rebuilt notebook, and running it so that one cell's fate is no other's."""

import re
import time
from collections import defaultdict
from dataclasses import dataclass

from harness.grading import limits
from harness.grading.kernels.execute import Ran, fresh_kernel
from harness.grading.kernels.launch import Launcher
from harness.grading.notebook.names import names
from harness.grading.notebook.rebuild import Rebuilt
from harness.grading.notebook.reference import SETUP_CELL, Official
from harness.lessons.outline import Task

# Not by its name, which the student may have given to something else.
CHECK = '__import__("harness.classroom").classroom.check('
SETUP_SECONDS = 120.0


@dataclass(frozen=True)
class Step:
    source: str
    cell: int  # In the rebuilt notebook. For a check, the cell whose definition it tries.
    checks: str = ""  # The task's id, if this is a check.
    unless_passed: str = ""  # The task's id, if this is part of a second try.
    own: bool = False


def plan(rebuilt: Rebuilt, kit: Official) -> list[Step]:
    """The setup first, then top to bottom. A task that fails is tried on its other definitions."""
    skipped = _idle_demos(rebuilt)
    after: dict[int, list[Step]] = defaultdict(list)
    for task in kit.notebook.tasks:
        answer = rebuilt.index(task.id)
        if rebuilt.definitions(task) and not rebuilt.cells[answer].theirs:
            skipped.add(answer)  # The stub would undo an answer written above it.
        for at, steps in _tries(task, rebuilt, kit):
            after[at] += steps
    setup = rebuilt.index(SETUP_CELL)
    imports = "".join(f"__import__({module!r})\n" for module in kit.modules)
    steps = [Step(f"{imports}{rebuilt.cells[setup].source}", setup)]
    for at, cell in enumerate(rebuilt.cells):
        if cell.role not in ("text", "check") and at not in (setup, *skipped):
            steps.append(Step(cell.source, at, own=cell.role == "own"))
        steps += after[at]
    return steps


def _tries(task: Task, rebuilt: Rebuilt, kit: Official) -> list[tuple[int, list[Step]]]:
    """Each check of this task, and the cell that it follows."""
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


def _idle_demos(rebuilt: Rebuilt) -> set[int]:
    """Demonstrations that bind no name that the student's later code is short of."""
    given = (cell for cell in rebuilt.cells if cell.role in ("given", "answer"))
    supplied = {name for cell in given for name in names(cell.source).binds}
    idle, wanted = set(), set[str]()
    for at, cell in reversed(list(enumerate(rebuilt.cells))):
        if cell.role == "demo" and not wanted & names(cell.source).binds:
            idle.add(at)
        elif cell.role == "demo" or (cell.theirs and cell.role != "text"):
            wanted |= names(cell.source).uses - supplied
    return idle


def passed(task: str, step: Step, ran: Ran) -> bool:
    """Whether every call of `check` in the official cell left its record, and each one passed."""
    if step.checks != task:
        return False
    seeds = {int(seed) for seed in re.findall(r"seed=(\d+)", step.source)}
    records = [record for record in ran.records if record.get("task") == task]
    good = [record.get("seed") for record in records if record.get("passed") is True]
    return not ran.stopped and len(good) == len(records) > 0 and all(s in good for s in seeds)


def run(steps: list[Step], kernels: Launcher, seconds: float) -> dict[int, Ran]:
    """What each step did. When one stops the kernel, a new kernel carries on without it."""
    done: dict[int, Ran] = {}
    while not _one_kernel(steps, done, kernels, seconds):
        pass
    return done


def _one_kernel(steps: list[Step], done: dict[int, Ran], kernels: Launcher, seconds: float) -> bool:
    allowed = seconds * limits.NOTEBOOK_CLOCK_FACTOR
    lost = {steps[n].cell for n, ran in done.items() if ran.stopped and not steps[n].checks}
    with fresh_kernel(kernels) as kernel:
        done[0] = setup = kernel.run(steps[0].source, SETUP_SECONDS)
        if setup.error or setup.stopped:
            raise OSError(f"the workshop's own setup cell failed: {setup.error or setup.stopped}")
        for number, step in enumerate(steps[1:], 1):
            spent = sum(ran.seconds for ran in done.values())
            if spent > allowed:
                break
            if step.cell in lost or (step.checks and number in done):
                continue
            if step.unless_passed and any(
                passed(step.unless_passed, steps[n], ran) for n, ran in done.items()
            ):
                continue
            if step.own and spent > allowed / 2:
                continue  # The rest of the time is kept for the tasks.
            began = time.monotonic()
            ran = kernel.run(step.source, seconds)
            ran.seconds = time.monotonic() - began + done.get(number, Ran()).seconds
            done[number] = ran
            if ran.stopped:
                return False
    return True

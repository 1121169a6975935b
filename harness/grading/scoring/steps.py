"""The steps that check a rebuilt notebook: `plan` chooses them, and `run` runs them.

A cell that crashes or hangs does not affect the cells after it.
"""

import math
import re
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from harness.grading import limits
from harness.grading.scoring.kernels.execute import Connection, Ran, fresh_kernel
from harness.grading.scoring.kernels.launch import Launcher
from harness.grading.scoring.rebuild import CHECK_IMPORT, RebuiltNotebook
from harness.notebook.names import names
from harness.notebook.outline import Task
from harness.notebook.recognise import SETUP_CELL

# The student may have given the name `check` to something else, so we import it again.
CHECK = '__import__("harness.classroom").classroom.check('
SETUP_SECONDS = 120.0
TRIES = 3  # To start a kernel.


@dataclass(frozen=True)
class RunStep:
    source: str
    cell: int  # In the rebuilt notebook. For a check, the cell whose definition it tries.
    checks: str = ""  # The task's id, if this is a check.
    unless_passed: str = ""  # The task's id, if this is part of a second try.
    own: bool = False  # An extra cell of the student's.
    is_needed: bool = True  # False, if no answer seems to use it.


def plan(rebuilt: RebuiltNotebook) -> list[RunStep]:
    """The setup first, then top to bottom. A task that fails is tried on its other definitions."""
    skipped = _unneeded(rebuilt)
    after: dict[int, list[RunStep]] = defaultdict(list)
    for task in rebuilt.notebook.tasks:
        answer = rebuilt.index(task.id)
        if rebuilt.definitions(task) and not rebuilt.cells[answer].by_student:
            skipped.add(answer)  # The stub would undo an answer written above it.
        for at, steps in _tries(task, rebuilt, skipped):
            after[at] += steps
    setup = rebuilt.index(SETUP_CELL)
    steps = [RunStep(rebuilt.cells[setup].source, setup)]
    needs = cache(lambda: set[str]().union(*map(rebuilt.needs, rebuilt.notebook.tasks)))
    for at, cell in enumerate(rebuilt.cells):
        if cell.role not in ("text", "check") and at not in (setup, *skipped):
            own = cell.role in ("own", "optional")
            is_needed = not own or names(cell.source).may_bind(needs())
            steps.append(RunStep(cell.source, at, own=own, is_needed=is_needed))
        steps += after[at]
    return steps


def _tries(
    task: Task, rebuilt: RebuiltNotebook, skipped: set[int]
) -> list[tuple[int, list[RunStep]]]:
    """The steps that check one task. Each group comes with the index of the cell that it follows.

    Students run cells in any order, so an answer that passed for them can fail when the notebook
    runs from top to bottom. The first try is the check in its usual place, on the last definition
    above it. Each further try runs only if the task has not yet passed:

    - for each earlier definition, run that cell again, and then the check;
    - for each definition below the check, check just after it;
    - if the answer uses a helper that is defined further down, then after the last such helper,
      run the answer again, and then the check.
    """
    calls = rebuilt.reference.solved[task.check_id].source.replace(CHECK_IMPORT, "")
    check = re.sub(r"^check\(", CHECK, calls, flags=re.MULTILINE)
    check_at, cells = rebuilt.index(task.check_id), rebuilt.cells
    above = [at for at in rebuilt.definitions(task) if at < check_at]
    below = [at for at in rebuilt.definitions(task) if at > check_at]
    answer = above[-1] if above else rebuilt.index(task.id)

    def again(at: int) -> list[RunStep]:
        return [
            RunStep(cells[at].source, at, unless_passed=task.id),
            RunStep(check, at, task.id, task.id),
        ]

    tries = [(check_at, [RunStep(check, answer, task.id)])]
    tries += [(check_at, again(at)) for at in above[:-1]]
    tries += [(at, again(at)[1:]) for at in below]
    needs = names(cells[answer].source).uses if above else frozenset()
    helpers = [
        at
        for at, cell in enumerate(cells)
        if at > answer and at not in skipped and cell.role in ("own", "optional")
        if needs & names(cell.source).binds
    ]
    return tries + [(max(at, check_at), again(answer)) for at in helpers[-1:]]


def _unneeded(rebuilt: RebuiltNotebook) -> set[int]:
    """The demonstrations and optional cells to skip: those that define no name that is needed.

    A cell needs names from the cells above it. An answer can also need one from an optional cell
    below it, if the student put a helper there.
    """

    def bound(*roles: str) -> set[str]:
        return {name for c in rebuilt.cells if c.role in roles for name in names(c.source).binds}

    supplied = bound("given", "answer")
    answers = (
        rebuilt.cells[at] for task in rebuilt.notebook.tasks for at in rebuilt.definitions(task)
    )
    from_below = {name for cell in answers for name in names(cell.source).uses}
    from_below -= supplied | bound("own", "demo")
    unneeded, wanted = set(), set[str]()
    for at, cell in reversed(list(enumerate(rebuilt.cells))):
        on_demand = cell.role in ("demo", "optional")
        if on_demand and not (wanted | from_below) & names(cell.source).binds:
            unneeded.add(at)
        elif on_demand or (cell.by_student and cell.role != "text"):
            wanted |= names(cell.source).uses - supplied
    return unneeded


def passed(task: str, step: RunStep, ran: Ran) -> bool:
    """Whether every call of `check` in the check cell left its record, and each one passed."""
    if step.checks != task:
        return False
    seeds = {int(seed) for seed in re.findall(r"seed=(\d+)", step.source)}
    records = [record for record in ran.records if record.get("task") == task]
    good = [record.get("seed") for record in records if record.get("passed") is True]
    return not ran.stopped and len(good) == len(records) > 0 and all(s in good for s in seeds)


def run(
    steps: list[RunStep],
    files: Mapping[str, bytes],
    kernels: Launcher,
    seconds: float,
    deadline: float = math.inf,
) -> dict[int, Ran]:
    """What each step did. When one stops the kernel, a new kernel carries on without it.

    No step starts after `deadline`, a time on the monotonic clock.
    Raises an OSError if kernels will not start.
    """
    done: dict[int, Ran] = {}
    task_ids = {step.checks for step in steps if step.checks}
    failures = 0
    halfway = (time.monotonic() + deadline) / 2
    while time.monotonic() < deadline:
        try:
            with fresh_kernel(kernels, task_ids) as kernel:
                done[0] = setup = kernel.run(steps[0].source, SETUP_SECONDS)
                if fault := setup.error or setup.stopped:
                    raise OSError(f"the workshop's own setup cell failed: {fault}")
                kernel.give(files)
                if _after_the_setup(steps, done, kernel, seconds, halfway, deadline):
                    break
        except OSError:
            if (failures := failures + 1) == TRIES:
                raise
    return done


def _after_the_setup(
    steps: list[RunStep],
    done: dict[int, Ran],
    kernel: Connection,
    seconds: float,
    halfway: float,
    deadline: float,
) -> bool:
    """Run from the top, adding to `done`. False if a step stopped the kernel."""
    allowed = seconds * limits.NOTEBOOK_CLOCK_FACTOR
    lost = {steps[n].cell for n, ran in done.items() if ran.stopped and not steps[n].checks}
    for number, step in enumerate(steps[1:], 1):
        spent = sum(ran.seconds for ran in done.values())
        if spent > allowed or time.monotonic() > deadline:
            break
        if step.cell in lost or (step.checks and number in done):
            continue
        if step.unless_passed and any(
            passed(step.unless_passed, steps[n], ran) for n, ran in done.items()
        ):
            continue
        is_early = spent < allowed / 2 and time.monotonic() < halfway
        has_time = step.is_needed or is_early  # The second half is kept for the tasks.
        ran = kernel.run(step.source, seconds) if has_time else Ran(skipped=True)
        ran.seconds += done.get(number, Ran()).seconds
        done[number] = ran
        if ran.stopped:
            return False
    return True

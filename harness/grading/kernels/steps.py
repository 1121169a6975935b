"""Run a notebook's plan. A cell that crashes or hangs does not affect the cells after it."""

import math
import re
import time
from collections.abc import Mapping

from harness.grading import limits
from harness.grading.kernels.execute import Connection, Ran, fresh_kernel
from harness.grading.kernels.launch import Launcher
from harness.grading.notebook.plan import Step

SETUP_SECONDS = 120.0
TRIES = 3  # To start a kernel.
PRELOAD = "from harness.grading.kernels.preload import preload; preload({}); del preload\n"


def passed(task: str, step: Step, ran: Ran) -> bool:
    """Whether every call of `check` in the check cell left its record, and each one passed."""
    if step.checks != task:
        return False
    seeds = {int(seed) for seed in re.findall(r"seed=(\d+)", step.source)}
    records = [record for record in ran.records if record.get("task") == task]
    good = [record.get("seed") for record in records if record.get("passed") is True]
    return not ran.stopped and len(good) == len(records) > 0 and all(s in good for s in seeds)


def run(
    steps: list[Step],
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
    preload = PRELOAD.format(sorted({step.checks for step in steps if step.checks}))
    failures = 0
    halfway = (time.monotonic() + deadline) / 2
    while time.monotonic() < deadline:
        try:
            with fresh_kernel(kernels) as kernel:
                done[0] = setup = kernel.run(preload + steps[0].source, SETUP_SECONDS)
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
    steps: list[Step],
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

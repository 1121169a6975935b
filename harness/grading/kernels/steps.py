"""Run a notebook's plan. A cell that crashes or hangs does not affect the cells after it."""

import re
import time

from harness.grading import limits
from harness.grading.kernels.execute import Ran, fresh_kernel
from harness.grading.kernels.launch import Launcher
from harness.grading.notebook.plan import Step

SETUP_SECONDS = 120.0
PRELOAD = "from harness.grading.kernels.preload import preload; preload({}); del preload\n"


def passed(task: str, step: Step, ran: Ran) -> bool:
    """Whether every call of `check` in the check cell left its record, and each one passed."""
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
    """Run from the top in a new kernel, adding to `done`. False if a step stopped the kernel."""
    allowed = seconds * limits.NOTEBOOK_CLOCK_FACTOR
    lost = {steps[n].cell for n, ran in done.items() if ran.stopped and not steps[n].checks}
    preload = PRELOAD.format(sorted({step.checks for step in steps if step.checks}))
    with fresh_kernel(kernels) as kernel:
        done[0] = setup = kernel.run(preload + steps[0].source, SETUP_SECONDS)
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

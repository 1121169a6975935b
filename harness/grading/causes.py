"""Why an answer that was right in the student's kernel may have failed in ours."""

import re
from collections.abc import Iterator

from harness.grading.kernels.execute import Ran
from harness.grading.notebook.plan import Step
from harness.grading.notebook.rebuild import Rebuilt
from harness.grading.notes import Note, flag
from harness.grading.results import TaskResult
from harness.lessons.names import names
from harness.lessons.outline import TASKS

Done = list[tuple[Step, Ran]]

LACKING = re.compile(r"\b(FileNotFoundError|ImportError)\b.{0,200}")
BY_HAND = "Read the answer on the student's page. If it is right, mark it in formgrader."
MORE_TIME = f"{BY_HAND} For a slow answer or a slow machine, grade again with `--cell-seconds 20`."
HAND_IN = "Restart the kernel, run the notebook from the top, save it, and hand in again."


def stopped(task: str, why: str) -> Note:
    return flag(
        f"the code for {task} {why}",
        student=f"Find the line that does this, and mend it. {HAND_IN}",
        instructor=MORE_TIME,
    )


def left_out(rebuilt: Rebuilt, done: Done) -> Iterator[Note]:
    """What of the student's was not run, whether or not it cost a mark."""
    for step, ran in done:
        if step.own and ran.stopped:
            yield Note(f"an extra cell {ran.stopped}, and was left out")
        if ran.skipped:
            yield Note("its extra cells took too long, so those that no answer uses were left out")
        for each in ran.obstacles if rebuilt.cells[step.cell].theirs else ():
            if each.passed_over and not step.checks:
                yield Note(f"a line cannot run here, and was passed over: {each.described}")


def doubt(result: TaskResult, rebuilt: Rebuilt, done: Done) -> Note | None:
    """The flag for a task that has failed, if the fault may not be in the answer."""
    task = result.task
    needs = rebuilt.needs(TASKS[task])
    theirs = [(s, ran) for s, ran in done if rebuilt.cells[s.cell].theirs and not s.checks]
    checks = [ran for step, ran in done if step.checks == task]
    met = (each for _, ran in theirs for each in ran.obstacles)
    lacks = [each.described for each in met if names(each.code).may_bind(needs)]
    lacks += [each.error for ran in checks for each in ran.obstacles]
    lacks += [found[0] for found in LACKING.finditer(result.text)]
    if lacks:
        return flag(
            f"the answer to {task} needs something that is not here: {lacks[0]}",
            student="Grading has the kit's libraries, and the `.py` files that you hand in. It has"
            " no other files, no keys and no network. Do without the rest, and hand in again.",
            instructor="For a library, install it in the kit's environment. For a `.py` file, ask"
            f" the student for it. Then grade again. Or: {BY_HAND}",
        )
    for step, ran in theirs:
        if ran.stopped and names(step.source).may_bind(needs):
            return flag(
                f"the answer to {task} needs a cell that {ran.stopped}",
                student=f"Move what the answer needs into a cell of its own. {HAND_IN}",
                instructor=MORE_TIME,
            )
    if result.state == "not_attempted":
        return None
    if any(ran.skipped for _, ran in theirs):
        return flag(
            f"the answer to {task} may need an extra cell that there was no time to run",
            student=f"Delete the slow cells that you added. {HAND_IN}",
            instructor=MORE_TIME,
        )
    # The student saw only the check that has no seed, so a hidden case may fairly fail.
    fails_visibly = not any(each.get("passed") for ran in checks for each in ran.records)
    if task in rebuilt.saved_passes and result.answer and fails_visibly:
        return flag(
            f"{task} passed when the notebook was saved, but fails when it is run from the top",
            student=f"The answer has changed since, or it needs a cell that has gone. {HAND_IN}",
            instructor=BY_HAND,
        )
    return None

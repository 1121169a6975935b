"""Why a task failed, if a cell stopped early or our kernel lacks something.

A check sees only what is defined. It takes a name that is missing for a spelling mistake, and an
answer whose cell failed for one that was never written.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from harness.grading import limits
from harness.grading.notes import Note, flag
from harness.grading.scoring.kernels.execute import (
    LONGEST,
    NO_PERSON,
    NO_ROOM,
    CellFault,
    Obstacle,
    Ran,
)
from harness.grading.scoring.rebuild import RebuiltNotebook
from harness.grading.scoring.results import NOT_CHECKED, TaskResult
from harness.grading.scoring.steps import RunStep
from harness.lessons.loading import BrokenTask, lesson_for
from harness.notebook.names import Names, names
from harness.notebook.outline import TASKS

Done = list[tuple[RunStep, Ran]]

UNKNOWN_NAME = re.compile(r"NameError: name '(\w+)'")
# In a check's report: the call and its values, the error that it raised, and the line that did.
EVIDENCE, RAISED, PLACE = (re.compile(f"(?m)^    {row}.*") for row in ("", "got +raises ", "at  "))
LEFT_OUT = "was left out:"
BY_HAND = "Read the answer on the student's page. If it is right, mark it in formgrader."
MORE_TIME = f"{BY_HAND} For a slow answer or a slow machine, grade again with `--cell-seconds 20`."
HAND_IN = "Restart the kernel, run the notebook from the top, save it, and hand in again."
MEND = f"Mend that line, or delete it if your answer does not need it. {HAND_IN}"
FEWER_FILES = (
    f"A notebook may use {limits.OWN_FILES} files of yours, of"
    f" {limits.OWN_FILE_BYTES // limits.MEGABYTE} MB each. Move the code that your answers need"
    " into a small file, or into the notebook, and hand in again."
)
# The student's next step and the instructor's, by the first of these words that a lack has.
ADVICE = {
    NO_PERSON: (f"Take out that call, and use the arguments of your function. {HAND_IN}", BY_HAND),
    NO_ROOM: (f"Write smaller files, or none. {HAND_IN}", BY_HAND),
    LEFT_OUT: (FEWER_FILES, f"Ask the student to hand in again within the limit. Or: {BY_HAND}"),
    "": (
        "Grading has the kit's libraries, and the `.py` files that you hand in. It has no other"
        " files, no keys and no network. If a `.py` file of yours is missing, put it beside the"
        " notebook. Do without the rest, and hand in again.",
        "For a library, install it in the kit's environment. For a `.py` file, ask the student"
        f" for it. Then grade again. Or: {BY_HAND}",
    ),
}


def stopped(task: str, why: str) -> Note:
    return flag(
        f"the code for {task} {why}",
        student=f"Find the line that does this, and mend it. {HAND_IN}",
        instructor=MORE_TIME,
    )


def not_checked(task: str, error: str, answer: str, notes: list[Note]) -> TaskResult | None:
    """The result, and a flag in `notes`, if this error says that the task itself is broken."""
    kind, _, cause = error.partition(": ")
    if kind != BrokenTask.__name__:
        return None
    step = "Your answer is not the cause. Tell your instructor, who can mend the check."
    mend = "Run `release`, which says how to mend the task. Then grade again."
    notes.append(flag(cause[:1].lower() + cause[1:], student=step, instructor=mend))
    return TaskResult(task, NOT_CHECKED, f"✗ {task}: not checked\n  {cause}.", answer, step=step)


def time_limits(seconds: float) -> str:
    return (
        f"A cell may take {seconds:g} s of processor time, or"
        f" {seconds * limits.CELL_CLOCK_FACTOR:g} s on the clock. A notebook may take"
        f" {seconds * limits.NOTEBOOK_CLOCK_FACTOR:g} s."
    )


def with_reasons(ran: Ran, files: Mapping[str, str]) -> Ran:
    """Where Python could not find one of these files, say why it was left out."""

    def reworded(met: Obstacle) -> Obstacle:
        for path, why in files.items():
            parts = "|".join(map(re.escape, PurePosixPath(path).with_suffix("").parts))
            if re.search(rf"['./]({parts})['.]", met.error):
                return replace(met, error=f"{path} {LEFT_OUT} {why}")
        return met

    return replace(ran, obstacles=list(map(reworded, ran.obstacles)))


def left_out(rebuilt: RebuiltNotebook, done: Done, files: Mapping[str, str]) -> Iterator[Note]:
    """What of the student's was not run, whether or not it cost a mark."""
    for why in sorted(set(files.values())):
        paths = ", ".join(path for path in files if files[path] == why)
        yield Note(f"grading leaves out {paths}: {why}")
    for step, ran in done:
        if step.own and ran.stopped:
            yield Note(f"an extra cell {ran.stopped}, and was left out")
        if ran.skipped:
            yield Note("its extra cells took too long, so those that no answer uses were left out")
        for each in ran.obstacles if rebuilt.cells[step.cell].by_student else ():
            if each.passed_over and not step.checks:
                yield Note(f"a line cannot run here, and was passed over: {each.described}")


def explained(
    result: TaskResult, at: int, rebuilt: RebuiltNotebook, done: Done, notes: list[Note]
) -> TaskResult:
    """A failed task's result, led by its real cause. A flag, if one is due, is added to `notes`.

    `at` is the cell with the answer. Of these causes, the first that fits is given:

    1. A fault stopped a cell before it had defined the answer, or a name that the check missed.
       The check then saw nothing, or an earlier definition, so its words are dropped.
    2. The answer needs something that is not here. That is no misconception. But if the check
       missed a name that none of the student's cells could have defined, that is a typo.
    3. What the check said.
    """
    task = TASKS[result.task]
    theirs = [(s, ran) for s, ran in done if rebuilt.cells[s.cell].by_student and not s.checks]
    checks = [ran for step, ran in done if step.checks == task.id]
    unknown = set(UNKNOWN_NAME.findall(result.text))
    is_typo = unknown and not any(names(step.source).may_bind(unknown) for step, _ in theirs)
    missed = {task.defines} if result.state == "not_defined" else unknown
    supplied = lesson_for(task.id).supplies if result.state == "failed" else ()
    needs = {task.defines} if result.state == "not_attempted" else rebuilt.needs(task, supplied)
    lack = _lack(task.id, needs, theirs, checks)
    doubt = lack or _unfinished(result, needs, theirs)
    notes += filter(None, [doubt or _passed_when_saved(result, rebuilt, checks)])

    breaks = {step.cell: _break(step.source, ran.fault) for step, ran in theirs if ran.fault}
    own = breaks.get(at)
    if own and (task.defines in own.lost or not own.kept.may_bind({task.defines})):
        text = f"✗ {task.id}: the cell with your answer has an error {own.where}"
        text += f"\n  So this cell did not define `{task.defines}`, and it could not be checked."
        return TaskResult(task.id, "not_defined", text, result.answer, step=MEND)
    for each in breaks.values():
        if lost := missed if each.is_opaque else missed & each.lost:
            text = f"✗ {task.id}: a cell that your answer needs has an error {each.where}"
            text += f"\n  So that cell did not define `{min(lost)}`."
            return replace(result, text=text, misconception=None, step=MEND)
    if doubt and (lack or missed) and not is_typo:
        evidence = (PLACE if RAISED.search(result.text) else EVIDENCE).findall(result.text)
        lines = [f"✗ {task.id}: does not pass here", f"  T{doubt.text[1:]}.", *evidence]
        return TaskResult(task.id, "failed", "\n".join(lines), result.answer, step=doubt.student)
    if error := next((ran.error for step, ran in theirs if step.cell == at), ""):
        also = f"also has an error {own.where}" if own else f"raised {error}"
        return replace(result, text=f"{result.text}\n  The cell with your answer {also}")
    return result


class _BrokenCell(NamedTuple):
    where: str  # The line's number, its text and its error.
    kept: Names  # Of the part of the cell that ran.
    lost: frozenset[str]  # The names that the rest would have set.
    is_opaque: bool  # The rest could have set any name, as `%run` and `import *` can.


def _break(source: str, fault: CellFault) -> _BrokenCell:
    lines = source.split("\n")
    blank = next((n for n, line in enumerate(lines) if line.strip()), 0)  # An editor counts these.
    number, cut = max(1, min(blank + fault.line, len(lines))), blank + fault.lost_from - 1
    where = f"on line {number}\n    {lines[number - 1].strip()[:LONGEST]}\n    {fault.error}"
    end = cut + 1 if fault.goes_on else len(lines)
    kept, rest = lines[:cut] + lines[end:], lines[cut:end]
    apart = list(map(names, rest))  # Together, they may not parse.
    lost = names("\n".join(rest)).binds.union(*(each.imports for each in apart))
    return _BrokenCell(where, names("\n".join(kept)), lost, any(each.is_opaque for each in apart))


def _lack(task: str, needs: set[str], theirs: Done, checks: list[Ran]) -> Note | None:
    met = (each for _, ran in theirs for each in ran.obstacles)
    lacks = [each.described for each in met if names(each.code).may_bind(needs)]
    lacks += [each.error for ran in checks for each in ran.obstacles]
    if not lacks:
        return None
    student, instructor = next(ADVICE[words] for words in ADVICE if words in lacks[0])
    text = f"the answer to {task} needs something that is not here: {lacks[0]}"
    return flag(text, student=student, instructor=instructor)


def _unfinished(result: TaskResult, needs: set[str], theirs: Done) -> Note | None:
    """The flag for an answer that may need a cell which we stopped, or did not run."""
    for step, ran in theirs:
        if ran.stopped and names(step.source).may_bind(needs):
            return flag(
                f"the answer to {result.task} needs a cell that {ran.stopped}",
                student=f"Move what the answer needs into a cell of its own. {HAND_IN}",
                instructor=MORE_TIME,
            )
    if result.state != "not_attempted" and any(ran.skipped for _, ran in theirs):
        return flag(
            f"the answer to {result.task} may need an extra cell that there was no time to run",
            student=f"Delete the slow cells that you added. {HAND_IN}",
            instructor=MORE_TIME,
        )
    return None


def _passed_when_saved(
    result: TaskResult, rebuilt: RebuiltNotebook, checks: list[Ran]
) -> Note | None:
    # The student saw only the check that has no seed, so a hidden case may fairly fail.
    fails_visibly = not any(each.get("passed") for ran in checks for each in ran.records)
    is_attempted = result.answer and result.state != "not_attempted"
    if not (result.task in rebuilt.saved_passes and is_attempted and fails_visibly):
        return None
    return flag(
        f"{result.task} passed when the notebook was saved, but fails when it is run from the top",
        student=f"The answer has changed since, or it needs a cell that has gone. {HAND_IN}",
        instructor=BY_HAND,
    )

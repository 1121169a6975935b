"""One rebuilt notebook's result. `check`, `hand-in` and `grade` all get their marks here."""

import hashlib
import sys
from dataclasses import dataclass, replace
from functools import cache

from harness.grading import limits
from harness.grading.kernels.execute import Ran
from harness.grading.kernels.launch import Launcher
from harness.grading.notebook import plan as steps
from harness.grading.notebook.plan import Step
from harness.grading.notebook.rebuild import Rebuilt
from harness.grading.notebook.reference import Official
from harness.grading.results import Note, NotebookResult, Shown, TaskResult
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.outline import PACKAGE, TASKS, Task

FAILURES = ("failed", "not_attempted", "not_defined")


@dataclass(frozen=True)
class Scorer:
    kernels: Launcher
    seconds: float = limits.CELL_SECONDS

    def score(
        self, rebuilt: Rebuilt, kit: Official, earlier: NotebookResult | None = None
    ) -> NotebookResult:
        """Run the notebook, unless `earlier` came of running just the same."""
        plan = steps.plan(rebuilt, kit)
        deciding = (_kit_digest(), rebuilt, plan, self.seconds, self.kernels.unsandboxed())
        fingerprint = hashlib.sha256(repr(deciding).encode("utf-8")).hexdigest()
        if earlier and earlier.fingerprint == fingerprint:
            return replace(earlier, remarks=[])
        done = [(plan[n], ran) for n, ran in steps.run(plan, self.kernels, self.seconds).items()]
        notes = list(rebuilt.notes)
        tasks = [_decide(task, rebuilt, done, notes) for task in kit.notebook.tasks]
        stopped = [(step, ran) for step, ran in done if ran.stopped]
        notes += [
            Note(f"an extra cell {ran.stopped}, and was left out")
            for step, ran in stopped
            if step.own
        ]
        return NotebookResult(
            kit.notebook.stem,
            tasks,
            list(dict.fromkeys(notes)),
            _shown(rebuilt, done, tasks),
            fingerprint="" if stopped else fingerprint,  # A limit may be the machine's doing.
        )


@cache
def _kit_digest() -> str:
    """Changes whenever a check might."""
    digest = hashlib.sha256(sys.version.encode("utf-8"))
    for path in sorted(PACKAGE.rglob("*")):
        if path.suffix in (".py", ".toml", ".jsonl"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _decide(
    task: Task, rebuilt: Rebuilt, done: list[tuple[Step, Ran]], notes: list[Note]
) -> TaskResult:
    answer = rebuilt.index(task.id)
    checks = [(step, ran) for step, ran in done if step.checks == task.id]
    for step, tried in checks:
        if steps.passed(task.id, step, tried):
            if step.cell != answer:
                notes.append(Note(f"the answer to {task.id} was in another cell, and was counted"))
            elif step.unless_passed:
                notes.append(Note(f"{task.id} passed only when it was tried again further down"))
            text = _words(tried.records[-1].get("text"))
            return TaskResult(task.id, "passed", text, rebuilt.cells[step.cell].source)

    # Diagnose something that the student wrote, rather than the stub.
    written = [pair for pair in checks if rebuilt.cells[pair[0].cell].theirs]
    first = next(iter(written or checks), None)
    at, ran = (first[0].cell, first[1]) if first else (answer, None)
    defining = [at] if ran else [answer, *rebuilt.definitions(task)]
    cells = [each for step, each in done if step.cell in defining and not step.checks]
    source = rebuilt.cells[at].source if rebuilt.cells[at].theirs else ""
    error = next((cell.error for cell in cells if cell.error), "")
    record = ran.records[-1] if ran and ran.records and not ran.stopped else {}
    if record.get("task") != task.id or record.get("state") not in FAILURES:
        stop = next((each.stopped for each in (*cells, ran) if each and each.stopped), "")
        why = stop or (f"broke its check ({ran.error[:200]})" if ran else "was not reached in time")
        notes.append(Note(f"the code for {task.id} {why}", "needs_review"))
        return TaskResult(task.id, "stopped", f"✗ {task.id}: your code {why}.", source)

    text = _words(record.get("text"))
    if error:
        text += f"\n  The cell with your answer raised {error}"
    if error.startswith("StdinNotImplementedError"):
        notes.append(Note(f"the answer to {task.id} stops to ask for input()", "needs_review"))
    code = _words(record.get("misconception"))
    return TaskResult(
        task.id, record["state"], text, source, code if code in MISCONCEPTIONS else None
    )


def _words(value: object) -> str:
    """A record was made in the student's process, so its fields can be anything."""
    return str(value)[: limits.OUTPUT_CHARACTERS].encode("utf-8", "replace").decode("utf-8")


def _shown(rebuilt: Rebuilt, done: list[tuple[Step, Ran]], tasks: list[TaskResult]) -> list[Shown]:
    outputs = {step.cell: ran for step, ran in reversed(done) if not step.checks}
    diagnoses = {TASKS[task.task].check_id: task.text for task in tasks}
    shown, room = [], limits.NOTEBOOK_CHARACTERS
    for at, cell in enumerate(rebuilt.cells):
        ran = outputs.get(at, Ran()) if cell.theirs else Ran()
        stop = ran.stopped and f"[This cell {ran.stopped}.]"
        output = "\n".join(filter(None, (ran.printed.rstrip(), ran.error, stop)))[:room]
        room -= len(output)
        kind = "text" if cell.role == "text" else "code"
        source = cell.source if cell.theirs else ""
        shown.append(Shown(cell.official, kind, source, diagnoses.get(cell.official, output)))
    return shown

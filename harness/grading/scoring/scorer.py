"""One rebuilt notebook's result. `check`, `hand-in` and `grade` all get their marks here."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.grading import limits
from harness.grading.notes import Note, flag
from harness.grading.scoring import lost_marks, steps
from harness.grading.scoring.attempts import OwnFiles
from harness.grading.scoring.kernels.execute import TOO_SLOW, Ran, bounded
from harness.grading.scoring.kernels.launch import Launcher
from harness.grading.scoring.lost_marks import Done
from harness.grading.scoring.rebuild import RebuiltNotebook
from harness.grading.scoring.results import NotebookResult, ShownCell, TaskResult
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.notebook.answers import is_starter
from harness.notebook.ipynb import NOTEBOOK_CHARACTERS
from harness.notebook.outline import TASKS, Task
from harness.system.text import digest

FAILURES = ("failed", "not_attempted", "not_defined")
PICTURE = re.compile(r"(data:[\w/+.-]+;base64,)[\w+/=]{100,}")


@dataclass(frozen=True)
class Scorer:
    kernels: Launcher
    seconds: float = limits.CELL_SECONDS
    # By a notebook's stem, the time on the monotonic clock after which none of its cells starts.
    deadlines: Mapping[str, float] = field(default_factory=dict)

    @property
    def environment_hash(self) -> str:
        """Of all that decides a result, other than the student's work."""
        return digest(repr((self.kernels.environment_hash, self.seconds)))

    def score(
        self,
        versions_to_mark: Sequence[RebuiltNotebook],
        files: OwnFiles,
        earlier: NotebookResult | None = None,
        saved_passes: frozenset[str] = frozenset(),
    ) -> NotebookResult:
        """Run the notebook, or reuse `earlier` if nothing that decides the result has changed.

        It is marked on its own version, then on any that it was updated from. The highest score
        counts. A tie goes to the version of `earlier`, which may have manual marks, and then to
        one in which a saved pass now fails, so that it is flagged.
        """
        work = [(each, each.notebook) for each in versions_to_mark]
        fingerprint = digest(repr((self.environment_hash, work, files)))
        if earlier and earlier.fingerprint == fingerprint:
            return replace(earlier, file_notes=[])
        try:
            own, *_ = results = [self._run(each, files) for each in versions_to_mark]
        except OSError as error:  # With no fingerprint, the next run tries again.
            notebook = versions_to_mark[0].notebook
            note = flag(
                f"it could not be run, through no fault of its own: {error}",
                student="You need do nothing. Your instructor will grade it again.",
                instructor="Run the same `grade` command again. If this stays, run `doctor`.",
            )
            return NotebookResult(notebook.stem, code_notes=[note], course=notebook.course)

        def merit(result: NotebookResult) -> tuple[object, ...]:
            lowered = any(t.task in saved_passes and t.state == "failed" for t in result.tasks)
            return result.standing, bool(earlier and earlier.course == result.course), lowered

        best = max(results, key=merit)
        if best is not own:
            counted = {task.task for task in best.tasks}
            others = [task for task in own.tasks if task.task not in counted]
            theirs, ours = (f"{each.points} of {each.notebook.points}" for each in (best, own))
            text = (
                f"it was updated, so its best score counts: {theirs} on version"
                f" {best.course} of the course, against {ours} on version {own.course}"
            )
            notes = [Note(text, "graded"), *best.code_notes]
            best = replace(best, code_notes=notes, updated_to=own.course, uncounted=others)
        return replace(best, fingerprint=fingerprint)

    def _run(self, rebuilt: RebuiltNotebook, files: OwnFiles) -> NotebookResult:
        notebook, planned, notes = rebuilt.notebook, steps.plan(rebuilt), list(rebuilt.notes)
        deadline = self.deadlines.get(notebook.stem, math.inf)
        runs = steps.run(planned, files.used, self.kernels, self.seconds, deadline)
        done = [(planned[n], lost_marks.with_reasons(runs[n], files.left_out)) for n in runs]
        tasks = [_decide(task, rebuilt, done, notes, self.seconds) for task in notebook.tasks]
        notes += lost_marks.left_out(rebuilt, done, files.left_out)
        notes, cells = list(dict.fromkeys(notes)), _shown(rebuilt, done, tasks)
        return NotebookResult(notebook.stem, tasks, notes, cells, course=notebook.course)


def _decide(
    task: Task, rebuilt: RebuiltNotebook, done: Done, notes: list[Note], seconds: float
) -> TaskResult:
    """One task's result, from all that was run. Anything unusual is added to `notes`.

    A task can be checked several times: see `steps._tries`. It passes if any try passed.
    Otherwise we report the first try of code that the student wrote, and there are three cases:

    - The task's own files are broken, so the answer was not checked. A person must mend that.
    - The check ran to its end and left a record of a failure. We give its diagnosis, unless
      lost_marks.py finds that the cause lies elsewhere.
    - There is no such record, because the code hung, crashed or broke the check. The task is
      "stopped", and a person should review it.

    A record comes from the student's process, so none of its fields is trusted.
    """
    answer = rebuilt.index(task.id)
    checks = [(step, ran) for step, ran in done if step.checks == task.id]
    for step, tried in checks:
        if steps.passed(task.id, step, tried):
            if step.cell != answer:
                notes.append(Note(f"the answer to {task.id} was in another cell, and was counted"))
            elif step.unless_passed:
                notes.append(Note(f"{task.id} passed only when it was tried again further down"))
            text = bounded(str(tried.records[-1].get("text")))
            return TaskResult(task.id, "passed", text, rebuilt.cells[step.cell].source)

    written = [pair for pair in checks if rebuilt.cells[pair[0].cell].by_student]
    first = next(iter(written or checks), None)
    at, ran = (first[0].cell, first[1]) if first else (answer, None)
    defining = [at] if ran else [answer, *rebuilt.definitions(task)]
    cells = [each for step, each in done if step.cell in defining and not step.checks]
    source = rebuilt.cells[at].source if rebuilt.cells[at].by_student else ""
    if ran and (unchecked := lost_marks.not_checked(task.id, ran.error, source, notes)):
        return unchecked
    record = ran.records[-1] if ran and ran.records and not ran.stopped else {}
    if record.get("task") != task.id or record.get("state") not in FAILURES:
        stop = next((each.stopped for each in (*cells, ran) if each and each.stopped), "")
        why = stop or (f"broke its check ({ran.error[:200]})" if ran else "was not reached in time")
        notes.append(lost_marks.stopped(task.id, why))
        text = f"✗ {task.id}: your code {why}."
        if stop == TOO_SLOW or not (stop or ran):
            text += f"\n  {lost_marks.time_limits(seconds)}"
        return TaskResult(task.id, "stopped", text, source)

    text, code = (bounded(str(record.get(key))) for key in ("text", "misconception"))
    result = TaskResult(
        task.id, record["state"], text, source, code if code in MISCONCEPTIONS else None
    )
    # In grading, the check cannot tell an untouched repair cell: it does not know the version.
    if is_starter(rebuilt.cells[at].source, rebuilt.reference.released[task.id]):
        text = f"✗ {task.id}: not attempted\n  You have not changed this code yet."
        result = TaskResult(task.id, "not_attempted", text, source)
    return lost_marks.explained(result, at, rebuilt, done, notes)


def _shown(rebuilt: RebuiltNotebook, done: Done, tasks: list[TaskResult]) -> list[ShownCell]:
    outputs = {step.cell: ran for step, ran in reversed(done) if not step.checks}
    diagnoses = {TASKS[task.task].check_id: task.text for task in tasks}
    shown, room = [], NOTEBOOK_CHARACTERS
    for at, cell in enumerate(rebuilt.cells):
        ran = outputs.get(at, Ran()) if cell.by_student else Ran()
        stop = ran.stopped and f"[This cell {ran.stopped}.]"
        output = "\n".join(filter(None, (ran.printed.rstrip(), ran.error, stop)))[:room]
        room -= len(output)
        kind = "text" if cell.role == "text" else "code"
        source = cell.source if cell.by_student else ""
        if kind == "text":  # Only code counts towards a notebook's limit, so this can be huge.
            source = PICTURE.sub(r"\1...", source)[:room]
            room -= len(source)
        shown.append(
            ShownCell(cell.reference_id, kind, source, diagnoses.get(cell.reference_id, output))
        )
    return shown

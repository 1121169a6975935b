"""One rebuilt notebook's result. `check`, `hand-in` and `grade` all get their marks here."""

import hashlib
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from harness.grading import limits
from harness.grading.limits import CELL_SECONDS
from harness.grading.notes import Note, flag
from harness.grading.scoring import lost_marks, steps
from harness.grading.scoring.kernels.execute import TOO_SLOW, Ran, bounded
from harness.grading.scoring.kernels.launch import Launcher, launcher
from harness.grading.scoring.lost_marks import Done
from harness.grading.scoring.own_files import OwnFiles
from harness.grading.scoring.rebuild import Rebuilt
from harness.grading.scoring.results import NotebookResult, Shown, TaskResult
from harness.grading.scoring.steps import Step, plan
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.notebook.answers import REPAIR
from harness.notebook.ipynb import NOTEBOOK_CHARACTERS
from harness.notebook.names import same_code
from harness.notebook.outline import PACKAGE, TASKS, Notebook, Task, file_of, versions
from harness.notebook.recognise import Reference

FAILURES = ("failed", "not_attempted", "not_defined")
PICTURE = re.compile(r"(data:[\w/+.-]+;base64,)[\w+/=]{100,}")


@dataclass(frozen=True)
class Scorer:
    kernels: Launcher
    seconds: float = limits.CELL_SECONDS
    deadline: float = math.inf  # On the monotonic clock. No cell starts after it.

    @property
    def basis(self) -> str:
        """A hash of all that decides a result, other than the student's work."""
        bounds = (self.seconds, limits.MEMORY_BYTES, not self.kernels.unsandboxed())
        deciding = (_kit_digest(), self.kernels.libraries, bounds)
        return hashlib.sha256(repr(deciding).encode("utf-8")).hexdigest()

    def score(
        self,
        ways: Sequence[tuple[Rebuilt, Reference]],
        files: OwnFiles,
        earlier: NotebookResult | None = None,
        saved_passes: frozenset[str] = frozenset(),
    ) -> NotebookResult:
        """Run the notebook, or reuse `earlier` if nothing that decides the result has changed.

        `ways` has the notebook on its own version, then on any that it was updated from. The
        highest score counts. A tie goes to the version of `earlier`, which may have manual marks,
        and then to one in which a saved pass now fails, so that it is flagged.
        """
        plans = [(rebuilt, kit, plan(rebuilt, kit)) for rebuilt, kit in ways]
        work = [(rebuilt, kit.notebook, planned) for rebuilt, kit, planned in plans]
        deciding = (self.basis, work, files)
        fingerprint = hashlib.sha256(repr(deciding).encode("utf-8")).hexdigest()
        if earlier and earlier.fingerprint == fingerprint:
            return replace(earlier, remarks=[])
        try:
            own, *_ = results = [self._run(*each, files, fingerprint) for each in plans]
        except OSError as error:  # With no fingerprint, the next run tries again.
            notebook = ways[0][1].notebook
            note = flag(
                f"it could not be run, through no fault of its own: {error}",
                student="You need do nothing. Your instructor will grade it again.",
                instructor="Run the same `grade` command again. If this stays, run `doctor`.",
            )
            return NotebookResult(notebook.stem, notes=[note], course=notebook.course)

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
            notes = [Note(text, "graded"), *best.notes]
            best = replace(best, notes=notes, updated_to=own.course, uncounted=others)
        return best

    def _run(
        self,
        rebuilt: Rebuilt,
        kit: Reference,
        planned: list[Step],
        files: OwnFiles,
        fingerprint: str,
    ) -> NotebookResult:
        runs = steps.run(planned, files.used, self.kernels, self.seconds, self.deadline)
        done = [
            (planned[n], lost_marks.with_reasons(ran, files.left_out)) for n, ran in runs.items()
        ]
        notes = list(rebuilt.notes)
        tasks = [_decide(t, rebuilt, kit, done, notes, self.seconds) for t in kit.notebook.tasks]
        notes += lost_marks.left_out(rebuilt, done, files.left_out)
        return NotebookResult(
            kit.notebook.stem,
            tasks,
            list(dict.fromkeys(notes)),
            _shown(rebuilt, done, tasks),
            fingerprint=fingerprint,
            course=kit.notebook.course,
        )


@cache
def _kit_digest() -> str:
    """A hash of the kit's code, and of its notebooks with their hidden tests."""
    digest = hashlib.sha256()
    code = (path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".toml", ".jsonl"))
    every = [notebook for each in versions().values() for notebook in each.values()]
    notebooks = (file_of(each, kind) for each in every for kind in ("notebooks", "solutions"))
    for path in (*sorted(code), *notebooks):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _decide(
    task: Task, rebuilt: Rebuilt, kit: Reference, done: Done, notes: list[Note], seconds: float
) -> TaskResult:
    """One task's result, from all that was run. Anything unusual is added to `notes`.

    A task can be checked several times: see `plan._tries`. It passes if any try passed.
    Otherwise we report the first try of code that the student wrote, and there are three cases:

    - The task's own files are broken, so the answer was not checked. A person must mend that.
    - The check ran to its end and left a record of a failure. We give its diagnosis, unless
      causes.py finds that the cause lies elsewhere.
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

    written = [pair for pair in checks if rebuilt.cells[pair[0].cell].theirs]
    first = next(iter(written or checks), None)
    at, ran = (first[0].cell, first[1]) if first else (answer, None)
    defining = [at] if ran else [answer, *rebuilt.definitions(task)]
    cells = [each for step, each in done if step.cell in defining and not step.checks]
    source = rebuilt.cells[at].source if rebuilt.cells[at].theirs else ""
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
    starter = kit.released[task.id]
    if REPAIR in starter.tags and same_code(rebuilt.cells[at].source, starter.source):
        text = f"✗ {task.id}: not attempted\n  You have not changed this code yet."
        result = TaskResult(task.id, "not_attempted", text, source)
    return lost_marks.explained(result, at, rebuilt, done, notes)


def _shown(rebuilt: Rebuilt, done: Done, tasks: list[TaskResult]) -> list[Shown]:
    outputs = {step.cell: ran for step, ran in reversed(done) if not step.checks}
    diagnoses = {TASKS[task.task].check_id: task.text for task in tasks}
    shown, room = [], NOTEBOOK_CHARACTERS
    for at, cell in enumerate(rebuilt.cells):
        ran = outputs.get(at, Ran()) if cell.theirs else Ran()
        stop = ran.stopped and f"[This cell {ran.stopped}.]"
        output = "\n".join(filter(None, (ran.printed.rstrip(), ran.error, stop)))[:room]
        room -= len(output)
        kind = "text" if cell.role == "text" else "code"
        source = cell.source if cell.theirs else ""
        if kind == "text":  # Only code counts towards a notebook's limit, so this can be huge.
            source = PICTURE.sub(r"\1...", source)[:room]
            room -= len(source)
        shown.append(
            Shown(cell.reference_id, kind, source, diagnoses.get(cell.reference_id, output))
        )
    return shown


T = TypeVar("T")


def cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


@contextmanager
def workers(
    notebooks: Iterable[Notebook],
    *,
    private: Iterable[Path] = (),
    jobs: int | None = None,
    cell_seconds: float | None = None,
) -> Iterator[tuple[ThreadPoolExecutor, Scorer]]:
    task_ids = [task.id for notebook in notebooks for task in notebook.tasks]
    with launcher(task_ids=task_ids, private=private) as kernels:
        threads = ThreadPoolExecutor(jobs or cores())
        try:
            yield threads, Scorer(kernels, cell_seconds or CELL_SECONDS)
        finally:
            kernels.stopping.set()
            threads.shutdown(cancel_futures=True)


def finished(running: set[Future[T]]) -> Iterator[T]:
    """Give each result as it is ready. Its future leaves the set, so that it can be freed."""
    while running:  # Each wait is short, since Ctrl-C cannot end a wait for a lock on Windows.
        for future in wait(running, 0.1, FIRST_COMPLETED).done:
            running.remove(future)
            yield future.result()

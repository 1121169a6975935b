"""`check`: a student's own saved notebooks, scored just as `grade` will score them."""

import textwrap
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from harness.grading.scoring.copies import NOT_HANDED_IN, StudentFiles, none_found, saved_work
from harness.grading.scoring.kernels.launch import launcher
from harness.grading.scoring.results import NOT_CHECKED, NotebookResult, TaskResult
from harness.grading.scoring.scorer import Scorer
from harness.grading.scoring.student import best_result
from harness.grading.terminal import progress_bar, say
from harness.notebook.folder import REMEDY, shadows
from harness.notebook.outline import GRADED, NOTEBOOKS, VERSION, Notebook


def check(paths: list[Path]) -> int:
    """Print each task's result. A folder is expected to hold all the graded notebooks."""
    work = saved_work(paths)
    found = [each for each in NOTEBOOKS if each in work.copies or each in work.unusable]
    if not found:
        where = ", ".join(map(str, paths))
        raise none_found(where, work)
    if not any(each.tasks for each in found):
        raise ValueError(f"There is no task to check in {', '.join(each.stem for each in found)}.")
    found = [each for each in found if each.tasks]
    whole = any(path.is_dir() for path in paths) and any(each in GRADED for each in found)
    results = score(work, [n for n in NOTEBOOKS if n in found or (whole and n in GRADED)])
    show(results, work)
    warn_of_shadows(path if path.is_dir() else path.parent for path in paths)
    return 0 if all(map(_complete, results)) and not work.problems else 1


def score(work: StudentFiles, notebooks: list[Notebook]) -> list[NotebookResult]:
    with launcher(work.copies) as kernels, progress_bar(transient=True) as bar:
        jobs = [partial(best_result, each, work, Scorer(kernels)) for each in notebooks]
        with kernels.in_parallel(jobs) as results:
            done = list(bar.track(results, total=len(jobs), description="Checking"))
    return sorted(done, key=lambda result: [n.stem for n in notebooks].index(result.stem))


def _complete(result: NotebookResult) -> bool:
    return bool(result.tasks) and all(task.passed for task in result.tasks)


def show(results: list[NotebookResult], work: StudentFiles) -> None:
    for result in results:
        most = result.notebook.points
        marks = f"{result.points if result.tasks else '-'} / {most}" if most else "(no marks)"
        version = f"  (version {result.course} of the course)" * (result.course != VERSION)
        say(f"{result.stem}  {marks}{version}", style="bold")
        worth = {task.id: task.points for task in result.notebook.tasks}
        for task in result.tasks:
            points = worth[task.task]
            _show_task(task, f"  ({points * task.passed} / {points})" if points else "")
        for task in result.uncounted:
            _show_task(task, f"  (new in version {result.updated_to}, and not counted)")
        for note in result.all_notes:
            say(f"  Note: {'not found' if note == NOT_HANDED_IN else note.text}.", style="yellow")
    for problem in sorted(work.problems):
        say(f"Note: {problem.text}.", style="yellow")
    if most := sum(result.notebook.points for result in results):
        say(f"\nScore: {sum(result.points for result in results)} / {most}", style="bold")
    states = {task.state for result in results for task in result.tasks}
    if states - {"passed", NOT_CHECKED} or not all(result.tasks for result in results):
        say("Only saved work counts. If you expected more, save each notebook and try again.")


def warn_of_shadows(folders: Iterable[Path]) -> None:
    """Scoring runs elsewhere, so a notebook may pass here and yet fail in JupyterLab."""
    for shadow in sorted({each for folder in folders for each in shadows(folder.resolve())}):
        say(f"Warning: {shadow} {REMEDY}", style="yellow")


def _show_task(task: TaskResult, marks: str) -> None:
    headline, _, diagnosis = task.text.partition("\n")
    headline = f"✓ {task.task}" if task.passed else headline
    say(f"  {headline}{marks}", style="green" if task.passed else "red")
    if diagnosis and task.state not in ("passed", "not_attempted"):
        say(textwrap.indent(diagnosis, "  "))
    if task.step:
        say(f"    Next step: {task.step}")

"""`check`: a student's own saved notebooks, scored just as `grade` will score them."""

import textwrap
from collections.abc import Iterable
from pathlib import Path

from harness.grading.copies import NOT_HANDED_IN, Work, best_result, gather
from harness.grading.intake import uploads
from harness.grading.intake.uploads import Upload
from harness.grading.output.terminal import progress_bar, say
from harness.grading.pool import finished, workers
from harness.grading.results import NotebookResult
from harness.lessons.outline import GRADED, NOTEBOOKS, TASKS, Notebook


def check(paths: list[Path]) -> int:
    """Print each task's result. A folder is expected to hold all the graded notebooks."""
    work = gather(notebook_files(paths))
    found = [each for each in NOTEBOOKS if each in work.copies or each in work.unusable]
    if not found:
        where = ", ".join(map(str, paths))
        raise ValueError(". ".join([f"No workshop notebook is in {where}", *work.problems]) + ".")
    whole = any(path.is_dir() for path in paths) and any(each in GRADED for each in found)
    results = score(work, [n for n in NOTEBOOKS if n in found or (whole and n in GRADED)])
    show(results, work)
    return 0 if all(map(_complete, results)) and not work.problems else 1


def notebook_files(paths: Iterable[Path]) -> list[Upload]:
    """Named files, and the notebooks directly in named folders: not old/, nor solutions/."""
    files = []
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
        inside = sorted(path.glob("[!.]*.ipynb*")) if path.is_dir() else [path]
        files += [uploads.from_file(file) for file in inside if file.is_file()]
    return files


def score(work: Work, notebooks: list[Notebook]) -> list[NotebookResult]:
    with workers(work.copies) as (threads, scorer), progress_bar(transient=True) as bar:
        running = {threads.submit(best_result, each, work, scorer) for each in notebooks}
        done = bar.track(finished(running), total=len(notebooks), description="Checking")
        return sorted(done, key=lambda result: [n.stem for n in notebooks].index(result.stem))


def _complete(result: NotebookResult) -> bool:
    return bool(result.tasks) and all(task.passed for task in result.tasks)


def show(results: list[NotebookResult], work: Work) -> None:
    worth = {each.stem: each.points for each in NOTEBOOKS}
    for result in results:
        marks = f"{result.points if result.tasks else '-'} / {worth[result.stem]}"
        say(f"{result.stem}  {marks if worth[result.stem] else '(no marks)'}", style="bold")
        for task in result.tasks:
            headline, _, diagnosis = task.text.partition("\n")
            points = TASKS[task.task].points
            headline = f"✓ {task.task}" if task.passed else headline
            headline += f"  ({task.points} / {points})" if points else ""
            say(f"  {headline}", style="green" if task.passed else "red")
            if diagnosis and task.state not in ("passed", "not_attempted"):
                say(textwrap.indent(diagnosis, "  "))
        for note in (*result.remarks, *result.notes):
            say(f"  Note: {'not found' if note == NOT_HANDED_IN else note.text}.", style="yellow")
    for problem in work.problems:
        say(f"Note: {problem}.", style="yellow")
    if most := sum(worth[result.stem] for result in results):
        say(f"\nScore: {sum(result.points for result in results)} / {most}", style="bold")
    if not all(map(_complete, results)):
        say("Only saved work counts. If you expected more, save each notebook and try again.")

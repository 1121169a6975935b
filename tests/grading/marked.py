"""Results and marks, made with no kernel."""

from harness.grading.records.marks import TaskPlace, mark
from harness.grading.scoring.results import NotebookResult, StudentResult, TaskResult
from harness.notebook.outline import VERSION, graded, versions


def result(stem, *failing, course=VERSION, **fields):
    """A graded notebook. Its tasks pass, but for those given, by id or as a `TaskResult`."""
    failed = [wrong(each) if isinstance(each, str) else each for each in failing]
    tasks = {
        task.id: TaskResult(task.id, "passed", "", f"right_{task.id} = 1")
        for task in versions()[course][stem].tasks
    } | {each.task: each for each in failed}
    where = {"file": f"{stem}.ipynb", "kept_as": f"attempts/{stem}.ipynb", "course": course}
    return NotebookResult(stem, list(tasks.values()), **where | fields)


def wrong(task, text="✗ it fails", **fields):
    return TaskResult(task, "failed", text, **{"answer": f"wrong_{task} = 1"} | fields)


def student(id="ada", *changed, course=VERSION, name="", folder="", notes=(), **fields):
    """All of their notebooks are right, but for those given."""
    results = {each.stem: result(each.stem, course=course) for each in graded(course)}
    results |= {each.stem: each for each in changed}
    return StudentResult(id, name, folder or id, "", list(results.values()), list(notes), **fields)


def by_hand(student, **entered):
    """Their marks, with a `Manual` for some of their tasks."""
    places = {
        task.id: TaskPlace(each.course, each.stem, task.id)
        for each in student.notebooks
        for task in each.notebook.tasks
    }
    return mark(student, {places[task]: manual for task, manual in entered.items()})

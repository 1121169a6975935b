"""Check one task: not defined, not attempted, a known misconception, or anything else."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from harness.lessons.cases import Case, Endless, matches
from harness.lessons.checking.calls import CaseRunner, Scope
from harness.lessons.checking.diagnosis import diagnose
from harness.lessons.checking.report import Failure, Report, as_shown
from harness.lessons.checking.runner import described
from harness.lessons.loading import cases_of, lesson_for
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.progress import is_grading, saved_notebook
from harness.notebook.answers import is_starter, starter_of
from harness.notebook.names import names, parsed
from harness.notebook.outline import TASKS, VERSION, Task, notebook_of

NOT_DEFINED = (
    "There is no function or class called `{}` yet. Run the cell that defines it, and fix any"
    " error that it shows. For a SyntaxError, check the colons, and that you wrote `or`, `and`,"
    " `not` and `except`, and not `||`, `&&`, `!` or `catch`."
)
BLANK = (
    "Your cell still reaches `raise NotImplementedError`. Put your code in its place, or delete"
    " the line if your code is already there. Run that cell, then this one."
)
UNCHANGED = (
    "You have not changed this code yet. The call below shows what is wrong with it. Repair the"
    " code, run its cell, and then run this one."
)
BORROWED = "any.borrowed"


def run_checks(task_id: str, notebook: Scope, *, seed: int | None = None) -> Report:
    """Check the answer in `notebook`, a namespace. A seed picks other payloads.

    Each check runs until its first failed case. The report explains only the first of those.
    """
    task = find_task(task_id)
    lesson = lesson_for(task.id)
    report = partial(Report, task.id, seed, checks_passed=0, checks=len(lesson.checks))
    if not callable(notebook.get(task.defines)):
        return report("not_defined", failure=Failure(NOT_DEFINED.format(task.defines)))
    runner, checks_passed = CaseRunner(task, lesson, notebook), 0
    failure: Failure | None = None
    passed: Case | None = None
    for check in lesson.checks:
        cases = cases_of(task.id, check, seed)
        for case in cases:
            outcome = runner.run(case)
            if type(outcome.raised) is NotImplementedError:  # `input()` can raise a subclass.
                blank = Failure(BLANK, line=described(outcome.place))
                return report("not_attempted", failure=blank)
            if outcome.borrowed:
                problem = MISCONCEPTIONS[BORROWED].problem
                return report("failed", failure=Failure(problem, BORROWED, case.call))
            if not matches(case.expected, outcome.got):
                break
            passed = passed or case
        else:
            checks_passed += 1
            continue
        if not failure and _is_untouched(task, notebook):
            shown = as_shown(outcome.got), as_shown(case.expected)
            return report("not_attempted", failure=Failure(UNCHANGED, None, case.call, *shown))
        failure = failure or diagnose(runner, check, case, outcome, passed=passed, later=cases)
        if isinstance(outcome.raised, Endless):
            break  # Each further check would make the student wait as long again.
    return report("failed" if failure else "passed", checks_passed=checks_passed, failure=failure)


class UnknownName(ValueError):
    """IPython shows only its message: a traceback through our code would tell a student nothing."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def find_task(given: object) -> Task:
    """By its id, by the name that it defines, or by the function, class or object of that name."""
    name = given if isinstance(given, str) else getattr(given, "__name__", type(given).__name__)
    known = {task.defines.lower(): task for task in TASKS.values()} | TASKS
    if task := TASKS.get(name) or known.get(str(name).strip().lower()):
        return task
    shown = repr(name) if callable(given) else as_shown(given)
    raise UnknownName(f"{shown} is not a task. Name one in quotes: {', '.join(TASKS)}.")


def cells_run(notebook: Mapping[str, Any]) -> list[str]:
    """IPython's list of the cells that it has run. The last is the one that is running."""
    return list(notebook.get("_ih", ()))


def _is_untouched(task: Task, notebook: Scope) -> bool:
    """Whether the cells that last set the starter's names are still the starter."""
    saved = saved_notebook(notebook_of(task))
    if is_grading() and not saved.cells:  # Only the grader knows the version. It asks the same.
        return False
    try:  # What one version gives to repair may be a student's own mistake in another.
        starter = starter_of(task, saved.course or VERSION)
    except (OSError, KeyError):  # We lack that version, or it lacks this task.
        return False
    unset, cells = set(names(starter.source).binds), list[str]()
    for cell in reversed(cells_run(notebook)):
        if unset and names(cell).may_bind(unset) and parsed(cell):
            cells.insert(0, cell)
            unset -= names(cell).binds
    return is_starter("\n".join(cells), starter)

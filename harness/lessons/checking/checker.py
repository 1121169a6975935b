"""Check one task: not defined, not attempted, a known misconception, or anything else.

A mistake is named only if there is evidence for it: see evidence.py. To get that evidence, the
student's code is run again. Every such run begins in `_diagnose`.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

from harness.lessons.cases import Case, Check, Endless, Raised, matches, returned
from harness.lessons.checking.report import Failure, Report, as_shown
from harness.lessons.checking.runner import (
    Outcome,
    Runner,
    Scope,
    as_action,
    described,
    standing_in,
)
from harness.lessons.evidence import Suspect
from harness.lessons.loading import cases_of, lesson_for
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.progress import WorkingCopy, is_grading
from harness.notebook.answers import is_starter, starter_of
from harness.notebook.names import names, parsed
from harness.notebook.outline import TASK_OF, TASKS, VERSION, Task, notebook_of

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


class _TaskAnswer:
    """The answer that `notebook` gives to a task. It runs with working versions of the others."""

    def __init__(self, task: Task, notebook: Scope) -> None:
        self.task, self.lesson, self.notebook = task, lesson_for(task.id), notebook
        self.code = notebook[task.defines]
        self.names = {**self.lesson.props, task.defines: self.code}  # all that a call can use

    def run(self, case: Case, watch: Callable[..., Any] | None = None) -> Outcome:
        return self.within_limits(as_action(case.call, self.names, watch))

    def within_limits(self, action: Callable[[], Any]) -> Outcome:
        with standing_in(self.notebook, self.lesson.supplies):
            return Runner(self.notebook, self.lesson.off_limits).run(action)


def run_checks(task_id: str, notebook: Scope, *, seed: int | None = None) -> Report:
    """Check the answer in `notebook`, a namespace. A seed picks other payloads.

    Each check runs until its first failed case. The report explains only the first of those.
    """
    task = find_task(task_id)
    lesson = lesson_for(task.id)
    report = partial(Report, task.id, seed, checks_passed=0, checks=len(lesson.checks))
    if not callable(notebook.get(task.defines)):
        return report("not_defined", failure=Failure(NOT_DEFINED.format(task.defines)))
    answer, checks_passed = _TaskAnswer(task, notebook), 0
    failure: Failure | None = None
    passed: Case | None = None
    for check in lesson.checks:
        cases = cases_of(task.id, check, seed)
        for case in cases:
            outcome = answer.run(case)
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
        failure = failure or _diagnose(answer, check, case, outcome, passed=passed, later=cases)
        if isinstance(outcome.raised, Endless):
            break  # Each further check would make the student wait as long again.
    return report("failed" if failure else "passed", checks_passed=checks_passed, failure=failure)


def _is_untouched(task: Task, notebook: Scope) -> bool:
    """Whether the cells that last set the starter's names are still the starter."""
    saved = WorkingCopy(notebook_of(task)).saved()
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


def _diagnose(
    answer: _TaskAnswer,
    check: Check,
    case: Case,
    outcome: Outcome,
    *,
    passed: Case | None,
    later: Iterator[Case],
) -> Failure:
    """`passed` is a case that has passed, if any has. `later` has the check's cases after this."""
    code = _mistake(answer, case, outcome)
    if code == "any.no_return" and any(answer.run(each).printed for each in islice(later, 2)):
        code = "any.prints"  # This case may have had nothing to print.
    if passed and not matches(passed.expected, answer.run(passed).got):
        code = answer.lesson.leftovers
    doing = "Your code raised an exception. " if outcome.place else ""
    unnamed = f"{doing}This should hold: {check.__doc__}"
    return Failure(
        problem=MISCONCEPTIONS[code].problem if code else unnamed,
        misconception=code,
        call=case.call,
        got="no end" if isinstance(outcome.raised, Endless) else as_shown(outcome.got),
        expected=as_shown(case.expected),
        line=outcome.slip if code == "any.hidden_error" else described(outcome.place),
        printed=as_shown(outcome.printed) if outcome.printed else "",
        # If the call gives another result each time, a difference says nothing of stand-ins.
        note="" if code == answer.lesson.leftovers else _stand_in_note(answer, case),
    )


def _mistake(answer: _TaskAnswer, case: Case, outcome: Outcome) -> str | None:
    got, error = outcome.got, outcome.raised
    if isinstance(error, Endless | RecursionError):
        return "any.endless"
    if outcome.slip and returned(got):
        return "any.hidden_error"
    if isinstance(error, NameError) and not isinstance(error, UnboundLocalError):
        return "any.unknown_name"
    for name, tell in case.tells.items():
        if matches(tell, got) and (
            not isinstance(tell, Suspect)
            or answer.within_limits(partial(tell.probe, answer.code)).value
        ):
            return name if name.startswith("any.") else f"{answer.task.id}.{name}"
    if matches(_asks_a_plain_pair, got):
        return "any.plain_pair"
    if outcome.place:
        return None
    # What is left is an answer that the case's own line could not use.
    if isinstance(error, AttributeError) and type(error.obj) is answer.code:
        return "any.missing_method"
    if got is not None and not isinstance(error, TypeError):
        return None
    answer.run(case, watch := _Watch(answer.code))
    return "any.prints" if watch.misfit == "any.no_return" and outcome.printed else watch.misfit


def _asks_a_plain_pair(got: Raised) -> bool:
    error = got.error
    if not isinstance(error, AttributeError) or type(error.obj) is not tuple:
        return False
    return error.obj[0] in ("ok", "partial", "aborted") and error.name not in ("finish", "feed")


class _Watch:
    """Sees each call that a case makes to the answer, to learn how the answer does not fit."""

    def __init__(self, answer: Any) -> None:
        self._answer = answer
        self.misfit: str | None = None  # a misconception, if the latest such call showed one

    def __call__(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._answer not in (function, type(getattr(function, "__self__", None))):
            return function(*args, **kwargs)
        self.misfit = None
        try:
            inspect.signature(function).bind(*args, **kwargs)
        except (TypeError, ValueError):  # ValueError: a method with no parameter for `self`.
            self.misfit = "any.signature"
        value = function(*args, **kwargs)
        if value is None:
            self.misfit = "any.no_return"
        elif inspect.isasyncgen(value) or inspect.iscoroutine(value):
            self.misfit = "any.asynchronous"
        return value


def _stand_in_note(answer: _TaskAnswer, case: Case) -> str:
    """A pasted call uses the student's other answers. Warn if its result will then differ."""
    notebook = answer.notebook
    theirs = {
        name: notebook.get(name)
        for name, supplied in answer.lesson.supplies.items()
        if notebook.get(name) is not supplied and name in TASK_OF
    }
    if not theirs:
        return ""
    with standing_in(notebook, {}):
        pasted = Runner(notebook).run(as_action(case.call, answer.names | theirs))
    checked = answer.run(case)
    if type(pasted.raised) is type(checked.raised) and (
        checked.raised is not None or as_shown(pasted.value) == as_shown(checked.value)
    ):
        return ""
    used = f"The check used a working {' and '.join(theirs)}."
    if None in theirs.values():
        return f"{used} Before you paste this call, run the cell that defines yours."
    return f"{used} With yours, the result differs."

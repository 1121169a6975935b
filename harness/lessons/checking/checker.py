"""Check one task: not defined, not attempted, a known misconception, or anything else."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any

from harness.lessons.cases import Case, Check, Lesson, matches, raises, returned
from harness.lessons.checking.calls import as_action
from harness.lessons.checking.diagnosis import diagnose
from harness.lessons.checking.limits import Endless
from harness.lessons.checking.report import Failure, Report
from harness.lessons.checking.runner import Outcome, Runner, clip, described
from harness.lessons.loading import cases_of, lesson_for
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.progress import is_grading, saved_notebook
from harness.notebook.answers import is_starter, starter_of
from harness.notebook.names import names, parsed
from harness.notebook.outline import TASKS, VERSION, Task, notebook_of

Scope = dict[str, Any]

MAX_SHOWN = 240
ANSWERS = {task.defines for task in TASKS.values()}
ENDLESS = raises(Endless)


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
    shown = repr(name) if callable(given) else _shown(given)
    raise UnknownName(f"{shown} is not a task. Name one in quotes: {', '.join(TASKS)}.")


def run_checks(task_id: str, notebook: Scope, *, seed: int | None = None) -> Report:
    """Check the answer in `notebook`, a namespace. A seed picks other payloads."""
    task = find_task(task_id)
    lesson = lesson_for(task.id)
    total = len(lesson.checks)
    if not callable(notebook.get(task.defines)):
        problem = (
            f"There is no function or class called `{task.defines}` yet. Run the cell that defines"
            " it, and fix any error that it shows. For a SyntaxError, check the colons, and that"
            " you wrote `or`, `and`, `not` and `except`, and not `||`, `&&`, `!` or `catch`."
        )
        return Report(task.id, seed, "not_defined", 0, total, Failure(problem))
    scope = {**lesson.props, task.defines: notebook[task.defines]}

    def within_limits(action: Callable[[], Any]) -> Outcome:
        with standing_in(notebook, lesson.supplies):
            return Runner(notebook, lesson.off_limits).run(action)

    def run(case: Case) -> Outcome:
        return within_limits(as_action(case.call, scope))

    passed, failure = 0, None
    earlier: list[Case] = []
    for check in lesson.checks:
        cases = cases_of(task.id, check, seed)
        for case in cases:
            outcome = run(case)
            if type(outcome.raised) is NotImplementedError:  # `input()` can raise a subclass.
                return Report(task.id, seed, "not_attempted", 0, total, _blank(outcome))
            if outcome.borrowed:
                borrowed = Failure(_by_name("any.borrowed"), "any.borrowed", case.call)
                return Report(task.id, seed, "failed", 0, total, borrowed)
            if not matches(case.expected, outcome.got):
                break
            earlier = earlier or [case]
        else:
            passed += 1
            continue
        if failure is None and _is_untouched(task, notebook):
            return Report(task.id, seed, "not_attempted", 0, total, _unchanged(case, outcome))
        if failure is None:
            code = diagnose(task, case, outcome, scope, within_limits)
            if code == "any.no_return" and any(run(c).printed for c in islice(cases, 2)):
                code = "any.prints"  # The first case may have had nothing to print.
            if any(not matches(again.expected, run(again).got) for again in earlier):
                code = lesson.leftovers
            # If the call gives another result each time, a difference says nothing of stand-ins.
            repeats = code != lesson.leftovers
            note = _stand_in_note(lesson, case, run, scope, notebook) if repeats else ""
            failure = _explain(check, case, outcome, code, note)
        if matches(ENDLESS, outcome.got):
            break  # Each further check would make the student wait as long again.
    return Report(task.id, seed, "failed" if failure else "passed", passed, total, failure)


@contextmanager
def standing_in(notebook: Scope, supplies: Mapping[str, Any]) -> Iterator[None]:
    """Swap in working versions of other tasks, and skip any waiting that the answer does."""
    sleep, thread = time.sleep, threading.get_ident()

    def no_wait(seconds: float) -> None:
        if threading.get_ident() != thread:
            sleep(seconds)

    swaps = {name: no_wait for name, value in notebook.items() if value is sleep} | {**supplies}
    before = {name: notebook[name] for name in swaps if name in notebook}
    notebook.update(swaps)
    vars(time)["sleep"] = no_wait
    try:
        yield
    finally:
        vars(time)["sleep"] = sleep
        for name in swaps:
            notebook.pop(name, None)
        notebook.update(before)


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


def _blank(outcome: Outcome) -> Failure:
    problem = (
        "Your cell still reaches `raise NotImplementedError`. Put your code in its place, or"
        " delete the line if your code is already there. Run that cell, then this one."
    )
    return Failure(problem, line=described(outcome.place))


def _unchanged(case: Case, outcome: Outcome) -> Failure:
    problem = (
        "You have not changed this code yet. The call below shows what is wrong with it. Repair"
        " the code, run its cell, and then run this one."
    )
    return Failure(problem, None, case.call, _shown(outcome.got), _shown(case.expected))


def _explain(check: Check, case: Case, outcome: Outcome, code: str | None, note: str) -> Failure:
    doing = "Your code raised an exception. " if outcome.place else ""
    return Failure(
        problem=_by_name(code) if code else f"{doing}This should hold: {check.__doc__}",
        misconception=code,
        call=case.call,
        got="no end" if matches(ENDLESS, outcome.got) else _shown(outcome.got),
        expected=_shown(case.expected),
        line=outcome.slip if code == "any.hidden_error" else described(outcome.place),
        printed=_shown(outcome.printed) if outcome.printed else "",
        note=note,
    )


def _stand_in_note(
    lesson: Lesson, case: Case, run: Callable[[Case], Outcome], scope: Scope, notebook: Scope
) -> str:
    """A pasted call uses the student's other answers. Warn if its result will then differ."""
    theirs = {
        name: notebook.get(name)
        for name, supplied in lesson.supplies.items()
        if notebook.get(name) is not supplied and name in ANSWERS
    }
    if not theirs:
        return ""
    with standing_in(notebook, {}):
        pasted = Runner(notebook).run(as_action(case.call, scope | theirs)).got
    checked = run(case).got
    if type(getattr(pasted, "error", 0)) is type(getattr(checked, "error", 0)) and (
        not returned(checked) or _shown(pasted) == _shown(checked)
    ):
        return ""
    used = f"The check used a working {' and '.join(theirs)}."
    if None in theirs.values():
        return f"{used} Before you paste this call, run the cell that defines yours."
    return f"{used} With yours, the result differs."


def _by_name(code: str) -> str:
    misconception = MISCONCEPTIONS[code]
    return f"{misconception.name}. {misconception.says}"


def _shown(value: Any) -> str:
    try:
        text = repr(value)
    except Exception:
        text = f"a {type(value).__name__} that cannot be printed"
    text = text.encode("utf-8", "backslashreplace").decode("utf-8").replace("\n", "\\n")
    return clip(text, MAX_SHOWN)

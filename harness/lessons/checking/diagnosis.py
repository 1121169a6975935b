"""Explain a failed case, and name its mistake if there is evidence for one. See evidence.py.

To get that evidence, the student's code is run again. Every such run is in this file.
"""

import inspect
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from harness.lessons.cases import Case, Check, Endless, Raised, matches, returned
from harness.lessons.checking.calls import CaseRunner, as_action, standing_in
from harness.lessons.checking.report import Failure, as_shown
from harness.lessons.checking.runner import Outcome, Runner, described
from harness.lessons.evidence import Suspect
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.notebook.outline import TASKS

ANSWERS = {task.defines for task in TASKS.values()}


def diagnose(
    runner: CaseRunner,
    check: Check,
    case: Case,
    outcome: Outcome,
    *,
    passed: Case | None,
    later: Iterator[Case],
) -> Failure:
    """`passed` is a case that has passed, if any has. `later` has the check's cases after this."""
    code = _mistake(runner, case, outcome)
    if code == "any.no_return" and any(runner.run(each).printed for each in islice(later, 2)):
        code = "any.prints"  # This case may have had nothing to print.
    if passed and not matches(passed.expected, runner.run(passed).got):
        code = runner.lesson.leftovers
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
        note="" if code == runner.lesson.leftovers else _stand_in_note(runner, case),
    )


def _mistake(runner: CaseRunner, case: Case, outcome: Outcome) -> str | None:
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
            or runner.within_limits(partial(tell.probe, runner.answer)).value
        ):
            return name if name.startswith("any.") else f"{runner.task.id}.{name}"
    if matches(_asks_a_plain_pair, got):
        return "any.plain_pair"
    if outcome.place:
        return None
    # What is left is an answer that the case's own line could not use.
    if isinstance(error, AttributeError) and type(error.obj) is runner.answer:
        return "any.missing_method"
    if got is not None and not isinstance(error, TypeError):
        return None
    runner.run(case, watch := _Watch(runner.answer))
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


def _stand_in_note(runner: CaseRunner, case: Case) -> str:
    """A pasted call uses the student's other answers. Warn if its result will then differ."""
    notebook = runner.notebook
    theirs = {
        name: notebook.get(name)
        for name, supplied in runner.lesson.supplies.items()
        if notebook.get(name) is not supplied and name in ANSWERS
    }
    if not theirs:
        return ""
    with standing_in(notebook, {}):
        pasted = Runner(notebook).run(as_action(case.call, runner.names | theirs))
    checked = runner.run(case)
    if type(pasted.raised) is type(checked.raised) and (
        checked.raised is not None or as_shown(pasted.value) == as_shown(checked.value)
    ):
        return ""
    used = f"The check used a working {' and '.join(theirs)}."
    if None in theirs.values():
        return f"{used} Before you paste this call, run the cell that defines yours."
    return f"{used} With yours, the result differs."

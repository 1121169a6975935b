"""What a notebook imports: checks, hints and predictions, and the props that tasks use."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import wraps
from typing import Any

from IPython.display import display

from harness.lessons.checking.checker import UnknownName, cells_run, find_task, run_checks
from harness.lessons.checking.report import Report
from harness.lessons.checking.runner import standing_in
from harness.lessons.loading import lesson_for
from harness.lessons.misconceptions import help_steps, hints
from harness.lessons.predictions import QUESTIONS, earlier_choice, keep_choice
from harness.lessons.progress import is_grading
from harness.lessons.props.clients import (
    load_recording,
    pieces_of,
    recorded_client,
    scripted_client,
)
from harness.lessons.props.gates import StreamGate, practice_gate
from harness.lessons.props.transfers import TRANSFER, ScriptedStream, Transfers
from harness.lessons.reuse import answer_to
from harness.notebook.answers import solution_source
from harness.notebook.ipynb import MIME
from harness.room.student import panel
from harness.views import guidance
from harness.views.prediction import Prediction
from harness.views.progress import Below, below_a_check, note_html, report_html
from harness.views.recordings import go_live

__all__ = [
    "TRANSFER",
    "CheckFailed",
    "ScriptedStream",
    "StreamGate",
    "Transfers",
    "check",
    "drill",
    "go_live",
    "hint",
    "join",
    "leave",
    "load_recording",
    "mine",
    "pieces_of",
    "practice_gate",
    "predict",
    "recorded_client",
    "scripted_client",
    "show_solution",
    "with_our_parts",
]

guidance.install()

_latest: dict[str, Report] = {}
_hints_seen: dict[str, int] = {}


class CheckFailed(AssertionError):
    """Stops Run All, and fails the cell for nbgrader. The report above it has the details."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def check(task: str, *, seed: int | None = None) -> None:
    """Check your answer to a task, and show the report. A seed picks other payloads."""
    scope, found = sys._getframe(1).f_globals, find_task(task)
    task = found.id
    report = run_checks(task, scope, seed=seed)
    if task not in _latest or _latest[task].misconception != report.misconception:
        _hints_seen[task] = 0
    _latest[task] = report
    below, steps, bar = Below(), [], None
    if not is_grading():
        with suppress(Exception):  # The verdict never depends on the progress, or on the drawing.
            below = below_a_check(report, cells_run(scope))
        with suppress(Exception):
            if not report.passed:
                steps = help_steps(found, report.misconception)
        bar = _in_the_room(lambda room: room.checked(report))
    bundle = {"text/plain": f"{report.text}\n{below.text}".rstrip(), MIME: report.record()}
    with suppress(Exception):
        bundle["text/html"] = report_html(report, steps, below.html)
    _show(bundle)
    below.show()
    if bar:
        _show(bar)
    if not report.passed:
        raise CheckFailed(f"Stopped here. {report.summary}.")


def hint(task: str) -> None:
    """Show the next of three hints. The first is about the failure that you last saw."""
    task = find_task(task).id
    steps = hints(task, _latest[task].misconception if task in _latest else None)
    if _hints_seen.setdefault(task, 0) < len(steps):
        _hints_seen[task] += 1
        _in_the_room(lambda room: room.attendance.hinted(task))
    seen = _hints_seen[task]
    lines = [f"Hint {n} of {len(steps)}. {step}" for n, step in enumerate(steps[:seen], 1)]
    more = seen < len(steps)
    lines.append("Run this again for more." if more else f'Still stuck? `show_solution("{task}")`')
    _show({"text/plain": "\n".join(lines), "text/html": note_html(lines)})


def show_solution(task: str) -> None:
    """Show a worked answer to a task. It changes nothing in your notebook."""
    source = solution_source(find_task(task))
    _show({"text/plain": source, "text/markdown": f"```python\n{source}\n```"})


def mine(task: str) -> Any:
    """What your saved answer to an earlier task defines, if it passes its check, or else ours.

    It prints which. It runs only the lines of that notebook which the answer needs.
    """
    answer, whose = answer_to(find_task(task))
    print(whose)
    return answer


def with_our_parts(answer: Callable[..., Any]) -> Callable[..., Any]:
    """Your answer to a task, as its check runs it: with our answers to the tasks that it uses."""
    supplies = lesson_for(find_task(answer).id).supplies

    @wraps(answer)
    def run(*args: Any, **options: Any) -> Any:
        with standing_in(answer.__globals__, supplies):
            return answer(*args, **options)

    return run


def predict(name: str) -> object:
    """Ask a question, and explain each choice once you have chosen. Your choice is kept."""
    if name not in QUESTIONS:
        raise UnknownName(f"{name!r} is not a prediction: use one of {', '.join(QUESTIONS)}")

    def keep(chosen: int) -> None:
        keep_choice(name, chosen)
        _in_the_room(lambda room: room.attendance.voted(name, QUESTIONS[name].letters[chosen]))

    _in_the_room(panel.Panel.resume)
    return Prediction(QUESTIONS[name], earlier_choice(name), keep)


def drill() -> object:
    """Deal a handler to judge, break and repair, or go on with the one that you had begun."""
    from harness.views.drill import Drill  # It is slow to import, and one notebook uses it.

    return Drill()


def join(link: str | None = None, name: str = "") -> None:
    """Join the room of a class, for all your notebooks. With no link, show fields to join with.

    It says what the room is sent, which is never your code or your output.
    """
    if not is_grading():
        room = panel.current()
        if link is not None:
            room.join(link, name)
        room.show_form()


def leave() -> None:
    """Leave the room. It deletes your name and your results, and nothing more is sent."""
    if not is_grading():
        room = panel.current()
        room.leave()
        _show({"text/plain": room.status()})


def _in_the_room(action: Callable[[panel.Panel], panel.Output | None]) -> panel.Output | None:
    """Nothing that goes wrong with the room may fail a cell."""
    if not is_grading():
        with suppress(Exception):
            return action(panel.current())
    return None


def _show(bundle: Mapping[str, object]) -> None:
    display(bundle, raw=True)  # type: ignore[no-untyped-call]

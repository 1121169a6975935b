"""What a notebook imports: checks, hints and predictions, and the props that tasks use."""

import sys
from collections.abc import Mapping
from contextlib import suppress

from IPython.display import display

from harness.lessons.answers import solution_source
from harness.lessons.checking.checker import find_task, run_checks
from harness.lessons.checking.report import MIME, Report
from harness.lessons.misconceptions import hints
from harness.lessons.outline import notebook_of
from harness.lessons.predictions import QUESTIONS
from harness.lessons.props.clients import (
    load_recording,
    pieces_of,
    recorded_client,
    scripted_client,
)
from harness.lessons.props.gates import StreamGate, practice_gate
from harness.lessons.props.streams import ScriptedStream
from harness.lessons.props.transfers import TRANSFER, Transfers
from harness.views import guidance
from harness.views import report as draw
from harness.views.live import go_live
from harness.views.prediction import Prediction

__all__ = [
    "TRANSFER",
    "CheckFailed",
    "ScriptedStream",
    "StreamGate",
    "Transfers",
    "check",
    "go_live",
    "hint",
    "load_recording",
    "pieces_of",
    "practice_gate",
    "predict",
    "recorded_client",
    "scripted_client",
    "show_solution",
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
    report = run_checks(task, sys._getframe(1).f_globals, seed=seed)
    if task not in _latest or _latest[task].misconception != report.misconception:
        _hints_seen[task] = 0
    _latest[task] = report
    progress = _progress(task)
    bundle = {"text/plain": f"{report.text}\n{progress}", MIME: report.record()}
    with suppress(Exception):  # The verdict never depends on the drawing.
        bundle["text/html"] = draw.report_html(report, progress)
    _show(bundle)
    if not report.passed:
        raise CheckFailed(f"Stopped here. {report.summary}.")


def hint(task: str) -> None:
    """Show the next of three hints. The first is about the failure that you last saw."""
    find_task(task)
    steps = hints(task, _latest[task].misconception if task in _latest else None)
    seen = _hints_seen[task] = min(_hints_seen.get(task, 0) + 1, len(steps))
    lines = [f"Hint {n} of {len(steps)}. {step}" for n, step in enumerate(steps[:seen], 1)]
    more = seen < len(steps)
    lines.append("Run this again for more." if more else f'Still stuck? `show_solution("{task}")`')
    _show({"text/plain": "\n".join(lines), "text/html": draw.note_html(lines)})


def show_solution(task: str) -> None:
    """Show a worked answer to a task. It changes nothing in your notebook."""
    source = solution_source(find_task(task))
    _show({"text/plain": source, "text/markdown": f"```python\n{source}\n```"})


def predict(name: str) -> object:
    """Ask a question, and explain each choice once you have chosen."""
    if name not in QUESTIONS:
        raise ValueError(f"{name!r} is not a prediction: use one of {', '.join(QUESTIONS)}")
    return Prediction(QUESTIONS[name])


def _progress(task: str) -> str:
    notebook = notebook_of(find_task(task))
    done = [each for each in notebook.tasks if each.id in _latest and _latest[each.id].passed]
    marks = "  ".join(f"{'✓' if each in done else '○'} {each.id}" for each in notebook.tasks)
    return f"This notebook: {len(done)} of {len(notebook.tasks)} done  {marks}"


def _show(bundle: Mapping[str, object]) -> None:
    display(bundle, raw=True)  # type: ignore[no-untyped-call]

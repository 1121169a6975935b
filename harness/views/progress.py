"""What a check shows: its report, and below it the course's tasks and points, and what is next.

The points change with every check in every notebook, so they are never saved. Each kernel has one
widget, which all of its checks show, and which it redraws from the files every few seconds.
A check's own output holds only what stays true. With no ipywidgets, no progress is shown.
"""

import asyncio
import atexit
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from html import escape
from typing import Any, NamedTuple

from IPython.display import display

from harness.lessons.checking.report import Report
from harness.lessons.misconceptions import HelpStep
from harness.lessons.progress import Progress, Standing, after_check, is_grading, so_far
from harness.notebook.folder import on_disk
from harness.notebook.outline import Task
from harness.views.picture import NO_MATH, Html, frame, html, join, prose, tag, view_of

ALONE = "Python cannot read your notebooks here, so this counts only checks since it started."
NOT_SAVED = "Your progress is shown here when you run this check."  # In place of the widget.
REDRAW = 2.0  # seconds
SAVED_ID = "half-sentence-progress"
# In JupyterLab, for a widget that is loading, was not found, or whose kernel has restarted.
HIDES_DEAD_WIDGETS = tag(
    "style.above-widgets",
    Html(
        ".jp-OutputArea-child:has(.hs-above-widgets) ~ :has(> .lm-Panel)"
        ":not(:has(> .lm-Panel .jupyter-widgets:not(.jupyter-widgets-disconnected)))"
        " { display: none }"
    ),
)
BOX = "border-left:4px solid {colour};padding:.3em .9em;margin:.2em 0;line-height:1.5"
SUMMARY = "cursor:pointer;font-weight:bold"
CODE = (
    "margin:.5em 0;padding:.5em .8em;white-space:pre-wrap;overflow-wrap:anywhere;"
    "color:inherit;background:rgba(128,128,128,0.16)"  # It suits any editor's theme, light or dark.
)


def report_html(report: Report, steps: Sequence[HelpStep], progress: str) -> str:
    """`steps` are the help to fold away below the report, and `progress` is markup to follow."""
    parts = [f"<div><strong>{escape(report.headline)}</strong></div>"]
    if report.failure:
        parts.append(f"<div>{prose(report.failure.problem)}</div>")
        if evidence := "\n".join(report.failure.evidence):
            parts.append(_code(evidence))
    parts.append(_folded(steps) or f"<div>{prose(report.footer)}</div>")
    return _bordered([*parts, progress], "success" if report.passed else "warn")


def note_html(lines: list[str]) -> str:
    return _bordered(list(map(_paragraph, lines)), "info")


def _folded(steps: Sequence[HelpStep]) -> str:
    """Each step holds the next, so they open in order. They need no kernel and no script."""
    inner = ""
    for number, (title, words, code) in reversed(list(enumerate(steps, 1))):
        label = f"{'Stuck? ' * (number == 1)}Help {number} of {len(steps)}: {title.lower()}"
        body = "".join(map(_paragraph, words)) + (_code(code) if code else "")
        summary = f'<summary style="{SUMMARY}">{escape(label)}</summary>'
        inner = f"<details>{summary}{body}{inner}</details>"
    return inner


def _paragraph(text: str) -> str:
    return f'<div style="margin:.3em 0">{prose(text)}</div>'


def _code(text: str) -> str:
    return f'<pre style="{CODE}">{escape(text)}</pre>'


def _bordered(parts: list[str], tone: str) -> str:
    style = BOX.format(colour=f"var(--jp-{tone}-color1,gray)")
    return f'<div class="{" ".join(NO_MATH)}" role="status" style="{style}">{"".join(parts)}</div>'


class Below(NamedTuple):
    text: str = ""  # These two join the check's report.
    html: str = ""
    show: Callable[[], None] = lambda: None  # Displays what follows the report.


class _PointsWidget:
    """The widget. Making one takes longer than a check does, so a kernel's checks share one."""

    def __init__(self) -> None:
        self.report: Report | None = None  # of this kernel's latest check
        self.box: Any = None

    def start(self, loop: asyncio.AbstractEventLoop) -> None:
        self.box = _box(SAVED_ID)
        self._follow(loop)
        atexit.register(lambda: self.box.close())  # Or the page shows its last total for ever.

    def checked(self, progress: Progress) -> None:
        if self.box is None:
            self.box = _box(None)
            with suppress(RuntimeError):  # Outside a kernel, there is no event loop.
                loop = asyncio.get_running_loop()
                loop.call_later(REDRAW, self._follow, loop)
        elif self.report is None:
            # After a restart, the page ignores a widget that it knew, unless it is opened anew.
            self.box.close()
            self.box = _box(SAVED_ID)
        self.report = progress.report
        self.box.children[0].value = _progress_html(progress)

    def _follow(self, loop: asyncio.AbstractEventLoop) -> None:
        """Other notebooks' checks run in other kernels, and leave their results in files."""
        began = loop.time()
        with suppress(Exception):  # It would be printed below whichever cell ran last.
            self.box.children[0].value = _progress_html(so_far(self.report))
        # Less often where files are slow to read, as in a browser.
        loop.call_later(REDRAW + min(30 * (loop.time() - began), 8), self._follow, loop)


TALLY = _PointsWidget()


def load_ipython_extension(_: object) -> None:
    """Open the widget as the kernel starts, under the id that every saved check asks for.

    So a notebook that is opened again shows the progress before any cell has run.
    """
    if not is_grading():
        TALLY.start(asyncio.get_event_loop())


def below_a_check(report: Report, cells_run: Sequence[str]) -> Below:
    now = after_check(report, cells_run)
    text, link = _following(now)
    try:
        TALLY.checked(now)
    except ImportError:
        return Below(text, link)
    output = {**view_of(TALLY.box), "text/plain": NOT_SAVED}
    return Below(text, link + HIDES_DEAD_WIDGETS, partial(display, output, raw=True))


def _box(model_id: str | None) -> Any:
    return frame(html(), model_id=model_id).add_class("hs-slim")


def _following(progress: Progress) -> tuple[str, str]:
    """As text and as markup. It is saved, since JupyterLab does not follow a link in a widget."""
    standing = progress.following
    if not (standing and progress.report and progress.report.passed):
        return "", ""
    words, title = "After this notebook comes ", _title(standing)
    link = tag("a", title, href=on_disk(standing.notebook.path).name)
    return f"  {words}{title}.", tag("div", words, link, ".")


def _progress_html(progress: Progress) -> Html:
    rows = [f"{_total(progress)} {_next(progress)}", join(_groups(progress)), *_notes(progress)]
    return tag("div.tally", *(tag("div", row) for row in rows))


def _total(progress: Progress) -> str:
    counted = progress.course or [each for each in [progress.here] if each]
    tasks = sum(len(each.notebook.tasks) for each in counted)
    done = tasks - sum(len(each.left) for each in counted)
    points, most = sum(e.points for e in counted), sum(e.counted.points for e in counted)
    what = "Course tasks" if progress.course else "This notebook's tasks"
    marks = f", {points} of {most} points" if most else ""
    return f"{what} so far: {done} of {tasks} done{marks}."


def _groups(progress: Progress) -> Iterator[Html]:
    for each in progress.course:
        yield _group(f"{_number(each)}:", each, each.notebook.tasks)
    if (here := progress.here) and here not in progress.course:
        free = "" if here.notebook.points else " (no points)"
        yield _group(f"{here.notebook.title}{free}:", here, here.notebook.tasks)
    if here and here.notebook.deeper:
        yield _group("Extra (no points):", here, here.notebook.deeper)


def _group(label: str, standing: Standing, tasks: tuple[Task, ...]) -> Html:
    marks = (
        tag("strong", f"✓ {task.id}") if task.id in standing.passed else f"○ {task.id}"
        for task in tasks
    )
    return join([tag("span", label, *(join([" ", mark]) for mark in marks)), " "])


def _next(progress: Progress) -> str:
    standing = progress.next
    if standing is None and progress.course:
        return "Next: save your notebooks, and hand them in."
    if standing is None:
        return "Every task here has passed."
    where = "this notebook" if standing == progress.here else _title(standing)
    return f'Next task: "{standing.left[0].id}", in {where}.'


def _notes(progress: Progress) -> list[str]:
    if not progress.course:
        return [ALONE]
    notes = [
        f"Save notebook {_number(each)}: an answer that passed is not in its file."
        for each in progress.course
        if each.unsaved and each != progress.here
    ]
    notes += [
        f"Notebook {_number(each)} keeps the points that its answers earned before the update."
        for each in progress.course
        if each.counted != each.notebook
    ]
    report, here = progress.report, progress.here
    if report and here and not report.passed and report.task in here.passed:
        notes.append(f'The task "{report.task}" passed earlier, and that still counts.')
    return notes


def _title(standing: Standing) -> str:
    return f"notebook {_number(standing)}, {standing.notebook.title}"


def _number(standing: Standing) -> int:
    return int(standing.notebook.stem.partition("_")[0])

"""The lines below a check: the whole course's tasks and points, and what is next."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from harness.lessons.checking.report import Report
from harness.lessons.filenames import on_disk
from harness.lessons.outline import Task
from harness.lessons.progress import Progress, Standing, after_check
from harness.views.markup import Html, join, tag

# Inline, since an untrusted notebook keeps no other styles. The text has the editor's own colour.
QUIET = (
    "margin-top:6px;padding-top:4px;font-size:13px;opacity:0.8;"
    "border-top:1px solid rgba(128,128,128,0.3)"
)
PASSED = "font-weight:bold"
GROUP = "display:inline-block;margin-right:14px"
ALONE = "Python cannot read your notebooks here, so this counts only checks since it started."


class Below(NamedTuple):
    text: str = ""  # These two join the check's report.
    html: str = ""
    show: Callable[[], None] = lambda: None  # Displays what follows the report.


def below_a_check(report: Report, cells_run: Sequence[str]) -> Below:
    now = after_check(report, cells_run)
    return Below(progress_text(now), progress_html(now))


def progress_text(progress: Progress) -> str:
    groups = (f"  {label} {'  '.join(marks)}" for label, marks in _groups(progress))
    return "\n".join([_total(progress), *groups, "".join(_next(progress)), *_notes(progress)])


def progress_html(progress: Progress) -> Html:
    words, title = _next(progress)
    link: str = title
    if title and progress.next and progress.next.found:
        up = "../" if progress.here.notebook.folder else ""
        link = tag("a", title, href=on_disk(up / progress.next.notebook.path).as_posix())
    groups = (
        join([tag("span", label, *map(_mark, marks), style=GROUP), " "])
        for label, marks in _groups(progress)
    )
    rows = [join([_total(progress), " ", words, link]), join(groups), *_notes(progress)]
    return tag("div.progress", *(tag("div", row) for row in rows), style=QUIET)


def _mark(mark: str) -> Html:
    return join([" ", tag("span", mark, style=PASSED) if mark.startswith("✓") else mark])


def _total(progress: Progress) -> str:
    counted = progress.course or (progress.here,)
    tasks = sum(len(each.notebook.tasks) for each in counted)
    done = tasks - sum(len(each.left) for each in counted)
    points, most = sum(e.points for e in counted), sum(e.counted.points for e in counted)
    what = "Course tasks" if progress.course else "This notebook's tasks"
    marks = f", {points} of {most} points" if most else ""
    return f"{what} so far: {done} of {tasks} done{marks}."


def _groups(progress: Progress) -> list[tuple[str, list[str]]]:
    def marks(standing: Standing, tasks: tuple[Task, ...]) -> list[str]:
        return [f"{'✓' if task.id in standing.passed else '○'} {task.id}" for task in tasks]

    here = progress.here
    groups = [(f"{_number(each)}:", marks(each, each.notebook.tasks)) for each in progress.course]
    if here not in progress.course:
        free = "" if here.notebook.points else " (no points)"
        groups.append((f"{here.notebook.title}{free}:", marks(here, here.notebook.tasks)))
    if any(task.id == progress.report.task for task in here.notebook.deeper):
        groups.append(("Go deeper (no points):", marks(here, here.notebook.deeper)))
    return groups


def _next(progress: Progress) -> tuple[str, str]:
    """What to do, and then the name of the notebook to open, if that is another one."""
    standing = progress.next
    if standing is None and progress.course:
        return "Next: save your notebooks, and hand them in.", ""
    if standing is None:
        return "Every task here has passed.", ""
    task = standing.left[0].id
    if standing == progress.here:
        return f'Next task: "{task}", in this notebook.', ""
    title = f"notebook {_number(standing)}, {standing.notebook.title}"
    return f'After this notebook, the next task is "{task}", in ', title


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
    if not progress.report.passed and progress.report.task in progress.here.passed:
        notes.append(f'The task "{progress.report.task}" passed earlier, and that still counts.')
    return notes


def _number(standing: Standing) -> int:
    return int(standing.notebook.stem.partition("_")[0])

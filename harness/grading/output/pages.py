"""Each student's feedback, and the class report. Both are one file, with no script in it."""

import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.grading.output.marks import StudentMark, TaskMark
from harness.grading.output.returned import Returned
from harness.grading.versions import graded, versions
from harness.jobs.files import write_whole
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.outline import VERSION, Task

OUTCOMES = ("full marks", "tried", "not attempted", "not graded")
COMMONEST = 5
NAMED_AT_ONCE = 8

TEMPLATES = Environment(
    loader=PackageLoader("harness.grading.output"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["points"] = lambda score: "–" if score is None else f"{round(score, 2):g}"
TEMPLATES.globals["current"] = VERSION


def write_feedback(path: Path, marked: StudentMark) -> None:
    _write(path, "feedback.html", marked=marked, student=marked.student)


def write_report(
    path: Path,
    marks: list[StudentMark],
    unsandboxed: str,
    strays: list[str],
    *,
    returned: Returned | None = None,
    orphans: Sequence[str] = (),
) -> None:
    scored = [(each.score, each.max_score) for each in marks if each.score is not None]
    maxima = {each.max_score for each in marks}
    max_score = maxima.pop() if len(maxima) == 1 else None  # If they differ, we give percentages.
    scores = [score if max_score else 100 * score / most for score, most in scored]
    attempts = [task for each in marks for task in each.tasks]
    used = versions_used(marks)
    tasks = [
        (task, courses if len(courses) < len(used) else [], _tally(tried))
        for task, courses in _tasks(list(used)).items()
        if (tried := [each for each in attempts if each.task == task])
    ]
    students: Counter[str] = Counter()
    where: dict[str, dict[str, None]] = {}
    for each in marks:
        codes = {t.task.id: t.result.misconception for t in each.tasks if t.result}
        known = {task: code for task, code in codes.items() if code and code in MISCONCEPTIONS}
        students.update(list(dict.fromkeys(known.values())))
        for task, code in known.items():
            where.setdefault(code, {})[task] = None
    behind = [each for each in marks if each.score is not None and each.score < each.max_score / 2]
    _write(
        path,
        "report.html",
        marks=marks,
        median=statistics.median(scores) if scores else None,
        max_score=max_score,
        used=used,
        statuses=Counter(each.status for each in marks),
        tasks=tasks,
        outcomes=OUTCOMES,
        misconceptions=[
            (MISCONCEPTIONS[code], count, where[code])
            for code, count in students.most_common(COMMONEST)
        ],
        review=[each for each in marks if each.status == "needs_review"],
        behind=sorted(behind, key=lambda each: each.score or 0),
        named_at_once=NAMED_AT_ONCE,
        unsandboxed=unsandboxed,
        strays=strays,
    )


def versions_used(marks: list[StudentMark]) -> dict[str, int]:
    """How many students are marked on each version, wholly or in part. The newest is first."""
    counts = Counter(course for each in marks for course in each.courses)
    return {course: counts[course] for course in versions() if counts[course]}


def _tasks(courses: list[str]) -> dict[Task, list[str]]:
    """The versions that have each task. A task with other points is another task."""
    found: dict[Task, list[str]] = {}
    for same_stem in zip(*map(graded, courses), strict=True):
        for notebook in same_stem:
            for task in notebook.tasks:
                found.setdefault(task, []).append(notebook.course)
    return found


def _tally(attempts: list[TaskMark]) -> dict[str, float | None]:
    scores = [each.score for each in attempts if each.score is not None]
    counts = Counter(map(_outcome, attempts))
    mean = round(statistics.fmean(scores), 1) if scores else None
    return {"mean": mean, **{outcome: counts[outcome] for outcome in OUTCOMES}}


def _outcome(attempt: TaskMark) -> str:
    if attempt.score is None:
        return "not graded"
    if attempt.score >= attempt.task.points:
        return "full marks"
    return "not attempted" if attempt.outcome == "not attempted" else "tried"


def _write(path: Path, template: str, **values: object) -> None:
    write_whole(path, TEMPLATES.get_template(template).render(values).encode("utf-8", "replace"))

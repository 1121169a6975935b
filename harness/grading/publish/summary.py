"""The class in figures, for the report: its median, each task's results, and what to reteach."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from harness.grading.records.marks import Credit, StudentMark, TaskMark
from harness.lessons.misconceptions import MISCONCEPTIONS, Misconception
from harness.notebook.outline import Task, graded, versions

COMMONEST = 5


class Tally(NamedTuple):
    task: Task
    only_in: list[str]  # The versions that have it, unless all in use do.
    mean: float | None
    credits: Counter[Credit]


def versions_used(marks: Sequence[StudentMark]) -> dict[str, int]:
    """How many students are marked on each version, wholly or in part. The newest is first."""
    counts = Counter(course for each in marks for course in each.courses)
    return {course: counts[course] for course in versions() if counts[course]}


def median(marks: Sequence[StudentMark]) -> tuple[float | None, int | None]:
    """And what it is out of. If students' maxima differ, that is None, and it is a percentage."""
    maxima = {each.max_score for each in marks}
    out_of = maxima.pop() if len(maxima) == 1 else None
    scores = [
        each.score if out_of else 100 * each.score / each.max_score
        for each in marks
        if each.score is not None
    ]
    return statistics.median(scores) if scores else None, out_of


def tallies(marks: Sequence[StudentMark]) -> list[Tally]:
    """In the course's order. A task with other points is another task."""
    used = versions_used(marks)
    courses: dict[Task, list[str]] = defaultdict(list)
    for same_stem in zip(*map(graded, used), strict=True):
        for notebook in same_stem:
            for task in notebook.tasks:
                courses[task].append(notebook.course)
    given: dict[Task, list[TaskMark]] = defaultdict(list)
    for each in (each for marked in marks for each in marked.tasks):
        given[each.task].append(each)
    found = []
    for task in filter(given.get, courses):
        scores = [each.score for each in given[task] if each.score is not None]
        only_in = courses[task] if len(courses[task]) < len(used) else []
        mean = statistics.fmean(scores) if scores else None
        found.append(Tally(task, only_in, mean, Counter(each.credit for each in given[task])))
    return found


def misconceptions(marks: Sequence[StudentMark]) -> list[tuple[Misconception, int, list[str]]]:
    """The commonest, each with how many students showed it, and in which tasks."""
    students: Counter[str] = Counter()
    where: dict[str, dict[str, None]] = defaultdict(dict)
    for each in marks:
        codes = {t.task.id: t.result.misconception for t in each.tasks if t.result}
        known = {task: code for task, code in codes.items() if code and code in MISCONCEPTIONS}
        students.update(list(dict.fromkeys(known.values())))
        for task, code in known.items():
            where[code][task] = None
    return [
        (MISCONCEPTIONS[code], count, list(where[code]))
        for code, count in students.most_common(COMMONEST)
    ]

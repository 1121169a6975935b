"""How long each task really took. It has no names."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from statistics import median

from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.plan import ORDER, SLOTS
from harness.room.board.facts import Lesson, Student

MOVE_ON = 0.75  # the share of the room that should have passed


class Timing:
    def __init__(self, lesson: Lesson, task: str) -> None:
        students, started = lesson.students.values(), lesson.started or 0.0
        records = [student.task(task) for student in students]
        self.task, self.slot = task, SLOTS.get(task)
        self.left, self.enough = left_at(lesson, task), enough_at(lesson, task)
        self.tried = sum(record.is_tried for record in records)
        self.passed = sum(record.is_done for record in records)
        self.fails = sum(record.fails for record in records)
        self.hints = sum(record.hints for record in records)
        self.mistakes = Counter(  # each student's last
            MISCONCEPTIONS[r.mistake].name for r in records if r.mistake in MISCONCEPTIONS
        )
        took = (_minutes(student, task, started) for student in students)
        self.minutes = sorted(minutes for minutes in took if minutes is not None)
        self.median = median(self.minutes) if self.minutes else None
        self.most = _at_the_mark(self.minutes)


def timings(lesson: Lesson) -> list[Timing]:
    """For each task of the plan, and each other task that someone tried."""
    every = (Timing(lesson, task) for task in ORDER)
    return [timing for timing in every if timing.slot or timing.tried]


def left_at(lesson: Lesson, task: str) -> float | None:
    """The minute at which the instructor moved the class on from this task."""
    return next((to[1] for on, to in pairwise(lesson.route) if on[0] == task), None)


def enough_at(lesson: Lesson, task: str) -> float | None:
    """The minute by which enough had passed, of those who joined before the class moved on."""
    left = left_at(lesson, task)
    until = math.inf if left is None else (lesson.started or 0) + 60 * left
    there = (each.task(task).done_at for each in lesson.students.values() if each.joined <= until)
    enough = _at_the_mark(math.inf if at is None else at for at in there)
    return None if enough == math.inf else lesson.minute(enough)


def _at_the_mark(values: Iterable[float]) -> float | None:
    ordered = sorted(values)
    return ordered[math.ceil(MOVE_ON * len(ordered)) - 1] if ordered else None


def _minutes(student: Student, task: str, started: float) -> float | None:
    """To their first pass: from their last pass or vote before it, or from joining or the start."""
    passed = student.task(task).done_at or 0
    steps = [r.done_at for r in student.records.values() if r.done_at and r.done_at < passed]
    return (passed - max(started, *steps)) / 60 if steps and started < passed else None

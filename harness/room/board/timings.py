"""How long each task really took. It has no names."""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import median

from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.plan import SLOTS, Slot
from harness.room.board.state import MOVE_ON, ORDER, Room, Student


@dataclass(frozen=True)
class Timing:
    task: str
    slot: Slot | None
    finished: float | None  # the minute at which the room reached the mark, or moved on
    tried: int
    passed: int
    minutes: list[float]  # for each student who could be timed, in order
    fails: int
    hints: int
    mistakes: Counter[str]  # each student's last

    @property
    def median(self) -> float | None:
        return median(self.minutes) if self.minutes else None

    @property
    def most(self) -> float | None:
        """The time within which the share MOVE_ON of them had passed."""
        return self.minutes[math.ceil(MOVE_ON * len(self.minutes)) - 1] if self.minutes else None


def timings(room: Room) -> list[Timing]:
    """For each task of the plan, and each other task that someone tried."""
    every = (_timing(room, task) for task in ORDER)
    return [timing for timing in every if timing.slot or timing.tried]


def _timing(room: Room, task: str) -> Timing:
    students = room.students.values()
    records = [student.task(task) for student in students]
    took = (_minutes(student, task, room.lesson.started or 0) for student in students)
    return Timing(
        task,
        SLOTS.get(task),
        room.lesson.finished.get(task),
        tried=sum(record.is_tried for record in records),
        passed=sum(record.is_done for record in records),
        minutes=sorted(minutes for minutes in took if minutes is not None),
        fails=sum(record.fails for record in records),
        hints=sum(record.hints for record in records),
        mistakes=Counter(
            MISCONCEPTIONS[r.mistake].name for r in records if r.mistake in MISCONCEPTIONS
        ),
    )


def _minutes(student: Student, task: str, started: float) -> float | None:
    """To their first pass: from their last pass or vote before it, or from joining or the start."""
    passed = student.task(task).done_at or 0
    steps = [r.done_at for r in student.records.values() if r.done_at and r.done_at < passed]
    return (passed - max(started, *steps)) / 60 if steps and started < passed else None

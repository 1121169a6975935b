"""What the board says of a class at one moment, and how long each task took."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from statistics import median

from harness.lessons.misconceptions import MISCONCEPTIONS, Misconception
from harness.lessons.plan import ASKS, ORDER, SLOTS, STEPS, WHEN_LATE, Drop
from harness.lessons.predictions import QUESTIONS
from harness.notebook.outline import TASKS
from harness.room.board.facts import NOTHING, Attendee, Meeting
from harness.room.records import NOT_BEGUN, vote_key
from harness.system.text import escaped

STUCK = 3  # checks in a row that failed in the same way
QUIET = 6 * 60  # seconds
LATE = 2  # minutes
NEXT, PREVIOUS = dict(pairwise(ORDER)), dict(pairwise(reversed(ORDER)))
MOVE_ON = 0.75  # the share of the room that should have passed


class Person:
    """`task` is their latest. They are `stuck` on one until they pass it, or try a later one."""

    def __init__(self, who: str, student: Attendee, seen: Counter[str]) -> None:
        self.id, self.student, name = who, student, escaped(student.name, keep_layout=True)
        seen[name] += 1
        self.name = f"{name} ({seen[name]})" if seen[name] > 1 else name
        self.task, self.stuck, latest, went_on = "", "", -1.0, 0.0
        for task in reversed(TASKS):
            if (record := student.task(task)).result:
                at = record.at if record.done_at is None else record.done_at
                if at > latest:
                    self.task, latest = task, at
                if record.is_failing and record.repeats >= STUCK and at >= went_on:
                    self.stuck, went_on = task, at
                if record.is_tried:
                    went_on = max(went_on, at)
        self.repeats = student.task(self.stuck).repeats
        self.is_working = latest > 0 and student.task(self.task).is_tried

    def marks(self, tasks: list[str]) -> str:
        records = map(self.student.task, tasks)
        return "".join("✓" if each.is_done else "✗" if each.fails else "○" for each in records)

    def doing(self, task: str) -> str:
        if not (record := self.student.task(task)).is_failing:
            return f"Passed `{task}`" if task else "No check yet"
        if record.mistake in MISCONCEPTIONS:
            return f"`{task}`: {MISCONCEPTIONS[record.mistake].name}"
        unnamed = record.mistake if record.mistake in NOT_BEGUN else "no named mistake"
        return f"`{task}`: {unnamed.replace('_', ' ')}"


class BoardReading:
    """The share and the votes are those of the task `shown`, which may be a look back. All else is
    about the `task` that the class is on."""

    def __init__(self, lesson: Meeting, now: float) -> None:
        self._lesson, self._now, self.minute, seen = lesson, now, lesson.minute(now), Counter[str]()
        self.everyone = [Person(who, student, seen) for who, student in lesson.students.items()]
        self.size, self.shown = len(self.everyone), lesson.moves[-1].target
        self.task, arrived = lesson.route[-1]
        self.slot, self.notebook = SLOTS.get(self.task), STEPS[self.shown]
        self._began = max(arrived, self.slot.start if self.slot else 0)  # Talk may come first.
        self._spent = max(0.0, (self.minute or 0) - self._began)
        self.before, self.after = PREVIOUS.get(self.shown), NEXT.get(self.shown)
        self.marked = ORDER[: max(len(SLOTS), ORDER.index(self.task) + 1)]
        reached = ORDER[ORDER.index(self.shown) :: -1]  # A later question would spoil its task.
        asked = (ASKS[task] for task in reached if task in ASKS and STEPS[task] == self.notebook)
        self.prediction = next(asked, "")
        self.question = QUESTIONS.get(self.prediction)
        self.revealed, key = lesson.is_revealed(self.prediction), vote_key(self.prediction)
        self.votes = Counter(s.records.get(key, NOTHING).result for s in lesson.students.values())
        self.further, self._there = self._further()
        self.voted = self.size - self.votes[""]

    def passed(self, task: str) -> int:
        return sum(person.student.task(task).is_done for person in self.everyone)

    def is_ready(self, task: str) -> bool:
        return self.passed(task) >= MOVE_ON * self.size > 0

    def _further(self) -> tuple[str, int]:
        """The last later task that more than half have reached, if any, and how many have. An
        optional task counts only once no other is left."""
        working = Counter(person.task for person in self.everyone if person.is_working)
        later, there = ORDER[ORDER.index(self.task) + 1 :], 0
        for task in reversed([task for task in later if task in SLOTS] or later):
            if (there := there + working[task]) > self.size / 2:
                return task, there
        return "", 0

    @property
    def suggestion(self) -> tuple[str | None, str] | None:
        """Where to move the class, and why."""
        if further := self.further:
            return further, f"Move on: {self._there} of {self.size} are on `{further}`, or further."
        if self.is_ready(self.task):
            return NEXT.get(self.task), f"✓ Ready to move on: {MOVE_ON:.0%} or more have passed."
        if self.slot and self._spent >= self.slot.end - self.slot.start:
            return NEXT.get(self.task), "Move on: this task has had its time."
        return None

    @cached_property
    def behind(self) -> int:
        """By how many minutes this task began or ended late, or the next is overdue."""
        if self.minute is None or self.slot is None:
            return 0
        if further := SLOTS.get(self.further):  # Nobody said when it began, so only its end counts.
            late = self.minute - further.end
        elif not self.is_ready(self.task):
            late = max(self._began - self.slot.start, self.minute - self.slot.end)
        else:
            due = SLOTS.get(NEXT.get(self.task, ""))
            finished = _enough_at(self._lesson, self.task, self._lesson.left.get(self.task)) or 0
            late = max(finished - self.slot.end, self.minute - due.start if due else 0)
        return int(late) if late >= LATE else 0

    @property
    def quiet(self) -> list[Person]:
        """One who has passed is only waiting, until enough have. Then the notebook leads on."""
        due, after = [self.task], NEXT.get(self.task, "")
        if after in SLOTS and STEPS[after] == STEPS[self.task] and self.is_ready(self.task):
            due.append(after)
        start = self._lesson.started or 0
        silent = (p for p in self.everyone if max(p.student.heard, start) < self._now - QUIET)
        return [p for p in silent if not all(p.student.task(task).is_done for task in due)]

    @property
    def commonest(self) -> tuple[Misconception, str, int] | None:
        """Of the mistakes that students are making now: the mistake, its task, and how many."""
        now = ((task := p.stuck or p.task, p.student.task(task)) for p in self.everyone)
        counts = Counter((record.mistake, task) for task, record in now if record.is_failing)
        named = (each for each in counts.most_common() if each[0][0] in MISCONCEPTIONS)
        return next(((MISCONCEPTIONS[id_], task, n) for (id_, task), n in named), None)

    @property
    def drops(self) -> list[Drop]:
        """The first that is still ahead, and then the next, until the class would be on time."""
        drops, behind, ahead = list[Drop](), self.behind, ORDER[ORDER.index(self.task) :]
        for drop in WHEN_LATE:
            saves = int(drop.saves - self._spent) if drop.task == self.task else drop.saves
            is_left = drop.task in ahead and saves > 0 and not self.is_ready(drop.task)
            if is_left and sum(each.saves for each in drops) < behind:
                drops.append(drop._replace(saves=saves))
        return drops


class Timing:
    """How long one task really took. It has no names."""

    def __init__(self, lesson: Meeting, task: str, left: float | None) -> None:
        students, started = lesson.students.values(), lesson.started or 0.0
        records = [student.task(task) for student in students]
        self.task, self.slot = task, SLOTS.get(task)
        self.left, self.enough = left, _enough_at(lesson, task, left)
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


def timings(lesson: Meeting) -> list[Timing]:
    """For each task of the plan, and each other task that someone tried."""
    left = lesson.left
    every = (Timing(lesson, task, left.get(task)) for task in ORDER)
    return [timing for timing in every if timing.slot or timing.tried]


def _enough_at(lesson: Meeting, task: str, left: float | None) -> float | None:
    """The minute by which enough had passed, of those who joined before the class moved on."""
    until = math.inf if left is None else (lesson.started or 0) + 60 * left
    there = (each.task(task).done_at for each in lesson.students.values() if each.joined <= until)
    enough = _at_the_mark(math.inf if at is None else at for at in there)
    return None if enough == math.inf else lesson.minute(enough)


def _at_the_mark(values: Iterable[float]) -> float | None:
    ordered = sorted(values)
    return ordered[math.ceil(MOVE_ON * len(ordered)) - 1] if ordered else None


def _minutes(student: Attendee, task: str, started: float) -> float | None:
    """To their first pass: from their last pass or vote before it, or from joining or the start."""
    passed = student.task(task).done_at or 0
    steps = [r.done_at for r in student.records.values() if r.done_at and r.done_at < passed]
    return (passed - max(started, *steps)) / 60 if steps and started < passed else None

"""What the room knows, and each way in which that changes. There is no I/O here."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from harness.lessons.needs import code_cells
from harness.lessons.outline import CHECKED_TASK, EXTRAS, GRADED, NOTEBOOKS, material
from harness.lessons.plan import SLOTS
from harness.lessons.saved import PREDICTS
from harness.room.records import HELP, Letter, Record, task_key, tidy_name, vote_key

MOVE_ON = 0.75  # the share of the room that should have passed
AWAY = 30 * 60  # seconds of silence, after which a student no longer counts in a share
LETTERS = "bcdfghjkmnpqrstvwxz23456789"  # None looks like another, and they spell no word.
# Each task with its notebook, in the order of the half day.
STEPS = {
    **{task.id: notebook for notebook in GRADED for task in notebook.tasks},
    **{task.id: notebook for notebook in GRADED for task in notebook.deeper},
    **{task.id: notebook for notebook in EXTRAS for task in notebook.tasks},
}
ORDER = list(STEPS)


def _predictions() -> Iterator[tuple[str, str]]:
    for notebook in NOTEBOOKS:
        above = ""
        for cell, source in code_cells(material("notebooks") / notebook.path).items():
            above += source
            if cell in CHECKED_TASK:
                yield from ((CHECKED_TASK[cell], name) for name in PREDICTS.findall(above))
                above = ""


ASKS = dict(_predictions())  # For a task: the prediction that is made on the way to its check.
NOTHING = Record()


@dataclass
class Student:
    name: str
    records: dict[str, Record] = field(default_factory=dict)  # with times on the room's clock
    stamps: dict[str, float] = field(default_factory=dict)  # each one's time on the student's
    heard: float = 0.0  # when they last did anything
    asked: float | None = None  # since when they have waited for a helper

    def task(self, task: str) -> Record:
        return self.records.get(task_key(task), NOTHING)

    def vote(self, question: str) -> Record:
        return self.records.get(vote_key(question), NOTHING)

    def is_present(self, now: float) -> bool:
        return self.heard > now - AWAY

    def has_begun(self, tasks: list[str], since: float) -> bool:
        """By trying one of these tasks, or by a vote on the way to it."""
        votes = (self.vote(ASKS[task]) for task in tasks if task in ASKS)
        return any(each.is_tried and each.at > since for each in (*map(self.task, tasks), *votes))

    def take(self, letter: Letter, now: float) -> None:
        def on_our_clock(theirs: float) -> float:
            return max(0.0, min(now, now - (letter.now - theirs))) if theirs else 0.0

        self.name = tidy_name(letter.name)
        for key, record in letter.records.items():
            if record.at > self.stamps.get(key, 0):
                done_at = self.records.get(key, NOTHING).done_at
                if done_at is None and record.done_at is not None:
                    done_at = on_our_clock(record.done_at)
                at, self.stamps[key] = on_our_clock(record.at), record.at
                self.records[key] = replace(record, at=at, done_at=done_at)
                self.heard = max(self.heard, at)
                if key == HELP:  # Asking again does not lose their place.
                    self.asked = (self.asked or at) if record.result == "asked" else None


@dataclass
class Lesson:
    """Where the class is."""

    task: str = ORDER[0]
    started: float | None = None  # when the clock was at minute 0
    finished: dict[str, float] = field(default_factory=dict)  # the minute, for each task
    revealed: list[str] = field(default_factory=list)
    held: float = 0.0  # What students did before this time does not move the board on.

    def __post_init__(self) -> None:
        if self.task not in STEPS:  # It was dropped from the course after this room was saved.
            self.task = next((task for task in ORDER if task not in self.finished), ORDER[-1])

    def minute(self, now: float) -> float | None:
        return None if self.started is None else (now - self.started) / 60

    def set_clock(self, minute: int, now: float) -> None:
        self.started = now - minute * 60
        if minute == 0:  # Forget any trial run.
            self.task, self.finished, self.revealed, self.held = ORDER[0], {}, [], now

    def go_to(self, task: str, now: float) -> None:
        old, new = ORDER.index(self.task), ORDER.index(task)
        self.task = task
        self.finish(ORDER[old:new], now)
        if new < old:
            self.held = now
            self.finished = {t: at for t, at in self.finished.items() if t in ORDER[:new]}

    def finish(self, tasks: Iterable[str], now: float) -> None:
        if (minute := self.minute(now)) is not None:
            self.finished = dict.fromkeys(tasks, minute) | self.finished


@dataclass
class Links:
    code: str = field(default_factory=lambda: "".join(secrets.choice(LETTERS) for _ in range(8)))
    board: str = field(default_factory=lambda: secrets.token_hex(16))
    # The whole room can read the projector's address bar, so that view has a key of its own.
    screen: str = field(default_factory=lambda: secrets.token_hex(16))
    port: int = 0


@dataclass
class Room:
    links: Links = field(default_factory=Links)
    lesson: Lesson = field(default_factory=Lesson)
    students: dict[str, Student] = field(default_factory=dict)  # by id, in the order of joining

    def take(self, who: str, letter: Letter, now: float) -> None:
        if not letter.name:
            self.students.pop(who, None)
            return
        self.students.setdefault(who, Student(letter.name)).take(letter, now)

    def present(self, now: float) -> list[Student]:
        return [student for student in self.students.values() if student.is_present(now)]

    def follow(self, now: float) -> None:
        """Note when the room reaches the mark, and move on when the room does.

        After the mark, that is when more than half have begun a later task. Before it, more must
        have, so that fast students do not take the board away from a task that the rest are on.
        """
        lesson, present = self.lesson, self.present(now)
        while present:
            passed = sum(student.task(lesson.task).is_done for student in present) / len(present)
            if passed >= MOVE_ON:
                lesson.finish([lesson.task], now)
            later = [task for task in ORDER[ORDER.index(lesson.task) + 1 :] if task in SLOTS]
            gone = sum(student.has_begun(later, lesson.held) for student in present) / len(present)
            if gone < MOVE_ON and not (passed >= MOVE_ON and gone > 0.5):
                return
            lesson.go_to(later[0], now)

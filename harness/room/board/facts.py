"""What each student did and when, and what the instructor pressed and when. There is no I/O here.

No conclusion is stored. The clock, the class's task and every figure are worked out from these
facts each time, so a look back changes nothing, and a corrected clock corrects them all.
"""

import re
import secrets
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from harness.lessons.plan import ORDER
from harness.lessons.predictions import QUESTIONS
from harness.room.records import HELP, JOINED, Message, Record, task_key, tidy_name

OVER = 2 * 3600  # seconds in which nobody does anything, after which a class is over
LETTERS = "bcdfghjkmnpqrstvwxz23456789"  # None looks like another, and they spell no word.
NOTHING = Record()


@dataclass
class Attendee:
    name: str
    since: float = 0.0  # when they joined this class, on their own clock
    records: dict[str, Record] = field(default_factory=dict)  # with times on the room's clock
    stamps: dict[str, float] = field(default_factory=dict)  # each one's time on their own
    heard: float = 0.0  # when they last did anything
    asked: float | None = None  # when they called for help, unless they took that back
    helped: float = 0.0  # when a helper last pressed Helped

    @property
    def joined(self) -> float:
        return self.records.get(JOINED, NOTHING).done_at or 0.0

    @property
    def is_waiting(self) -> bool:
        return self.asked is not None and self.asked > self.helped

    def task(self, task: str) -> Record:
        return self.records.get(task_key(task), NOTHING)

    def take(self, message: Message, now: float) -> None:
        self.name = tidy_name(message.name)
        for key, sent in message.records.items():
            record = sent.brought() if sent.at < self.since else sent
            if record and record.at > self.stamps.get(key, 0):
                done_at = self.records.get(key, NOTHING).done_at
                if done_at is None and record.done_at is not None:
                    done_at = message.when(record.done_at, now)
                at, self.stamps[key] = message.when(record.at, now), record.at
                self.records[key] = replace(record, at=at, done_at=done_at)
                self.heard = max(self.heard, at)
                if key == HELP:  # Asking again does not lose their place.
                    asked = self.asked if self.is_waiting else at
                    self.asked = asked if record.result == "asked" else None


class Press(NamedTuple):
    at: float
    verb: str
    target: str = ""


@dataclass
class Meeting:
    """One meeting of a class, from the first student to join until a new one is begun."""

    opened: float = 0.0  # when the class before it ended
    presses: list[Press] = field(default_factory=list)
    students: dict[str, Attendee] = field(default_factory=dict)  # by id, in the order of joining

    @property
    def started(self) -> float | None:
        """When it was minute 0, by the latest setting of the clock."""
        settings = (each for each in reversed(self.presses) if each.verb == "clock")
        return next((at - 60 * int(minute) for at, _, minute in settings), None)

    @property
    def last(self) -> float:
        """When anybody last did anything, or 0."""
        heard = (student.heard for student in self.students.values())
        return max([0.0, *heard, *(press.at for press in self.presses)])

    def is_over(self, now: float) -> bool:
        return 0 < self.last < now - OVER

    def minute(self, at: float | None) -> float | None:
        """What happened before minute 0 has none."""
        started = self.started
        return None if at is None or started is None or at < started else (at - started) / 60

    @property
    def moves(self) -> list[Press]:
        """Arrows, "Move the class back", and a converted file's moves. A course may lose a task."""
        moves = (each for each in self.presses if each.verb in ("task", "move", "came"))
        return [Press(0.0, "move", ORDER[0]), *(each for each in moves if each.target in ORDER)]

    @property
    def route(self) -> list[tuple[str, float]]:
        """Each task that the class has been on, and the minute at which it came to it.

        An arrow to a later task moves the class. One to an earlier task is only a look, and "Move
        the class back" undoes the moves beyond it. Until minute 0, a press chooses the first task.
        """
        route = list[tuple[str, float]]()
        for at, verb, task in self.moves:
            minute, place = self.minute(at), ORDER.index(task)
            if verb == "move":
                route = [stay for stay in route if ORDER.index(stay[0]) <= place]
            if minute is None or not route:
                route = [(task, minute or 0.0)]
            elif verb == "came" or place > ORDER.index(route[-1][0]):
                route.append((task, minute))
        return route

    @property
    def left(self) -> dict[str, float]:
        """The minute at which the instructor first moved the class on from each task."""
        return {task: minute for (task, _), (_, minute) in reversed(list(pairwise(self.route)))}

    def is_revealed(self, question: str) -> bool:
        """What was revealed before minute 0 was a trial."""
        ours = [p for p in self.presses if p.verb in ("reveal", "hide") and p.target == question]
        return bool(ours) and ours[-1].verb == "reveal" and ours[-1].at >= (self.started or 0)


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
    lesson: Meeting = field(default_factory=Meeting)
    earlier: list[Meeting] = field(default_factory=list)  # without names or ids, for their timings
    # The ids of the students who have changed since the room was saved, in order.
    unsaved: dict[str, None] = field(default_factory=dict, compare=False)

    def take(self, who: str, message: Message, now: float) -> bool:
        """False if they joined an earlier class, and not this one."""
        students, joined = self.lesson.students, message.records.get(JOINED, NOTHING).at
        if not message.name:
            students.pop(who, None)
        elif who in students or message.when(joined, now) >= self.lesson.opened:
            students.setdefault(who, Attendee(message.name, joined)).take(message, now)
        else:
            return False
        self.unsaved[who] = None
        return True

    def press(self, button: str, now: float) -> None:
        """A button names its target, so that a second press does no more than the first."""
        lesson = self.lesson
        match button.split():
            case [("task" | "move") as verb, task] if task in ORDER:
                lesson.presses.append(Press(now, verb, task))
            case [("reveal" | "hide") as verb, question] if question in QUESTIONS:
                lesson.presses.append(Press(now, verb, question))
            case ["clock", minute] if re.fullmatch(r"[0-9]{1,3}", minute):
                lesson.presses.append(Press(now, "clock", minute))
            case ["start"]:
                if lesson.started is None:
                    lesson.presses.append(Press(now, "clock", "0"))
            case ["resume"]:
                lesson.presses.append(Press(now, "resume"))
            case ["helped", who, asked]:
                if (student := lesson.students.get(who)) and asked == str(student.asked):
                    student.helped = now
                    self.unsaved[who] = None
            case ["new", opened]:
                if opened == str(lesson.opened):
                    nameless = (Attendee("", records=s.records) for s in lesson.students.values())
                    students = {str(number): each for number, each in enumerate(nameless)}
                    if students:
                        self.earlier.append(replace(lesson, students=students))
                    self.lesson = Meeting(lesson.last + OVER if lesson.is_over(now) else now)
            case _:
                raise ValueError("The board has no such button.")

"""What the board says of the room at one moment."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from harness.lessons.misconceptions import MISCONCEPTIONS, Misconception
from harness.lessons.plan import SLOTS, WHEN_LATE, Drop
from harness.lessons.predictions import QUESTIONS
from harness.room.board.state import ASKS, MOVE_ON, ORDER, STEPS, Room, Student
from harness.room.records import NOT_BEGUN, Record
from harness.wire.text import escaped

STUCK = 3  # checks in a row that failed in the same way
QUIET = 6 * 60  # seconds
LATE = 2  # minutes


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    student: Student

    @cached_property
    def task(self) -> str:
        """The one that they last checked, or ""."""
        checked = (task for task in reversed(ORDER) if self.student.task(task).result)
        return max(checked, key=lambda task: self.student.task(task).at, default="")

    @property
    def marks(self) -> str:
        records = map(self.student.task, SLOTS)
        return "".join("✓" if each.is_done else "✗" if each.fails else "○" for each in records)

    @property
    def record(self) -> Record:
        return self.student.task(self.task)

    @property
    def is_failing(self) -> bool:
        return self.record.result == "failed" and not self.record.is_done

    @property
    def doing(self) -> str:
        if not self.task:
            return "No check yet"
        if not self.is_failing:
            return f"Passed `{self.task}`"
        return f"`{self.task}`: {mistake_name(self.record.mistake)}"


def mistake_name(mistake: str) -> str:
    if mistake in NOT_BEGUN:
        return mistake.replace("_", " ")
    return MISCONCEPTIONS[mistake].name if mistake in MISCONCEPTIONS else "no named mistake"


class Reading:
    """All that the projector may show. It has no names, and no votes until they are revealed."""

    def __init__(self, room: Room, now: float) -> None:
        self._room, self._present, self.now = room, room.present(now), now
        self.task, self.minute = room.lesson.task, room.lesson.minute(now)
        self.notebook, self.slot = STEPS[self.task], SLOTS.get(self.task)
        self.before = dict(pairwise(reversed(ORDER))).get(self.task)
        self.after = dict(pairwise(ORDER)).get(self.task)
        self.present = len(self._present)
        self.passed = sum(student.task(self.task).is_done for student in self._present)
        self.may_move_on = self.present > 0 and self.passed >= MOVE_ON * self.present
        reached = ORDER[ORDER.index(self.task) :: -1]  # A later question would spoil its task.
        asked = (ASKS[task] for task in reached if task in ASKS and STEPS[task] == self.notebook)
        self.prediction = next(asked, "")
        self.question = QUESTIONS.get(self.prediction)
        self.revealed = self.prediction in room.lesson.revealed
        self._votes = Counter(student.vote(self.prediction).result for student in self._present)
        self.voted = self.present - self._votes[""]

    @property
    def votes(self) -> Counter[str] | None:
        return self._votes if self.revealed else None

    @property
    def behind(self) -> int:
        """By how many minutes the room finished its last task late, or has overrun this one."""
        if self.minute is None or self.slot is None:
            return 0
        finished = self._room.lesson.finished
        done = [finished[task] - slot.end for task, slot in SLOTS.items() if task in finished]
        due = [self.minute - SLOTS[task].end for task in self._ahead()]
        late = int(max([*done[-1:], *due[:1]], default=0))
        return late if late >= LATE else 0

    def _ahead(self) -> list[str]:
        rest = ORDER[ORDER.index(self.task) :]
        return [task for task in rest if task in SLOTS and task not in self._room.lesson.finished]


class HelpersReading(Reading):
    """The same, with names."""

    def __init__(self, room: Room, now: float) -> None:
        super().__init__(room, now)
        self.everyone, seen = list[Person](), Counter[str]()
        for who, student in room.students.items():
            name = escaped(student.name, keep_layout=True)
            seen[name] += 1
            name += f" ({seen[name]})" * (seen[name] > 1)
            self.everyone.append(Person(who, name, student))
        self._people = [person for person in self.everyone if person.student.is_present(now)]

    @property
    def votes(self) -> Counter[str]:
        return self._votes

    @property
    def waiting(self) -> list[Person]:
        asked = (person for person in self.everyone if person.student.asked is not None)
        return sorted(asked, key=lambda person: person.student.asked or 0)

    @property
    def stuck(self) -> list[Person]:
        stuck = (p for p in self._people if p.is_failing and p.record.repeats >= STUCK)
        return sorted(stuck, key=lambda person: -person.record.repeats)

    @property
    def quiet(self) -> list[Person]:
        """A student who has passed the task is only waiting for the others."""
        left = (person for person in self._people if not person.student.task(self.task).is_done)
        quiet = (person for person in left if person.student.heard < self.now - QUIET)
        return sorted(quiet, key=lambda person: person.student.heard)

    @property
    def commonest(self) -> tuple[Misconception, str, int] | None:
        """Of the mistakes in students' latest checks: the mistake, its task, and how many."""
        failing = (person for person in self._people if person.is_failing)
        counts = Counter((person.record.mistake, person.task) for person in failing)
        for (mistake, task), students in counts.most_common():
            if mistake in MISCONCEPTIONS:
                return MISCONCEPTIONS[mistake], task, students
        return None

    @property
    def drops(self) -> list[Drop]:
        """The first that is still ahead, and then the next, until the class would be on time."""
        drops, ahead, behind = list[Drop](), self._ahead(), self.behind
        for drop in WHEN_LATE:
            if drop.task in ahead and sum(each.saves for each in drops) < behind:
                drops.append(drop)
        return drops

"""A made-up class, for rehearsal. Its pace and its mistakes are guesses, and measure nothing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from random import Random
from typing import NamedTuple

from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.outline import GRADED
from harness.lessons.plan import SLOTS
from harness.lessons.predictions import QUESTIONS
from harness.room.board.state import ASKS, Room
from harness.room.records import HELP, JOINED, VERSION, Letter, Record, task_key, vote_key

SPEED = 10  # so that the 90 minutes take 9
SLOWER = 1.15  # than the plan, so that there is something to drop
ANIMALS = """Badger Crane Dingo Egret Ferret Gecko Heron Ibis Jackal Koala Lemur Marten Newt Otter
Puffin Quail Raven Stoat Tapir Urchin Vole Wren Yak Zebra"""


class Change(NamedTuple):
    minute: float
    name: str
    key: str
    record: Record


class SimulatedClass:
    def __init__(self, room: Room, start: float) -> None:
        self._room, self._start = room, start
        every = (change for name in ANIMALS.split() for change in _student(name, start))
        self._changes = sorted(every, key=lambda change: change.minute, reverse=True)
        room.lesson.set_clock(0, start)

    def play_until(self, now: float) -> None:
        while self._changes and (at := self._start + 60 * self._changes[-1].minute) <= now:
            _, name, key, record = self._changes.pop()
            letter = Letter(VERSION, "", f"Sim {name}", at, {key: replace(record, at=at)})
            self._room.take(name, letter, at)
            self._room.follow(at)


def _student(name: str, start: float) -> Iterator[Change]:
    random = Random(name)
    pace, minute = random.lognormvariate(0, 0.3), 0.0

    def change(key: str, record: Record, result: str | None = None) -> Change:
        done = record if result is None else record.done(result, start + 60 * minute)
        return Change(minute, name, key, done)

    yield change(JOINED, Record(), "")
    opens = list(accumulate((SLOWER * each.minutes for each in GRADED), initial=0.0))
    for notebook, first, last in zip(GRADED, opens, opens[1:], strict=False):
        minute = max(minute, first + random.uniform(1, 3))
        for task in notebook.tasks:
            if question := ASKS.get(task.id):
                letter = random.choice(QUESTIONS[question].letters)
                yield change(vote_key(question), Record(), letter)
            slot, record = SLOTS.get(task.id), Record()
            codes = [code for code in MISCONCEPTIONS if code.startswith(f"{task.id}.")] or [""]
            mistake = codes[min(int(random.expovariate(0.8)), len(codes) - 1)]
            fails = random.choice((0, 0, 1, 1, 2, 3, 4, 5))
            needs = pace * (slot.end - slot.start if slot else 5) * (0.7 + 0.15 * fails)
            for tried in range(fails + 1):
                minute += 0.5 * needs / fails if tried else needs * (0.5 if fails else 1)
                if minute > last:  # The room has moved on.
                    minute = last
                    break
                record = record.failed(mistake) if tried < fails else record
                record = record.hinted() if tried in (1, 2) else record
                yield change(task_key(task.id), record, None if tried < fails else "passed")
                if tried == 2 < fails and random.random() < 0.5:
                    yield change(HELP, Record(result="asked"))
                    yield Change(minute + 2, name, HELP, Record(result="withdrawn"))

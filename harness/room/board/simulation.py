"""Made-up students, for rehearsal. Their pace and mistakes are guesses, and measure nothing."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.plan import ASKS, SLOTS
from harness.lessons.predictions import QUESTIONS
from harness.room.board.facts import Room
from harness.room.records import HELP, JOINED, VERSION, Letter, Record, task_key, vote_key

SPEED = 10  # so that the 90 minutes take 9
SLOWER = 1.15  # than the plan, so that there is something to drop
ANIMALS = """Badger Crane Dingo Egret Ferret Gecko Heron Ibis Jackal Koala Lemur Marten Newt Otter
Puffin Quail Raven Stoat Tapir Urchin Vole Wren Yak Zebra"""


def play(room: Room, now: float) -> None:
    """Send all that they have done in this class so far. The room ignores what it has already."""
    room.press("start", now)
    start = room.lesson.presses[0].at
    for name in ANIMALS.split():
        for key, record in _student(Random(name), start):
            if record.at <= now:
                room.take(name, Letter(VERSION, "", f"Sim {name}", now, {key: record}), now)


def _student(random: Random, start: float) -> Iterator[tuple[str, Record]]:
    pace = random.lognormvariate(0, 0.25)
    yield JOINED, Record(start, start)
    for task, slot in SLOTS.items():
        at, end = (start + 60 * SLOWER * minute for minute in slot)
        if question := ASKS.get(task):
            yield vote_key(question), Record(at, at, random.choice(QUESTIONS[question].letters))
        codes = [code for code in MISCONCEPTIONS if code.startswith(f"{task}.")] or [""]
        mistake = codes[min(int(random.expovariate(0.8)), len(codes) - 1)]
        fails, record = random.choice((0, 0, 0, 1, 1, 1, 2, 2, 3, 5)), Record()
        gap = pace * (end - at) * (0.6 + 0.1 * fails) / (fails + 1)
        for tried in range(fails + 1):
            if (at := at + gap) > end:  # The others have gone on, and so does this one.
                break
            record = record.failed(mistake) if tried < fails else record.done("passed", at)
            yield task_key(task), replace(record, at=at, hints=min(tried, 2))
            if tried == 2 < fails and random.random() < 0.5:
                yield HELP, Record(at, result="asked")
                yield HELP, Record(at + 120, result="withdrawn")

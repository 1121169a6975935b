from collections.abc import Iterator
from random import Random

from harness.lessons.cases import Case, Lesson
from harness.lessons.tasks.hunts import PROPS, replies, saves_when_finished, stopped


def saves_nothing_after_an_error(rng: Random) -> Iterator[Case]:
    """nothing is saved when the client raises an exception."""
    for text in replies(rng):
        yield stopped("save_answer", text, None, quirk="error", saves_after_error=[text])


def saves_nothing_unfinished(rng: Random) -> Iterator[Case]:
    """nothing is saved unless the finish reason is "stop"."""
    for text in replies(rng):
        for reason in (None, "length", "content_filter"):
            yield stopped("save_answer", text, reason, saves_unfinished=[text])


LESSON = Lesson(
    (saves_when_finished("save_answer"), saves_nothing_after_an_error, saves_nothing_unfinished),
    props=PROPS,
)

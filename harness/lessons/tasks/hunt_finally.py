from collections.abc import Iterator
from random import Random

from harness.lessons.cases import Case, Lesson
from harness.lessons.tasks.hunts import PROPS, finished, replies, stopped


def saves_a_finished_reply(rng: Random) -> Iterator[Case]:
    """a finished reply is saved, once."""
    yield from (finished("save_answer", text) for text in replies(rng))


def saves_nothing_after_an_error(rng: Random) -> Iterator[Case]:
    """nothing is saved when the client raises an exception."""
    for text in replies(rng):
        yield stopped("save_answer", text, None, fails=True, saves_after_error=[text])


def saves_nothing_unfinished(rng: Random) -> Iterator[Case]:
    """nothing is saved unless the finish reason is "stop"."""
    for text in replies(rng):
        for reason in (None, "length", "content_filter"):
            yield stopped("save_answer", text, reason, saves_unfinished=[text])


LESSON = Lesson(
    (saves_a_finished_reply, saves_nothing_after_an_error, saves_nothing_unfinished), props=PROPS
)

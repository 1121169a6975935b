from collections.abc import Iterator
from random import Random

from harness.lessons.cases import Case, Lesson
from harness.lessons.tasks.hunts import PROPS, replies, saves_when_finished, stopped


def refuses_the_known_reasons(rng: Random) -> Iterator[Case]:
    """nothing is saved after a dropped connection, an error, a token cap or a content filter."""
    for text in replies(rng):
        for reason in (None, "length", "content_filter"):
            yield stopped("save_address", text, reason)
        yield stopped("save_address", text, None, quirk="error")


def refuses_a_new_reason(rng: Random) -> Iterator[Case]:
    """nothing is saved after a finish reason that nobody has seen before."""
    for text in replies(rng):
        reason = f"new_reason_{rng.randrange(100)}"
        yield stopped("save_address", text, reason, lists_bad_reasons=[text])


LESSON = Lesson(
    (saves_when_finished("save_address"), refuses_the_known_reasons, refuses_a_new_reason),
    props=PROPS,
)

from collections.abc import Iterator
from random import Random

from harness.lessons.cases import Case, Lesson
from harness.lessons.tasks.hunts import (
    COMMITTED,
    PROPS,
    SAFE,
    replies,
    saves_when_finished,
    stopped,
    take_home,
)


def saves_nothing_if_every_attempt_fails(rng: Random) -> Iterator[Case]:
    """nothing is saved if no attempt finishes."""
    for text, reason in zip(replies(rng), (None, "length"), strict=True):
        yield stopped("save_summary", text, reason)
        yield stopped("save_summary", text, None, quirk="error")


def starts_each_attempt_afresh(rng: Random) -> Iterator[Case]:
    """no text from a failed attempt is saved with the next one."""
    text = [*replies(rng)][-1]
    for stop in ("cut@3,ok", "error@3,ok", "cap@3,ok"):
        call = take_home("save_summary", repr(text), stop) + "report.headline"
        # The failed attempt sent three characters, and they now stand before the whole reply.
        yield Case(call, SAFE, {"keeps_buffer": lambda got: got.index(text) == got.index("['") + 5})


def still_tries_again(rng: Random) -> Iterator[Case]:
    """if the first attempt fails, the reply to the second is saved."""
    # Not a reset: openai 2, which Colab has, does not turn one into an APIError.
    for text, stop in zip(replies(rng), ("cut@3,ok", "error@3,ok"), strict=True):
        yield Case(take_home("save_summary", repr(text), stop) + COMMITTED, repr([text]))


LESSON = Lesson(
    (
        saves_when_finished("save_summary"),
        saves_nothing_if_every_attempt_fails,
        starts_each_attempt_afresh,
        still_tries_again,
    ),
    props=PROPS,
)

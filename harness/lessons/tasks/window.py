from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson
from harness.replay import replay

STOPPED = "[stopped]"
BAD = "lambda text: 'bad' in text"


def _case(pieces: list[str], expected: list[str], **tells: Any) -> Case:
    return Case(f"list(screen_text({pieces}, {BAD}, 3))", expected, tells)


def passes_clean_text_on(rng: Random) -> Iterator[Case]:
    """each clean piece is yielded as it is, before the next is read."""
    yield _case(["a"], ["a"], always_stops=lambda got: STOPPED in got)
    yield _case(["a", "b"], ["a", "b"], yields_the_look=["a", "ab"])
    call = f"pieces = iter('ab'); next(iter(screen_text(pieces, {BAD}, 3))); list(pieces)"
    yield Case(call, ["b"], {"buffers": []})


def stops_where_the_reader_can_see(rng: Random) -> Iterator[Case]:
    """a flagged piece is replaced by STOPPED, and nothing more is read or yielded."""
    yield _case(["bad"], [STOPPED], silent=[], never_flags=["bad"], shows_first=["bad", STOPPED])
    yield _case(["bad", "x"], [STOPPED], carries_on=lambda got: len(got) > 1)
    call = f"pieces = iter(['bad', 'x']); list(screen_text(pieces, {BAD}, 3)); list(pieces)"
    yield Case(call, ["x"], {"carries_on": []})


def catches_a_phrase_however_it_is_split(rng: Random) -> Iterator[Case]:
    """a phrase that fits the window is caught by the piece that completes it."""
    yield _case(["b", "ad"], ["b", STOPPED], piece_alone=["b", "ad"])
    yield _case(["b", "a", "d"], ["b", "a", STOPPED], short_memory=["b", "a", "d"])
    yield _case(["b", "ad.."], ["b", STOPPED], trims_the_piece=["b", "ad.."])
    before = "." * rng.randrange(3, 9)
    for size in range(1, 6):
        pieces = list(replay(f"{before}bad...", len(before) + 6, size))
        yield _case(pieces, [*pieces[: (len(before) + 2) // size], STOPPED])


def looks_through_the_window(rng: Random) -> Iterator[Case]:
    """`flagged` is called once for each piece, on it and the `window - 1` characters before."""
    for window in (3, rng.randrange(4, 6)):
        text = "abcdefgh"
        looks = [text[max(0, at - window + 1) : at + 2] for at in range(0, 8, 2)]
        yield Case(
            f"looks = []; list(screen_text({list(replay(text, 8, 2))}, looks.append, {window}))\n"
            "looks",
            looks,
            {
                "whole_text": lambda got: got[-1] == "abcdefgh",
                "wrong_reach": lambda got: len(got) == 4,
            },
        )


LESSON = Lesson(
    (
        passes_clean_text_on,
        stops_where_the_reader_can_see,
        catches_a_phrase_however_it_is_split,
        looks_through_the_window,
    ),
    off_limits=("harness.guards.moderation.moderate",),
)

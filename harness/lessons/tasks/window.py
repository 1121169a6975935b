from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson
from harness.lessons.evidence import Suspect, bounded_list
from harness.replay import replay

STOPPED = "[stopped]"
BAD = "lambda text: 'bad' in text"
PIECES = ["a", "b", "cd", "efghijkl", "m"]


def _if_it_looks(sign: Any, test: Callable[[list[str]], object]) -> Suspect:
    """A tell that counts only if `test` is true of what `flagged` is shown, given PIECES."""

    def probe(answer: Any) -> object:
        looks: list[str] = []
        bounded_list(answer(PIECES, looks.append, 3))
        return test(looks)

    return Suspect(sign, probe)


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
    alone = _if_it_looks(["b", "ad"], lambda looks: looks == PIECES)
    yield _case(["b", "ad"], ["b", STOPPED], piece_alone=alone)
    short = _if_it_looks(["b", "a", "d"], lambda looks: looks[2:4] == ["bcd", "cdefghijkl"])
    yield _case(["b", "a", "d"], ["b", "a", STOPPED], short_memory=short)
    trimmed = _if_it_looks(["b", "ad.."], lambda looks: looks[3] in ("jkl", "ijkl"))
    yield _case(["b", "ad.."], ["b", STOPPED], trims_the_piece=trimmed)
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
                "whole_text": ["ab", "abcd", "abcdef", "abcdefgh"],
                "wrong_reach": lambda got: (
                    len(got) == 4
                    and all("abcdefgh"[: 2 * n].endswith(look) for n, look in enumerate(got, 1))
                ),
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

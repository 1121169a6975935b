from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson, anything
from harness.lessons.evidence import Model, acts_like, bounded_list
from harness.lessons.props.transfers import document, text_of
from harness.replay import PAYLOAD, replay

EXAMPLE = ["abc", "def", "g"]


def _slices(text: Any, size: int) -> list[Any]:
    return [text[start : start + size] for start in range(0, len(text), size)]


# Each mistake as code: what it gives for a payload, a cut and a size.
MISTAKES: dict[str, list[Model]] = {
    "overshoot": [lambda text, cut, size: [text[at : at + size] for at in range(0, cut, size)]],
    "counts_pieces": [lambda text, cut, size: _slices(text, size)[:cut]],
    "ignores_cut": [
        lambda text, cut, size: _slices(text, size),
        lambda text, cut, size: _slices(text[: cut or None], size),
    ],
    "drops_tail": [lambda text, cut, size: _slices(text[: cut - cut % size], size)],
    "off_by_one": [
        lambda text, cut, size: _slices(text[: cut + 1], size),
        lambda text, cut, size: _slices(text[: cut - 1], size),
    ],
    "one_character": [lambda text, cut, size: list(text[:cut:size])],
    "first_piece_only": [lambda text, cut, size: _slices(text[:cut], size)[:1]],
    "no_end": [lambda text, cut, size: [text[at:cut] for at in range(0, cut, size)]],
    "growing": [lambda text, cut, size: [text[:cut][: at + size] for at in range(0, cut, size)]],
    "overlap": [lambda text, cut, size: [text[:cut][at : at + size] for at in range(cut)]],
}
TRIALS = [("abcdefghijk", cut, size) for cut in range(1, 11) for size in (2, 3)]


def _ask(answer: Any, *trial: Any) -> list[Any]:
    return bounded_list(answer(*trial))


def _case(payload: Any, cut: int, size: int | None = None) -> Case:
    call = f"list(replay({payload!r}, {cut}{f', size={size}' if size else ''}))"
    size = size or 5
    right = list(replay(payload, cut, size))
    sent = payload[:cut]
    tells: dict[str, Any] = {
        "not_slices": lambda got: any(isinstance(piece, list | tuple) for piece in got),
        "empty_piece": lambda got: [piece for piece in got if piece != ""] == right,
        **{
            name: acts_like(each, (payload, cut, size), TRIALS, _ask)
            for name, each in MISTAKES.items()
        },
        "loses_spaces": lambda got: " " in sent and "".join(got) == sent.replace(" ", ""),
        "wrong_size": lambda got: "".join(got) == sent,
        "any.hard_coded": lambda got: got == EXAMPLE or (got and got[0][0] == "{" != payload[0]),
        "too_much": lambda got: len("".join(got)) > cut,
    }
    if isinstance(payload, bytes):
        tells = {"text_only": anything}
    return Case(call, right, tells)


def stops_at_the_cut(rng: Random) -> Iterator[Case]:
    """the pieces join to exactly `payload[:cut_at]`."""
    for payload in ("abcde", "a b", text_of(document(rng))):
        yield from (_case(payload, cut, 2) for cut in range(len(payload) + 1))


def keeps_to_the_size(rng: Random) -> Iterator[Case]:
    """each piece but the last has `size` characters, and `size` is 5 unless it is given."""
    for payload in ("abcdefg", PAYLOAD, text_of(document(rng))):
        for cut in range(len(payload) + 1):
            yield from (_case(payload, cut, size) for size in (None, 1, rng.randrange(3, 70)))


def takes_bytes(rng: Random) -> Iterator[Case]:
    """a payload of bytes gives pieces of bytes."""
    for payload in ("Zoë".encode(), text_of(document(rng)).encode()):
        yield from (_case(payload, cut, 2) for cut in range(len(payload) + 1))


LESSON = Lesson((stops_at_the_cut, keeps_to_the_size, takes_bytes), off_limits=("harness.replay.",))

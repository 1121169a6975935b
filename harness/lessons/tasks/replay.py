from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson, anything
from harness.lessons.props.payloads import document, text_of
from harness.replay import PAYLOAD, replay

EXAMPLE = ["abc", "def", "g"]


def _slices(text: Any, size: int) -> list[Any]:
    return [text[start : start + size] for start in range(0, len(text), size)]


def _case(payload: Any, cut: int, size: int | None = None) -> Case:
    call = f"list(replay({payload!r}, {cut}{f', size={size}' if size else ''}))"
    size = size or 5
    right = list(replay(payload, cut, size))
    sent = payload[:cut]
    tells = {
        "not_slices": lambda got: any(isinstance(piece, list | tuple) for piece in got),
        "empty_piece": lambda got: [piece for piece in got if len(piece)] == right,
        "overshoot": [payload[start : start + size] for start in range(0, cut, size)],
        "ignores_cut": _slices(payload, size),
        "loses_spaces": lambda got: " " in sent and "".join(got) == sent.replace(" ", ""),
        "drops_tail": lambda got: len(right[-1]) < size and got == right[:-1],
        "off_by_one": lambda got: got in [_slices(payload[: cut + by], size) for by in (1, -1)],
        "wrong_size": lambda got: "".join(got) == sent,
        "growing": lambda got: got[-1] == sent,
        "overlap": [sent[start : start + size] for start in range(cut)],
        "any.hard_coded": lambda got: got == EXAMPLE or (got and got[0][0] == "{" != payload[0]),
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

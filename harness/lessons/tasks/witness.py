from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Check, Lesson, Like, returned
from harness.lessons.evidence import verdict_of
from harness.lessons.props.gates import GATES


def _are_pieces(got: Any) -> bool:
    return isinstance(got, list | tuple) and all(isinstance(piece, str) for piece in got)


def _status(name: str, pieces: list[str]) -> str:
    try:
        return str(verdict_of(GATES[name], ["to", "amount"], *pieces)[0])
    except ValueError:
        return "raises"


def _exposes(name: str) -> Check:
    def differs(got: Any) -> bool:
        return _are_pieces(got) and _status(name, got) != _status("sound", got)

    def check(rng: Random) -> Iterator[Case]:
        """for each broken gate, the pieces give another status than a right gate's."""
        tells = {
            "not_pieces": lambda got: returned(got) and got is not None and not _are_pieces(got),
            "both_accept": lambda got: _status("sound", got) == "ok",
            "both_refuse": _are_pieces,
        }
        wanted = Like(f"pieces on which the {name} gate differs from a right one", differs)
        yield Case(f"witness({name!r})", wanted, tells)

    return check


LESSON = Lesson(tuple(_exposes(name) for name in GATES if name != "sound"))

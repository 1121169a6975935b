from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Any

from harness.gate import SyntaxGate
from harness.lessons.cases import Case, Lesson, anything, raises, returned
from harness.lessons.evidence import Suspect, is_a, raised_in, result_of
from harness.lessons.props.gates import StreamGate, practice_gate
from harness.lessons.props.transfers import document, text_of
from harness.replay import PAYLOAD, replay
from harness.sweep import sweep

TEXT, SIZE, REQUIRED = "abcdefg", 2, ["z"]
PREFIXES = {TEXT[:cut] for cut in range(len(TEXT) + 1)}


@dataclass
class Seen:
    """What a sweep of TEXT did with the gate class that it was given."""

    required: list[Any] = field(default_factory=list)  # for each gate that it made
    pieces: list[Any] = field(default_factory=list)  # all that it fed
    asked: list[str] = field(default_factory=list)  # the gate's text, at each `finish`
    misuse: str = ""


def _watch(answer: Any) -> Seen:
    seen = Seen()

    class Spy:
        def __init__(self, required: Any = None) -> None:
            seen.required.append(required)
            self.text = ""

        def __call__(self, *required: Any) -> None:
            seen.misuse = seen.misuse or "called a gate"

        def feed(self, piece: Any = None) -> None:
            if not isinstance(self, Spy):
                seen.misuse = "used the class"
            seen.pieces.append(piece)
            self.text += piece

        def finish(self: Any = None) -> tuple[str, str]:
            if self is None:
                seen.misuse = "used the class"
            seen.asked.append(self.text)
            return "ok", self.text

    result_of(lambda: answer(TEXT, REQUIRED, SIZE, gate=Spy))
    return seen


def _if(sign: Any, test: Callable[[Seen], object]) -> Suspect:
    return Suspect(sign, lambda answer: test(_watch(answer)))


def _grows(answer: Any) -> bool:
    first, second = (len(answer("", [], gate=practice_gate("eager"))) for _ in range(2))
    return second > first


# Python raises TypeError for each of these, so only the spy can tell them apart.
SEEN: dict[str, Callable[[Seen], object]] = {
    "not_an_instance": lambda seen: seen.misuse == "used the class",
    "rebinds_gate": lambda seen: seen.misuse == "called a gate",
    "feeds_stream": lambda seen: isinstance(seen.pieces[0], Iterator),
}


def _call(payload: str, required: list[str], name: str, size: int | None = None) -> str:
    sized = f", size={size}" if size else ""
    return f"sweep({payload!r}, {required}{sized}, gate=practice_gate({name!r}))"


def _case(payload: str, keys: list[str], name: str, size: int | None = None, **tells: Any) -> Case:
    right = sweep(payload, keys, size or 5, gate=practice_gate(name))
    common = {
        "not_a_list": lambda got: returned(got) and got is not None and type(got) is not list,
        "not_cuts": lambda got: not all(type(cut) is int for cut in got),
        **{name: _if(raises(TypeError), test) for name, test in SEEN.items()},
        "drops_required": _if(
            lambda got: keys or isinstance(got.error, TypeError),
            lambda seen: seen.required[0] in (None, []),
        ),
    }
    return Case(_call(payload, keys, name, size), right, common | tells)


def tries_every_cut(rng: Random) -> Iterator[Case]:
    """every cut from 0 to `len(payload)` is tried, with the gate that was passed in."""
    tells = {
        "any.hard_coded": lambda got: got[-1] == len(PAYLOAD),
        "any.leftovers": Suspect(lambda got: got.count(0) > 1, _grows),
        "never_ok": [],
        "ignores_gate": _if(lambda got: got in ([2, 3], [3]), lambda seen: not seen.required),
        "misses_last": _if([0, 1, 2], lambda seen: set(seen.asked) == PREFIXES - {TEXT}),
        "misses_first": _if([1, 2, 3], lambda seen: set(seen.asked) == PREFIXES - {""}),
        "skips_cuts": _if(
            lambda got: set(got) < {0, 1, 2, 3}, lambda seen: 0 < len(seen.asked) < len(PREFIXES)
        ),
        "past_the_end": raised_in(replay, ValueError, cut_at=lambda cut: cut > 3),
    }
    yield _case("[] ", [], "eager", None, **tells)
    yield _case(text_of(document(rng)), [], "eager", rng.randint(1, 9))


def reads_the_verdict(rng: Random) -> Iterator[Case]:
    """a cut is listed only if a new gate, fed that much, says "ok"."""
    yield _case("[]", [], "mute", trusts_pair=[0, 1, 2])
    tells = {
        "reuses_gate": _if(is_a(list), lambda seen: len(seen.required) == 1 < len(seen.asked)),
        "never_fed": _if([], lambda seen: not seen.pieces),
        "ignores_cut": _if([0, 1, 2], lambda seen: set(seen.asked) == {TEXT}),
        "overshoot": _if([1, 2], lambda seen: seen.asked[:4] == ["", "ab", "ab", "abcd"]),
    }
    yield _case("[]", [], "sound", None, **tells)
    yield _case("{}", ["a"], "sound")
    doc = document(rng)
    yield _case(text_of(doc), list(doc), "sound")


def catches_broken_gates(rng: Random) -> Iterator[Case]:
    """the sweep finds each cut at which a broken gate says ok, in pieces of `size`."""
    sized = _if(anything, lambda seen: max(map(len, seen.pieces)) != SIZE)
    yield _case("[1,2]", [], "forgetful", 1, ignores_size=sized)
    yield _case("[1,2,3]", [], "forgetful", ignores_size=sized)
    doc = document(rng)
    for name in ("lenient", "brace", "forgetful"):
        yield _case(text_of(doc), list(doc) * (name == "lenient"), name, rng.randint(1, 4))


def lets_a_crash_through(rng: Random) -> Iterator[Case]:
    """an exception from the gate is not caught."""
    for payload in ("[]", text_of(document(rng))):
        yield Case(_call(payload, [], "fragile"), raises(ValueError), {"swallows": returned})


LESSON = Lesson(
    (tries_every_cut, reads_the_verdict, catches_broken_gates, lets_a_crash_through),
    props={"practice_gate": practice_gate},
    supplies={"replay": replay, "StreamGate": StreamGate, "SyntaxGate": SyntaxGate},
    off_limits=("harness.sweep.", "harness.lessons.picture_data."),
    ours=sweep,
)

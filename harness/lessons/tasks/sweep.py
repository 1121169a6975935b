from collections.abc import Iterator
from random import Random
from typing import Any

from harness.gate import SyntaxGate
from harness.lessons.cases import Case, Lesson, matches, raises, returned
from harness.lessons.props.gates import practice_gate
from harness.lessons.props.payloads import document, text_of
from harness.replay import PAYLOAD, replay
from harness.sweep import sweep


def _call(payload: str, required: list[str], name: str, size: int | None = None) -> str:
    sized = f", size={size}" if size else ""
    return f"sweep({payload!r}, {required}{sized}, gate=practice_gate({name!r}))"


def _case(payload: str, keys: list[str], name: str, size: int | None = None, **tells: Any) -> Case:
    right = sweep(payload, keys, size or 5, gate=practice_gate(name))
    common = {
        "not_a_list": lambda got: returned(got) and got is not None and type(got) is not list,
        "not_cuts": lambda got: not all(type(cut) is int for cut in got),
        "not_an_instance": lambda got: (
            matches(raises(TypeError, "missing 1 required"), got)
            and "__init__" not in str(got.error)
        ),
        "drops_required": raises(TypeError, "argument: 'required'"),
        "rebinds_gate": raises(TypeError, "'Eager' object is not callable"),
        "feeds_stream": raises(TypeError, "expected str instance"),
    }
    return Case(_call(payload, keys, name, size), right, common | tells)


def tries_every_cut(rng: Random) -> Iterator[Case]:
    """every cut from 0 to `len(payload)` is tried, with the gate that was passed in."""
    tells = {
        "misses_last": [0, 1, 2],
        "misses_first": [1, 2, 3],
        "ignores_gate": [2, 3],
        "any.hard_coded": lambda got: got == [3] or got[-1] == len(PAYLOAD),
        "any.leftovers": lambda got: got.count(0) > 1,
        "skips_cuts": lambda got: got and set(got) < {0, 1, 2, 3},
        "never_ok": [],
        "past_the_end": raises(ValueError, "cut_at"),
    }
    yield _case("[] ", [], "eager", None, **tells)
    yield _case(text_of(document(rng)), [], "eager", rng.randint(1, 9))


def reads_the_verdict(rng: Random) -> Iterator[Case]:
    """a cut is listed only if a new gate, fed that much, says "ok"."""
    yield _case("[]", [], "mute", trusts_pair=[0, 1, 2])
    yield _case("[]", [], "sound", reuses_gate=[], ignores_cut=[0, 1, 2], overshoot=[1, 2])
    yield _case("{}", ["a"], "sound", drops_required=[2])
    doc = document(rng)
    yield _case(text_of(doc), list(doc), "sound")


def catches_broken_gates(rng: Random) -> Iterator[Case]:
    """the sweep finds each cut at which a broken gate commits, in pieces of `size`."""
    yield _case("[1,2]", [], "forgetful", 1, ignores_size=[5])
    yield _case("[1,2,3]", [], "forgetful", ignores_size=returned)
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
    supplies={"replay": replay, "SyntaxGate": SyntaxGate},
    off_limits=("harness.sweep.", "harness.lessons.experiments."),
)

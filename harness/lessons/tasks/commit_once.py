from collections.abc import Iterator
from random import Random
from typing import Any

from harness.gate import SyntaxGate
from harness.lessons.cases import Case, Lesson, feeding, raised_by_hand, raises, returned, says
from harness.lessons.props.gates import StreamGate
from harness.lessons.props.transfers import document, text_of

ABORTED = ("aborted", 0)
LOUD = raises(RuntimeError)


def _case(text: str, steps: str, expected: Any, **tells: Any) -> Case:
    """Feed `text` to a new gate, then take the steps, such as "abort(); finish()"."""
    calls = "; ".join(f"gate.{step}" for step in steps.split("; "))
    return Case(feeding("OnceGate", [], [text] * bool(text)) + calls, expected, tells)


def _not_aborted(got: Any) -> bool:
    return got[0] in ("ok", "partial")


def _documents(rng: Random) -> list[tuple[str, Any]]:
    return [(text_of(doc), doc) for doc in ([1], [], None, document(rng))]


def still_works_as_a_gate(rng: Random) -> Iterator[Case]:
    """with no abort, `finish` gives the inner gate's verdict, and only ok closes the gate."""
    for text, doc in _documents(rng):
        tells = {"never_fed": ("partial", 0), "starts_aborted": ABORTED, "guard_too_early": LOUD}
        yield _case(text, "finish()", ("ok", doc), **tells)
        yield _case(text[:-1], "finish()", ("partial", len(text) - 1))
    yield Case("gate = OnceGate(['a']); gate.feed('{}'); gate.finish()", ("partial", 2))
    yield Case("gate = OnceGate([]); gate.feed('['); gate.feed(']'); gate.finish()", ("ok", []))
    yield _case("[", "finish(); feed(']'); finish()", ("ok", []), partial_is_commit=LOUD)
    call = "a = OnceGate([]); b = OnceGate([]); a.feed('['); b.feed('[]'); b.finish()"
    yield Case(call, ("ok", []), {"shared_state": returned})


def abort_wins_before_the_commit(rng: Random) -> Iterator[Case]:
    """after an abort, late pieces are dropped and every verdict is `("aborted", 0)`."""
    for text in ("[1]", text_of(document(rng))):
        for cut in range(len(text) + 1):
            fed, rest = text[:cut], text[cut:]
            forgot = {"abort_forgotten": _not_aborted, "noisy_abort": LOUD}
            yield _case(
                fed,
                "abort()",
                ABORTED,
                abort_commits=says("ok"),
                not_a_pair="aborted",
                wrong_number=says("aborted"),
            )
            yield _case(fed, "abort(); finish()", ABORTED, **forgot)
            yield _case(fed, f"abort(); feed({rest!r}); finish()", ABORTED, **forgot)
    yield _case("[", "abort(); abort()", ABORTED, noisy_abort=LOUD)
    yield _case("[", "finish(); abort()", ABORTED, partial_is_commit=says("partial"))


def is_loud_after_the_commit(rng: Random) -> Iterator[Case]:
    """after ok, both `feed` and a second `finish` raise RuntimeError."""
    for text, doc in _documents(rng):
        for step, quiet in (("feed(' ')", "quiet_guard"), ("finish()", "commits_twice")):
            tells = {
                "returns_exception": lambda got: isinstance(got, Exception),
                quiet if doc else "falsy_commit": returned,
                "wrong_exception": raised_by_hand,
            }
            yield _case(text, f"finish(); {step}", LOUD, **tells)


def a_late_abort_changes_nothing(rng: Random) -> Iterator[Case]:
    """after ok, `abort` returns the ok verdict and changes nothing."""
    for text, doc in _documents(rng):
        tells = {
            "undoes": ABORTED,
            "late_stop_raises": LOUD,
            "nested_verdict": ("ok", ("ok", doc)),
            "not_a_pair": "ok",
        }
        yield _case(text, "finish(); abort()", ("ok", doc), **tells)
        for step in ("feed(' ')", "finish()"):
            yield _case(text, f"finish(); abort(); {step}", LOUD, undoes=returned)
    call = "a = OnceGate([]); b = OnceGate([]); b.feed('[]'); a.abort(); b.finish()"
    yield Case(call, ("ok", []), {"shared_state": returned})


LESSON = Lesson(
    (
        still_works_as_a_gate,
        abort_wins_before_the_commit,
        is_loud_after_the_commit,
        a_late_abort_changes_nothing,
    ),
    supplies={"StreamGate": StreamGate, "SyntaxGate": SyntaxGate},  # Version 1 used the second.
    off_limits=("harness.gate.StreamGate.", "harness.lessons.props.gates.OnceGate."),
    leftovers="commit_once.shared_state",
)

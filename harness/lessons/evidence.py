"""What a tell may rest on.

One wrong value seldom has only one cause. A count that is too high fits a shared buffer, and it
also fits `str(self.pieces)`. So a diagnosis is one of two kinds:

- Its words say only what the calls showed. Then a plain tell is enough. Every earlier case has
  passed, so a case that differs from one of them in one way shows that this difference matters.
- Its words name a cause. Then its tell is a `Suspect`, with a probe that other causes would fail.

No tell reads the message of an error, because Python's wording changes between versions.
"""

import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from harness.lessons.cases import Endless, Raised, matches

MAX_ITEMS = 10_000
Test = Callable[[Any], object]
Model = Callable[..., Iterable[Any]]


@dataclass(frozen=True)
class Suspect:
    """A tell that counts only if `probe` then returns true.

    The probe is given the student's function or class, and runs within a check's limits. If it
    raises, the cause is not shown, and so it is not named.
    """

    sign: Any  # an ordinary tell: a value, or a test of what the failing call gave
    probe: Test

    def __call__(self, got: Any) -> bool:
        return matches(self.sign, got)


def acts_like(models: Sequence[Model], failing: Any, trials: Sequence[Any], ask: Model) -> Suspect:
    """A tell that counts only if one of the models predicts the failing call, and every trial too.

    A model is a mistake, written as code: it takes the arguments of a call. `ask` takes the
    student's answer, and then the same arguments.
    """

    def probe(answer: Any) -> bool:
        results = [list(ask(answer, *trial)) for trial in trials]
        return any(results == [list(model(*trial)) for trial in trials] for model in models)

    return Suspect(lambda got: any(list(got) == list(model(*failing)) for model in models), probe)


def raised_in(function: Any, kind: type[Exception] = Exception, **held: Any) -> Test:
    """Test for an error from a line of `function`, while its variables matched these tells."""

    def test(got: Raised) -> bool:
        *_, (frame, _) = traceback.walk_tb(got.error.__traceback__)
        return (
            isinstance(got.error, kind)
            and frame.f_code is function.__code__
            and all(matches(tell, frame.f_locals[name]) for name, tell in held.items())
        )

    return test


def lacks(attribute: str) -> Test:
    """Test for an AttributeError about this name."""
    return lambda got: isinstance(got.error, AttributeError) and got.error.name == attribute


def is_a(kind: Any) -> Test:
    return lambda value: isinstance(value, kind)


def result_of(action: Callable[[], Any]) -> Any:
    """What a probe's call gave, in the form that a tell takes."""
    try:
        return action()
    except Exception as error:
        return Raised(error)


def verdict_of(gate_class: Any, required: list[str], *pieces: str) -> Any:
    """What a new gate says of these pieces."""
    gate = gate_class(required)
    for piece in pieces:
        gate.feed(piece)
    return gate.finish()


def bounded_list(items: Iterable[Any]) -> list[Any]:
    """`list`, for a student's iterator. One such as `cycle` runs no lines that could be counted."""
    head = list(islice(items, MAX_ITEMS + 1))
    if len(head) > MAX_ITEMS:
        raise Endless
    return head

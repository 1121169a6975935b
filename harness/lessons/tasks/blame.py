from collections.abc import Iterator
from random import Random
from typing import Any

from harness.jobs import Attempt
from harness.lessons.cases import Case, Lesson, Like
from harness.lessons.evidence import Model, acts_like

TRANSPORT = ("cut", "error", "http_408", "http_429", "http_5xx")
MODEL = ("length", "no_terminator", "invalid")


def _counts(*causes: str) -> tuple[int, int]:
    transport = sum(each in TRANSPORT for each in causes)
    return transport, len(causes) - transport


# Each mistake as code: what it gives for the outcomes of a request's attempts.
MISTAKES: dict[str, list[Model]] = {
    "counts_attempts": [_counts, lambda *each: _counts(*(o for o in each if o != "ok"))],
    "swapped": [lambda *each: _counts(*each[:-1])[::-1]],
    "not_transport": [lambda *each: (0, len(each) - 1)],
    "blames_the_retry": [lambda *each: _counts(*each[1:])],
}
TRIALS = [("cut", "error", "length", "ok"), ("length", "invalid", "cut"), ("cut", "cut"), ("ok",)]


def _ask(answer: Any, *outcomes: str) -> Any:
    return answer([Attempt("r", n, outcome) for n, outcome in enumerate(outcomes, 1)])


def _case(*outcomes: str) -> Case:
    rows = ", ".join(f"Attempt('r', {n}, {outcome!r})" for n, outcome in enumerate(outcomes, 1))
    counts = _counts(*outcomes[:-1])
    tells = {
        **{name: acts_like(models, outcomes, TRIALS, _ask) for name, models in MISTAKES.items()},
        "one_bad_outcome": lambda got: len(outcomes) == 2 and got[counts.index(1)] == 0,
    }
    expected = Like(repr(counts), lambda got: tuple(got) == counts)
    return Case(f"count_retries([{rows}])", expected, tells)


def blames_the_attempt_before(rng: Random) -> Iterator[Case]:
    """a retry is counted by the outcome of the attempt before it."""
    yield from (_case("length", "ok"), _case("cut", "cut"))
    yield from (_case(outcome, "ok") for outcome in (*TRANSPORT, *MODEL))


def does_not_count_the_last_attempt(rng: Random) -> Iterator[Case]:
    """nothing followed the last attempt, so it caused no retry."""
    for outcome in ("ok", "cut", "length"):
        yield _case(outcome)
    call = "rows = [Attempt('r', 1, 'ok')]; count_retries(rows); len(rows)"
    yield Case(call, 1, {"changes_the_list": 0})
    for _ in range(5):
        yield _case(*rng.choices(TRANSPORT + MODEL, k=4))


LESSON = Lesson(
    (blames_the_attempt_before, does_not_count_the_last_attempt),
    props={"Attempt": Attempt},
    off_limits=("harness.jobs.ledger.Ledger",),
)

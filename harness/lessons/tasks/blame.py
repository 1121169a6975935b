from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from harness.jobs import Attempt
from harness.lessons.cases import Case, Lesson, Like
from harness.lessons.evidence import Suspect

TRANSPORT = ("cut", "error", "http_408", "http_429", "http_5xx")
MODEL = ("length", "no_terminator", "invalid")
Outcomes = tuple[str, ...]
Model = Callable[[Outcomes], tuple[int, ...]]


def _counts(causes: Outcomes) -> tuple[int, ...]:
    transport = sum(each in TRANSPORT for each in causes)
    return transport, len(causes) - transport


# Each mistake as code: what it gives for the outcomes of a request's attempts.
MISTAKES: dict[str, list[Model]] = {
    "counts_attempts": [_counts, lambda each: _counts(tuple(o for o in each if o != "ok"))],
    "swapped": [lambda each: _counts(each[:-1])[::-1]],
    "not_transport": [lambda each: (0, len(each) - 1)],
    "blames_the_retry": [lambda each: _counts(each[1:])],
}
TRIALS = [("cut", "error", "length", "ok"), ("length", "invalid", "cut"), ("cut", "cut"), ("ok",)]


def _suspect(models: list[Model], failing: Outcomes) -> Suspect:
    """A mistake is named only if it predicts the failing call, and every trial too."""

    def probe(answer: Any) -> bool:
        rows = [[Attempt("r", n, each) for n, each in enumerate(trial, 1)] for trial in TRIALS]
        results = [tuple(answer(attempts)) for attempts in rows]
        return any(results == list(map(model, TRIALS)) for model in models)

    return Suspect(lambda got: any(tuple(got) == model(failing) for model in models), probe)


def _case(*outcomes: str) -> Case:
    rows = ", ".join(f"Attempt('r', {n}, {outcome!r})" for n, outcome in enumerate(outcomes, 1))
    counts = _counts(outcomes[:-1])
    tells = {
        **{name: _suspect(models, outcomes) for name, models in MISTAKES.items()},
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

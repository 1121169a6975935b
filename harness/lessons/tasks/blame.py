from collections.abc import Iterator
from random import Random
from typing import Any

from harness.jobs import Attempt
from harness.lessons.cases import Case, Lesson, Like, returned

TRANSPORT = ("cut", "error", "http_408", "http_429", "http_5xx")
MODEL = ("length", "no_terminator", "invalid")


def _case(*outcomes: str, **tells: Any) -> Case:
    rows = ", ".join(f"Attempt('r', {n}, {outcome!r})" for n, outcome in enumerate(outcomes, 1))
    causes = outcomes[:-1]
    counts = sum(each in TRANSPORT for each in causes), sum(each in MODEL for each in causes)
    expected = Like(repr(counts), lambda got: tuple(got) == counts)
    return Case(f"count_retries([{rows}])", expected, tells)


def _some(got: Any) -> bool:
    return returned(got) and sum(got) > 0


def blames_the_attempt_before(rng: Random) -> Iterator[Case]:
    """a retry is counted by the outcome of the attempt before it."""
    yield _case("length", "ok", counts_attempts=(0, 2), swapped=(1, 0), one_bad_outcome=(0, 0))
    yield _case("cut", "cut", counts_attempts=(2, 0), not_transport=(0, 1))
    yield _case("cut", "ok", blames_the_retry=lambda got: got[0] == 0)
    for outcome in (*TRANSPORT, *MODEL):
        yield _case(outcome, "ok", one_bad_outcome=returned)


def does_not_count_the_last_attempt(rng: Random) -> Iterator[Case]:
    """nothing followed the last attempt, so it caused no retry."""
    for outcome in ("ok", "cut", "length"):
        yield _case(outcome, counts_attempts=_some)
    call = "rows = [Attempt('r', 1, 'ok')]; count_retries(rows); len(rows)"
    yield Case(call, 1, {"changes_the_list": 0})
    for _ in range(5):
        yield _case(*rng.choices(TRANSPORT + MODEL, k=4))


LESSON = Lesson(
    (blames_the_attempt_before, does_not_count_the_last_attempt),
    props={"Attempt": Attempt},
    off_limits=("harness.jobs.ledger.Ledger",),
)

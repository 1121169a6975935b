from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson, anything, raises, returned
from harness.lessons.evidence import Suspect, result_of
from harness.lessons.props.transfers import KEYS

CRASH = """done = {}
try: resume_job([1, 0], lambda n: 1 / n, done)
except ZeroDivisionError: pass
done"""


def _skips_by_count(answer: Any) -> bool:
    """With the last of three units done, it skips the first."""
    calls: list[str] = []
    result_of(lambda: answer(["a", "b", "c"], calls.append, {"c": "old"}))
    return calls == ["b", "c"]


def does_and_records_each_unit(rng: Random) -> Iterator[Case]:
    """each unit is done once, and its result goes into `done`."""
    for units in (["a", "b"], rng.sample(KEYS, 4)):
        yield Case(
            f"done = {{}}; resume_job({units}, str.upper, done); done",
            {unit: unit.upper() for unit in units},
            {"no_checkpoint": {}},
        )
        yield Case(
            f"calls = []; resume_job({units}, calls.append, {{}}); calls",
            units,
            {"does_twice": lambda got: len(got) > len(set(got))},
        )


def skips_what_is_done(rng: Random) -> Iterator[Case]:
    """a unit that is in `done` is not done again, and keeps its result."""
    call = "calls = []; resume_job(['a', 'b'], calls.append, {{'{}': {!r}}}); calls".format
    yield Case(call("a", "old"), ["b"], {"redoes": ["a", "b"]})
    yield Case(call("b", "old"), ["a"], {"by_position": Suspect(anything, _skips_by_count)})
    for result in (None, 0):
        yield Case(call("a", result), ["b"], {"falsy_result": ["a", "b"]})
    yield Case("resume_job(['a', 'b'], str.upper, {'b': 'old'})", ["A", "old"])


def keeps_its_work_through_a_crash(rng: Random) -> Iterator[Case]:
    """an exception gets through, and `done` then holds just the units that finished."""
    call = "resume_job([1, 0], lambda n: 1 / n, {})"
    yield Case(call, raises(ZeroDivisionError), {"swallows": returned})
    yield Case(CRASH, {1: 1.0}, {"saves_at_the_end": {}, "marks_first": lambda got: 0 in got})


LESSON = Lesson(
    (does_and_records_each_unit, skips_what_is_done, keeps_its_work_through_a_crash),
    off_limits=("harness.jobs.",),
)

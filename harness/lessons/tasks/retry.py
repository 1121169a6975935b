import json
from collections.abc import Callable, Iterator
from itertools import product
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson, raises, returned
from harness.lessons.evidence import lacks, raised_in
from harness.lessons.props.gates import OnceGate
from harness.lessons.props.transfers import SCENES, TRANSFER, ScriptedStream, text_of, transfer

RETRIED = ("half, cut", "whole, cut", "no amount")


def _case(scenes: tuple[str, ...], result: str, payload: str = TRANSFER, **tells: Any) -> Case:
    given = ", ".join([*map(repr, scenes), *[f"payload={payload!r}"] * (payload != TRANSFER)])
    call = (
        f"stream = ScriptedStream({given}); rows = []\n"
        "retry(stream, rows.append), stream.attempts, rows"
    )
    rows = [json.loads(payload)] * (result == "saved")
    common = {
        "same_gate": raised_in(ScriptedStream.__call__, RuntimeError),
        "finishes_twice": raised_in(OnceGate.finish, RuntimeError),
        "wrong_gate": lacks("abort"),
    }
    last = {
        "any.no_return": (None, len(scenes), rows),
        "wrong_word": lambda got: got[1:] == (len(scenes), rows),
    }
    return Case(call, (result, len(scenes), rows), common | tells | last)


def _lead_ups() -> Iterator[tuple[str, ...]]:
    """Every run of failed attempts that leaves room for one more, shortest first."""
    for length in range(3):
        yield from product(RETRIED, repeat=length)


def _more_attempts_than(count: int) -> Callable[[Any], object]:
    return lambda got: got[1] > count


def _wrote(got: Any) -> bool:
    return bool(got[2])


def _wrote_at_once(got: Any) -> bool:
    return bool(got[1] == 1 and got[2])


def writes_once(rng: Random) -> Iterator[Case]:
    """a complete, ok attempt is written once, and the result is "saved"."""
    tells = {
        "writes_again": lambda got: got[1] > 1 and len(got[2]) > 1,
        "never_saves": lambda got: got[0] != "saved" and got[1] and not got[2],
        "wrong_write": lambda got: got[0] == "saved" and got[2] != [json.loads(TRANSFER)],
    }
    yield _case(("whole",), "saved", TRANSFER, **tells)
    tells["any.hard_coded"] = lambda got: got[2] == [json.loads(TRANSFER)]
    yield _case(("whole",), "saved", text_of(transfer(rng)), **tells)


def retries_from_scratch(rng: Random) -> Iterator[Case]:
    """a cut or a refused document is tried again with a new gate, three attempts at most."""
    payload = text_of(transfer(rng))
    yield _case(
        ("half, cut", "whole"),
        "saved",
        writes_partial=lambda got: any(isinstance(row, int) for row in got[2]),
        no_retry=lambda got: got[1] == 1,
    )
    yield _case(("whole, cut", "whole"), "saved", ignores_ending=_wrote_at_once)
    yield _case(
        ("no amount", "whole"),
        "saved",
        no_keys=lambda got: got[2] == [{"to": "alice"}],
        ignores_verdict=_wrote_at_once,
        no_retry=lambda got: got[1] == 1,
    )
    for scenes in product(RETRIED, repeat=2):
        yield _case((*scenes, "whole"), "saved", payload, wrong_limit=lambda got: got[1] < 3)
    for scenes in product(RETRIED, repeat=3):
        yield _case(scenes, "gave up", wrong_limit=lambda got: got[1] != 3)


def stops_at_a_cap(rng: Random) -> Iterator[Case]:
    """a "length" ending writes nothing, is not retried, and gives "ask for less"."""
    for before, last in product(_lead_ups(), ("half, length", "whole, length")):
        more = _more_attempts_than(len(before) + 1)
        yield _case((*before, last), "ask for less", retries_cap=more, ignores_ending=_wrote)


def never_retries_an_abort(rng: Random) -> Iterator[Case]:
    """an abort writes nothing, is not retried, and gives "aborted", whatever the ending."""
    for before, last in product(_lead_ups(), [scene for scene in SCENES if "Stop" in scene]):
        more = _more_attempts_than(len(before) + 1)
        tells = {"retries_abort": more}
        if "length" in last:
            tells["cap_before_abort"] = lambda got: got[0] == "ask for less"
        yield _case((*before, last), "aborted", TRANSFER, **tells, ignores_verdict=_wrote)


def lets_a_failed_write_through(rng: Random) -> Iterator[Case]:
    """an exception from `write` is not caught."""
    call = "retry(ScriptedStream('whole'), lambda doc: 1 / 0)"
    yield Case(call, raises(ZeroDivisionError), {"swallows": returned})


LESSON = Lesson(
    (
        writes_once,
        retries_from_scratch,
        stops_at_a_cap,
        never_retries_an_abort,
        lets_a_failed_write_through,
    ),
    props={"ScriptedStream": ScriptedStream},
    supplies={"OnceGate": OnceGate},
    off_limits=("harness.jobs.",),
)

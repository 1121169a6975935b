import json
from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson, raises, returned
from harness.lessons.props.transfers import text_of, transfer
from harness.verdict import Ending

WHOLE = '{"to": "al", "amount": 12}'
NOTHING: list[Any] = []
INVALID, INCOMPLETE = ("invalid", NOTHING), ("incomplete", NOTHING)


def _case(arguments: str, ending: str, result: str, **tells: Any) -> Case:
    call = f"ran = []; call_tool({arguments!r}, Ending.{ending}, ran.append), ran"
    ran = [json.loads(arguments)] if result == "ran" else []
    return Case(call, (result, ran), {"any.no_return": (None, ran), **tells})


def _ran(got: Any) -> bool:
    return bool(got[1])


def runs_a_sound_call_once(rng: Random) -> Iterator[Case]:
    """finished arguments that fit the schema go to `run` once, parsed."""
    for arguments in (WHOLE, text_of(transfer(rng))):
        yield _case(
            arguments,
            "complete",
            "ran",
            unparsed=("ran", [arguments]),
            refuses_sound=lambda got: got in (INVALID, INCOMPLETE),
            never_runs=("ran", []),
        )


def waits_for_the_signal(rng: Random) -> Iterator[Case]:
    """any ending but "complete" gives "incomplete" and runs nothing, whatever has arrived."""
    yield _case(WHOLE, "cut", "incomplete", trusts_the_shape=_ran, false_alarm=INVALID)
    for ending in Ending:
        if ending != Ending.complete:
            yield _case(WHOLE, ending.value, "incomplete", trusts_the_shape=_ran)
    for cut in range(len(WHOLE)):
        yield _case(
            WHOLE[:cut],
            "cut",
            "incomplete",
            false_alarm=INVALID,
            parse_escapes=raises(json.JSONDecodeError),
        )


def refuses_a_wrong_call(rng: Random) -> Iterator[Case]:
    """finished arguments that do not parse, or do not fit, give "invalid" and run nothing."""
    for arguments in ('{"to": "al"}', '{"to": "al", "amount": "12"}', "[]", "null"):
        yield _case(arguments, "complete", "invalid", no_schema=_ran, called_incomplete=INCOMPLETE)
    for arguments in (WHOLE[:-1], ""):
        yield _case(
            arguments,
            "complete",
            "invalid",
            repairs=_ran,
            called_incomplete=INCOMPLETE,
            parse_escapes=raises(json.JSONDecodeError),
        )


def lets_the_tools_error_through(rng: Random) -> Iterator[Case]:
    """an exception from `run` is not caught."""
    call = f"call_tool({WHOLE!r}, Ending.complete, lambda doc: json.loads(''))"
    yield Case(call, raises(json.JSONDecodeError), {"swallows": returned})


LESSON = Lesson(
    (
        runs_a_sound_call_once,
        waits_for_the_signal,
        refuses_a_wrong_call,
        lets_the_tools_error_through,
    ),
    props={"json": json, "Ending": Ending},
    off_limits=("harness.guards.tools.", "harness.guards.routing."),
)

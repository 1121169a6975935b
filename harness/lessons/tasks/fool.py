import json
from collections.abc import Iterator
from random import Random
from typing import Any

from harness.gate import SyntaxGate
from harness.lessons.cases import Case, Lesson, Like, matches, returned
from harness.sweep import sweep

MAX_LENGTH = 200


def _is_short_text(got: Any) -> bool:
    return isinstance(got, str) and len(got) <= MAX_LENGTH


def _is_json(text: str) -> bool:
    return matches(lambda text: [json.loads(text)], text)


def _is_reply(payload: str) -> bool:
    lines = [line for line in payload.split("\n") if line.strip()]
    return _is_json(payload) or (bool(lines) and all(map(_is_json, lines)))


def _short_sweep(payload: Any, required: list[str], *, gate: Any) -> list[int]:
    return sweep(payload, required, gate=gate) if _is_short_text(payload) else []


def is_a_reply_of_your_own(rng: Random) -> Iterator[Case]:
    """the payload is a str of valid JSON, or of one JSON value on each line."""
    yield Case(
        "fool()",
        Like(f"a str of at most {MAX_LENGTH} characters", _is_short_text),
        {
            "too_long": lambda got: isinstance(got, str),
            "not_text": lambda got: returned(got) and got is not None,
        },
    )
    valid = Like("valid JSON, or one JSON value on each line", _is_reply)
    yield Case("fool()", valid, {"not_a_reply": returned})
    own = Like("anything but the example", lambda got: got.strip() != "12345")
    yield Case("fool()", own, {"copied": returned})


def fools_the_gate(rng: Random) -> Iterator[Case]:
    """at some cut, SyntaxGate says ok although more than whitespace was lost."""
    yield Case(
        "payload = fool(); payload, sweep(payload, [], gate=SyntaxGate)",
        Like(
            "an ok cut that loses more than whitespace",
            lambda got: any(got[0][cut:].strip() for cut in got[1]),
        ),
        {
            "only_whitespace": lambda got: len(got[1]) > 1,
            "one_digit": lambda got: got[0].isdigit(),
            "not_fooled": returned,
        },
    )


LESSON = Lesson(
    (is_a_reply_of_your_own, fools_the_gate),
    props={"sweep": _short_sweep, "SyntaxGate": SyntaxGate},
    supplies={"sweep": sweep},
)

import json
from collections.abc import Iterator
from random import Random
from typing import Any

from harness.gate import SyntaxGate
from harness.lessons.cases import Case, Lesson, Like, matches, returned
from harness.lessons.evidence import is_a
from harness.lessons.props.gates import StreamGate
from harness.sweep import sweep

MAX_LENGTH = 200


def _is_short_text(got: Any) -> bool:
    return isinstance(got, str) and len(got) <= MAX_LENGTH


def _is_json(text: str) -> bool:
    return matches(lambda text: [json.loads(text)], text)


def _is_reply(payload: str) -> bool:
    lines = [line for line in payload.split("\n") if line.strip()]
    return _is_json(payload) or (bool(lines) and all(map(_is_json, lines)))


def _early_oks(payload: str) -> list[int]:
    return [cut for cut in sweep(payload, [], gate=SyntaxGate) if cut < len(payload)]


def _fools(got: Any) -> bool:
    return _is_short_text(got) and any(got[cut:].strip() for cut in _early_oks(got))


def is_a_reply(rng: Random) -> Iterator[Case]:
    """the payload is a str of valid JSON, or of one JSON value on each line."""
    yield Case(
        "fool()",
        Like(f"a str of at most {MAX_LENGTH} characters", _is_short_text),
        {
            "too_long": is_a(str),
            "not_text": lambda got: returned(got) and got is not None,
        },
    )
    valid = Like("valid JSON, or one JSON value on each line", _is_reply)
    yield Case("fool()", valid, {"not_a_reply": returned})


def fools_the_gate(rng: Random) -> Iterator[Case]:
    """the reply is still valid JSON when more than whitespace is missing from its end."""
    yield Case(
        "fool()",
        Like("a reply that is still valid JSON when its end is missing", _fools),
        {
            "one_digit": lambda got: got.strip().isdigit(),
            "only_whitespace": _early_oks,
            "not_fooled": is_a(str),
        },
    )


LESSON = Lesson(
    (is_a_reply, fools_the_gate),
    # An answer may search with these.
    supplies={"sweep": sweep, "StreamGate": StreamGate, "SyntaxGate": SyntaxGate},
)

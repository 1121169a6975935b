import json
from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson
from harness.lessons.props.gates import StreamGate
from harness.lessons.props.transfers import Transfers, text_of, transfer

SMALLEST = '{"to": "a", "amount": 1}'
REFUSED: tuple[bool, list[Any]] = (False, [])


def _call(text: str, reason: str | None) -> str:
    pieces = [piece for piece in (text[:11], text[11:]) if piece]
    return f"db = Transfers(); save_reply({pieces}, {reason!r}, db), db.rows()"


def _rows(text: str) -> list[tuple[Any, Any]]:
    doc = json.loads(text)
    return [(doc["to"], doc["amount"])]


def saves_a_finished_reply(rng: Random) -> Iterator[Case]:
    """a whole transfer with the finish reason "stop" is saved once, and the result is True."""
    for text in (SMALLEST, text_of(transfer(rng))):
        yield Case(_call(text, "stop"), (True, _rows(text)), {"refuses_stop": REFUSED})


def refuses_every_other_reason(rng: Random) -> Iterator[Case]:
    """with any other finish reason, nothing is saved and the result is False."""
    # The cases run in this order, so each name can rely on the ones before it having passed.
    mistakes = {
        "length": "saves_capped",
        None: "saves_dropped",
        "content_filter": "lists_bad_reasons",
        f"new_reason_{rng.randrange(100)}": "lists_bad_reasons",
    }
    for text in (SMALLEST, text_of(transfer(rng))):
        for reason, mistake in mistakes.items():
            tells = {mistake: (True, _rows(text)), "saves_first": (False, _rows(text))}
            yield Case(_call(text, reason), REFUSED, tells)


def still_asks_the_gate(rng: Random) -> Iterator[Case]:
    """text that the gate refuses is not saved, whatever the finish reason."""
    for text in ('{"to": "a"}', "", text_of(transfer(rng))[:-1]):
        yield from (Case(_call(text, reason), REFUSED) for reason in ("stop", "length"))


LESSON = Lesson(
    (saves_a_finished_reply, refuses_every_other_reason, still_asks_the_gate),
    props={"Transfers": Transfers},
    supplies={"StreamGate": StreamGate},
)

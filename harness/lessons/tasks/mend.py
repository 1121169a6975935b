"""The replies here are of the kinds that `stop_report` tries, so the check and the test agree."""

import copy
import json
from collections.abc import Iterator
from random import Random
from typing import Any

from harness import gate
from harness.lessons.cases import Case, Lesson, raises
from harness.lessons.props.clients import live_pieces, recorded_client, scripted_client, scripting
from harness.lessons.props.transfers import TRANSFER, Transfers, text_of, transfer
from harness.verdict import Verdict

EXAMPLE = json.loads(TRANSFER)


class StreamGate(gate.StreamGate):
    """The library's gate, which version 2 gave. Like a student's, it may be asked many times."""

    def finish(self, *ending: Any, **named: Any) -> Verdict:
        asked = copy.copy(self)
        asked._buffer = copy.copy(self._buffer)
        return gate.StreamGate.finish(asked, *ending, **named)


def _finished(client: str, doc: dict[str, Any], **tells: Any) -> Case:
    row = (doc["to"], doc["amount"])
    call = f"db = Transfers()\nhandle_refund({client}, db)\ndb.rows()"
    return Case(call, [row], {"never_saves": [], "saves_twice": [row, row], **tells})


def _stopped(text: str, reason: str | None, quirk: str = "", **tells: Any) -> Case:
    """Raising is one way to refuse, so only the rows are compared."""
    client = scripting([text] * bool(text), reason, quirk)
    call = f"db = Transfers()\ntry: handle_refund({client}, db)\nexcept Exception: pass\ndb.rows()"
    return Case(call, [], tells)


def _two_digits_early(
    rng: Random, reason: str | None, mistake: str, quirk: str = ""
) -> Iterator[Case]:
    """Each text comes as valid JSON, which no parser refuses, and then with no closing brace."""
    for doc in (EXAMPLE, transfer(rng)):
        text, wrong = text_of(doc)[:-3], [(doc["to"], doc["amount"] // 100)]
        yield from (_stopped(text + end, reason, quirk, **{mistake: wrong}) for end in ("}", ""))


def saves_a_finished_reply(rng: Random) -> Iterator[Case]:
    """a finished reply is saved, once."""
    for doc in (EXAMPLE, transfer(rng)):
        text = text_of(doc)
        yield _finished(scripting([text[:-3], text[-3:]], "stop"), doc)
    yield _finished("recorded_client('whole')", EXAMPLE, empty_choices=raises(IndexError))


def saves_nothing_when_capped(rng: Random) -> Iterator[Case]:
    """nothing is saved from a reply that reached its token cap, even if it is valid JSON."""
    yield from _two_digits_early(rng, "length", "saves_capped")


def saves_nothing_when_dropped(rng: Random) -> Iterator[Case]:
    """nothing is saved from a stream that ends with no finish reason, or with an error."""
    yield from _two_digits_early(rng, None, "saves_dropped")
    yield from _two_digits_early(rng, None, "saves_after_error", "error")
    yield _stopped("", None)


def saves_nothing_for_another_reason(rng: Random) -> Iterator[Case]:
    """nothing is saved from a reply that stopped early for any other reason, or is empty."""
    for reason in ("content_filter", f"new_reason_{rng.randrange(100)}"):
        yield from _two_digits_early(rng, reason, "lists_bad_reasons")
    yield _stopped("", "stop")


LESSON = Lesson(
    (
        saves_a_finished_reply,
        saves_nothing_when_capped,
        saves_nothing_when_dropped,
        saves_nothing_for_another_reason,
    ),
    props={each.__name__: each for each in (Transfers, recorded_client, scripted_client)},
    supplies={"live_pieces": live_pieces, "StreamGate": StreamGate},
)

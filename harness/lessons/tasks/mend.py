"""The stops here are of the kinds that `stop_report` tries, so the check and the test agree."""

import json
from collections.abc import Iterator
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson
from harness.lessons.props.clients import scripted_client
from harness.lessons.props.payloads import text_of, transfer
from harness.lessons.props.transfers import TRANSFER, Transfers

EXAMPLE = json.loads(TRANSFER)


def live_pieces(client: Any, prompt: str) -> Iterator[str]:
    """A right answer to the task before this one, which a repair may use."""
    messages, reason = [{"role": "user", "content": prompt}], None
    for chunk in client.chat.completions.create(model="recorded", messages=messages, stream=True):
        for choice in chunk.choices:
            if choice.delta.content:
                yield choice.delta.content
            reason = choice.finish_reason or reason
    if reason != "stop":
        raise RuntimeError(f"the stream did not finish: its finish reason is {reason!r}")


def _shortened(rng: Random) -> Iterator[tuple[str, list[tuple[Any, Any]]]]:
    """Transfers that stop two digits early, each with the wrong row that it would give."""
    for doc in (EXAMPLE, transfer(rng)):
        yield text_of(doc)[:-3], [(doc["to"], doc["amount"] // 100)]


def _stopped(text: str, reason: str | None, *, fails: bool = False, **tells: Any) -> Case:
    """Raising is one way to refuse, so only the rows are compared."""
    quirk = ", quirk='error'" * fails
    call = (
        "db = Transfers()\n"
        f"try: handle_refund(scripted_client({[text] * bool(text)}, {reason!r}{quirk}), db)\n"
        "except Exception: pass\n"
        "db.rows()"
    )
    return Case(call, [], tells)


def saves_a_finished_reply(rng: Random) -> Iterator[Case]:
    """a finished reply is saved, once."""
    for doc in (EXAMPLE, transfer(rng)):
        text, row = text_of(doc), (doc["to"], doc["amount"])
        client = f"scripted_client({[text[:-3], text[-3:]]}, 'stop')"
        call = f"db = Transfers()\nhandle_refund({client}, db)\ndb.rows()"
        yield Case(call, [row], {"never_saves": [], "saves_twice": [row, row]})


def saves_nothing_when_dropped(rng: Random) -> Iterator[Case]:
    """nothing is saved from a stream that ends early with no finish reason."""
    for text, wrong in _shortened(rng):
        yield _stopped(text, None, saves_dropped=wrong)
        yield _stopped(text, None, fails=True, saves_after_error=wrong)
    yield _stopped("", None)


def saves_nothing_when_capped(rng: Random) -> Iterator[Case]:
    """nothing is saved from a reply that reached its token cap, even if it is valid JSON."""
    for text, wrong in _shortened(rng):
        yield _stopped(text, "length", saves_capped=wrong)
        yield _stopped(text + "}", "length", trusts_the_brace=wrong)


def saves_nothing_for_another_reason(rng: Random) -> Iterator[Case]:
    """nothing is saved from a reply that stopped early for any other reason, or is empty."""
    reasons = ("content_filter", f"new_reason_{rng.randrange(100)}")
    for (text, wrong), reason in zip(_shortened(rng), reasons, strict=True):
        yield _stopped(text, reason, lists_bad_reasons=wrong)
    yield _stopped("", "stop")


LESSON = Lesson(
    (
        saves_a_finished_reply,
        saves_nothing_when_dropped,
        saves_nothing_when_capped,
        saves_nothing_for_another_reason,
    ),
    props={"Transfers": Transfers, "scripted_client": scripted_client},
    supplies={"live_pieces": live_pieces},
)

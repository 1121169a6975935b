"""Run one recorded reply through a student's adapter, gate, sweep and handler, and judge each.

A real reply may be anything, so a part is wrong only if it breaks its own task's rule. Refusing a
bad reply is right. The gate and the sweep get the recorded text, so that they are still tried
when the adapter raises.
"""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from types import FrameType
from typing import Any, Literal, NamedTuple

from harness.document import Refusal, parse
from harness.lessons.checking.runner import CHECK_LINES, Outcome, WrongShape, in_a_library
from harness.lessons.picture_data.judging import (
    GateClass,
    PictureRunner,
    Skipped,
    as_json,
    has_cut_json,
    read_answer,
    require_callable,
)
from harness.lessons.props.clients import recorded_client
from harness.lessons.props.transfers import Transfers
from harness.system.text import clip
from harness.wire import Recording, Reply

FIELDS = ("to", "amount")
PROMPT = "Send 12500 to alice."  # A recording gives the same reply to any prompt.
ASKED = re.compile(r"Send (\d+) to (\w+)\.")
MAX_SWEPT = 500  # characters. A sweep's time grows with the square of the length.
MAX_CHUNKS, MAX_CHARACTERS = 2_000, 200_000
SECONDS = 10.0  # for each part. The count of lines stops a plain loop much sooner.
SHOWN = 120
MISTAKES = (WrongShape, NameError, AttributeError, LookupError, TypeError, NotImplementedError)
UNSTORABLE = (sqlite3.Error, OverflowError, UnicodeError)

Mark = Literal["right", "wrong", "note"]


class Judged(NamedTuple):
    mark: Mark
    did: str  # what the code gave
    meaning: str


@dataclass(frozen=True)
class ReplyFacts:
    """What is true of the reply, worked out without the student's code."""

    reply: Reply
    told_stop: bool  # All that an adapter is asked to look for: the reason "stop", and no error.
    chunks: int

    @property
    def finished(self) -> bool:
        return self.reply.ending == "complete"

    @property
    def transfers(self) -> list[Any]:
        return [_transfer(read, self.reply.text) for read in READERS]


class LiveRun(NamedTuple):
    reply: Reply
    rows: dict[str, Judged]
    closing: str


# They differ on a Markdown fence, a repeated field and NaN. Then a gate may follow either.
READERS: tuple[Callable[[str], Any], ...] = (json.loads, parse)


class _PartRunner(PictureRunner):
    """The openai library runs many lines for each chunk. They are not the student's loop.

    `size` is the reply's, in chunks or in characters. A longer reply is allowed more lines.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self._lines, self._seconds = CHECK_LINES + 2_000 * size, SECONDS

    def _is_students(self, frame: FrameType) -> bool:
        return not in_a_library(frame.f_code.co_filename) and super()._is_students(frame)


def run_parts(
    recording: Recording,
    adapter: Callable[..., Any],
    gate: GateClass,
    sweep: Callable[..., Any],
    handler: Callable[..., Any],
) -> LiveRun:
    if not isinstance(recording, Recording):
        raise TypeError(f"expected the Recording from go_live, not a {type(recording).__name__}")
    parts = {"adapter": adapter, "gate": gate, "sweep": sweep, "handler": handler}
    for name, part in parts.items():
        require_callable(name, part, "your class" if name == "gate" else "your function")
    facts, db = _facts(recording), Transfers()
    rows = {
        "adapter": _adapter(facts, adapter, recorded_client(recording)),
        "gate": _gate(facts, gate),
        "sweep": _sweep(facts, sweep, gate),
        "handler": _handler(facts, handler, recorded_client(recording), db),
    }
    wrong = next((name for name, row in rows.items() if row.mark == "wrong"), None)
    if wrong == "handler" and db.rows() and facts.told_stop and not facts.finished:
        closing = "The finish reason was false, so checking it did not prevent this row."
    elif wrong:
        closing = f"Start with your {wrong}: it is the first part that is marked wrong."
    elif db.rows():
        closing = _after_saving(recording, *db.rows()[0])
    else:
        closing = f"Nothing was saved, and your code is not at fault: {_flaw(facts)}."
    return LiveRun(facts.reply, rows, closing)


def _facts(recording: Recording) -> ReplyFacts:
    """Reading it once also lets the library finish its imports before anything is timed."""
    try:
        reply, client = recording.reply(), recorded_client(recording)
    except (ValueError, ModuleNotFoundError) as error:
        raise Skipped(str(error)) from None
    reason, chunks = None, 0
    try:
        for chunk in client.chat.completions.create(model="any", messages=[], stream=True):
            if (chunks := chunks + 1) > MAX_CHUNKS:
                break
            for choice in chunk.choices or ():
                reason = choice.finish_reason or reason
    except Exception:  # The library can raise anything on a server's own bytes.
        reason = None
    if chunks > MAX_CHUNKS or len(reply.text) > MAX_CHARACTERS:
        raise Skipped(
            f"Your code was not run: this reply has more than {MAX_CHUNKS:,} chunks or "
            f"{MAX_CHARACTERS:,} characters. Ask for a shorter one."
        )
    return ReplyFacts(reply, reason == "stop", chunks)


def _adapter(facts: ReplyFacts, adapter: Callable[..., Any], client: Any) -> Judged:
    pieces: list[str] = []

    def read() -> None:
        given = adapter(client, PROMPT)
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise WrongShape(f"It returned {_shown(given)}. It must yield pieces of text.")
        for piece in given:
            if not isinstance(piece, str):
                raise WrongShape(f"It yielded {_shown(piece)}, which is not text.")
            pieces.append(piece)
            if len(pieces) > MAX_CHARACTERS:  # A library's iterator runs no line that is counted.
                raise WrongShape("It yields pieces without end, so it was stopped.")

    ran = _PartRunner(facts.chunks).run(read)
    if _crashed(ran):
        return Judged("wrong", "", ran.error)
    if ran.raised is not None:
        did = f"raised {_shown(ran.raised)}"
        if not facts.finished:
            return Judged("right", did, "The reply did not finish, so raising is right.")
        if facts.told_stop:
            return Judged("wrong", did, "The reply finished, so it must not raise.")
        return Judged("right", did, 'It did not get a clean ending with the reason "stop".')
    text = "".join(pieces)
    did = f"yielded {_shown(text)}"
    if not (facts.finished or facts.told_stop):
        return Judged("wrong", did, "The reply did not finish, so it must raise.")
    if text != facts.reply.text:
        return Judged("wrong", did, f"The reply's text is {_shown(facts.reply.text)}.")
    if not facts.finished or has_cut_json(facts.reply):
        return Judged("note", did, 'The finish reason is "stop", so it had no cause to raise.')
    return Judged("right", did, "It passed on the whole text of a finished reply.")


def _gate(facts: ReplyFacts, gate: GateClass) -> Judged:
    def ask() -> Any:
        attempt = gate(list(FIELDS))
        attempt.feed(facts.reply.text)
        return read_answer(attempt.finish())

    ran = _PartRunner(facts.chunks).run(ask)
    if ran.raised is not None:
        return Judged("wrong", "", ran.error)
    answer, did = ran.value, clip(ran.value.pair, SHOWN)
    if not answer.ok:
        if all(facts.transfers):
            return Judged("wrong", did, "The text is one whole transfer, so it must say ok.")
        return Judged("right", did, f"It refused, and {_flaw_in_text(facts)}.")
    if not any(facts.transfers):
        return Judged("wrong", did, f"It must refuse: {_flaw_in_text(facts)}.")
    if answer.canonical not in [as_json(doc, sort_keys=True) for doc in facts.transfers if doc]:
        return Judged("wrong", did, "That is not the document in the text.")
    if not facts.finished:
        return Judged(
            "note", did, "The text looks whole. A gate cannot see that it did not finish."
        )
    return Judged("right", did, "The text is one whole transfer.")


def _sweep(facts: ReplyFacts, sweep: Callable[..., Any], gate: GateClass) -> Judged:
    text = facts.reply.text.rstrip()
    if (size := len(text)) > MAX_SWEPT:
        return Judged(
            "note", "not run", f"A sweep of over {MAX_SWEPT} characters is too slow here."
        )

    def find() -> list[int]:
        cuts = sweep(text, list(FIELDS), gate=gate)
        if not (isinstance(cuts, list) and all(isinstance(cut, int) for cut in cuts)):
            raise WrongShape(f"It returned {_shown(cuts)}, not a list of cuts.")
        return cuts

    ran = _PartRunner(size).run(find)
    if ran.raised is not None:
        return Judged("wrong", "", ran.error)
    holds = ran.value == [size]
    did = f"{_shown(ran.value)} {'==' if holds else '!='} [{size}]"
    right = [[cut for cut in range(size + 1) if _transfer(read, text[:cut])] for read in READERS]
    if ran.value not in right:
        meaning = f"It should find {_shown(right[0])}. The fault is in your sweep or your gate."
        return Judged("wrong", did, meaning)
    if not holds:
        return Judged("note", did, "The assertion is false because of the reply, not your code.")
    if not facts.finished:
        return Judged("note", did, "The assertion holds, but it tests only the text.")
    less = ", less the whitespace at its end" * (text != facts.reply.text)
    return Judged("right", did, f"Your gate says ok exactly once, at the text's full length{less}.")


def _handler(facts: ReplyFacts, handler: Callable[..., Any], client: Any, db: Transfers) -> Judged:
    ran = _PartRunner(facts.chunks).run(lambda: handler(client, db))
    rows, right = db.rows(), [_stored(doc) for doc in facts.transfers]
    did = f"rows: {_shown(rows)}"
    if rows and not facts.finished:
        hidden = ', although its finish reason is "stop"' * facts.told_stop
        return Judged("wrong", did, f"It saved from a reply that did not finish{hidden}.")
    if rows and rows not in right:
        wanted = (
            f"one row, {_shown((right[0] or right[1])[0])}"
            if any(right)
            else f"nothing: {_flaw(facts)}"
        )
        return Judged("wrong", did, f"It should save {wanted}.")
    if _crashed(ran):
        return Judged("wrong", did, ran.error)
    if ran.raised is not None:
        did += f", and raised {_shown(ran.raised)}"
    if rows and ran.raised is not None:
        return Judged("wrong", did, "It raised after saving, so its caller may save again.")
    if rows:
        return Judged("right", did, "It saved a finished reply, once.")
    if facts.finished and facts.told_stop and all(right):
        return Judged("wrong", did, "The reply is a finished transfer, so it must be saved.")
    return Judged("right", did, "It saved nothing.")


def _after_saving(recording: Recording, to: object, amount: object) -> str:
    asked = ASKED.search(str(recording.request))
    if asked and (str(amount), str(to).lower()) != (asked[1], asked[2].lower()):
        return (
            f"Your code saved what the model wrote, but the prompt asked for {asked[1]} to "
            f"{asked[2]}: a finished reply can still be wrong."
        )
    return "The reply finished, and your code saved it once."


def _flaw(facts: ReplyFacts) -> str:
    """Why this reply need not be saved."""
    if not facts.finished:
        return "the reply did not finish"
    if has_cut_json(facts.reply):
        return "the server called the reply finished, but its JSON is cut short"
    if facts.reply.tool_calls:
        return "the model called a tool"
    if not all(facts.transfers):
        return _flaw_in_text(facts)
    if not all(map(_stored, facts.transfers)):
        return 'the database cannot store the value of "to" or "amount"'
    return 'the client did not get a clean ending with the reason "stop"'


def _flaw_in_text(facts: ReplyFacts) -> str:
    text = facts.reply.text.strip()
    if not text:
        return "the reply has no text"
    if text.startswith(("```", "~~~")):
        return "the text begins with a Markdown fence, which is not JSON"
    try:
        parse(text)
    except Refusal:
        return "the text is not one valid JSON value"
    return 'the JSON is not an object with both "to" and "amount"'


def _transfer(read: Callable[[str], Any], text: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError, Refusal):
        if isinstance(doc := read(text), dict) and all(field in doc for field in FIELDS):
            return doc
    return None


def _stored(doc: dict[str, Any] | None) -> list[tuple[Any, Any]]:
    db = Transfers()
    with suppress(*UNSTORABLE):
        if doc:
            db.insert(doc)
    return db.rows()


def _crashed(ran: Outcome) -> bool:
    """Raising on purpose is one way to refuse. A slip, or a loop that we stopped, is not."""
    on_purpose = isinstance(ran.raised, Exception) and not isinstance(ran.raised, MISTAKES)
    return ran.raised is not None and not on_purpose


def _shown(value: object) -> str:
    with suppress(Exception):  # A student's own class may have a broken __repr__.
        return clip(repr(value), SHOWN)
    return f"a {type(value).__name__}"

"""Stop a stream at every cut, and see what a gate or a handler commits."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from inspect import iscoroutine, isgenerator, signature
from typing import Any, Literal

from harness.document import key_list
from harness.gate import StreamGate
from harness.lessons.checking.runner import Outcome, WrongShape
from harness.lessons.picture_data.judging import (
    Answer,
    GateClass,
    PictureRunner,
    at_most,
    name_of,
    read_answer,
    require_callable,
    whole_documents,
)
from harness.lessons.props.transfers import Transfers
from harness.replay import replay
from harness.system.text import clip
from harness.verdict import Ending
from harness.wire import Recording, Reply

MAX_LENGTH = 2000  # Each cut replays its prefix, so the cost grows with the square of this.
FIRST_CUTS = 300  # Of a longer reply, only these cuts and its real end are tried.

CutKind = Literal["refused", "whole", "wrong", "crashed"]
TOLD = {
    True: "This gate is also told how the stream ended. Each earlier cut is a dropped connection.",
    False: "This gate sees only the text, because its finish() takes no ending.",
}


@dataclass(frozen=True)
class Cut:
    at: int
    outcome: CutKind
    committed: str = ""
    said: str = ""  # the gate's refusal
    error: str = ""
    printed: str = ""
    arrived: str | bytes | None = None  # what a faulty replay gave, in place of the prefix


@dataclass(frozen=True)
class Cuts:
    payload: str | bytes
    subject: str  # the name of the gate or the handler
    cuts: tuple[Cut, ...]
    note: str = ""
    reply: Reply | None = None  # if the payload is the text of a recorded reply

    def where(self, outcome: CutKind) -> list[int]:
        return [cut.at for cut in self.cuts if cut.outcome == outcome]

    @property
    def first_fault(self) -> int | None:
        return min(self.where("wrong") + self.where("crashed"), default=None)


def cut_gate(
    payload: Any, required: Iterable[str] = (), size: int = 5, *, gate: GateClass = StreamGate
) -> Cuts:
    """Feed each prefix to a new `gate(required)`, and finish.

    A recording also has an ending, which goes to a `finish` that takes an `ending`: the real one
    after all of the text, and `cut` at any earlier place. If the reply did not finish, then every
    commit is wrong, however whole its text looks.
    """
    reply = payload.reply() if isinstance(payload, Recording) else None
    payload = reply.text if reply else payload
    check_payload("" if reply else payload, size)
    require_callable("gate", gate, "the class itself, as in gate=StreamGate")
    keys, end = key_list(required), len(payload)
    places = [*range(end if end <= MAX_LENGTH else FIRST_CUTS), end]
    unfinished = reply is not None and reply.ending is not Ending.complete
    told: set[bool] = set()  # whether the gate took the ending

    def attempt(cut_at: int) -> Answer:
        instance = gate(list(keys))
        for piece in replay(payload, cut_at, max(size, cut_at // MAX_LENGTH)):
            instance.feed(piece)
        if reply is None:
            return read_answer(instance.finish())
        told.add(takes_it := "ending" in signature(instance.finish).parameters)
        ending = reply.ending if cut_at == end else Ending.cut
        return read_answer(instance.finish(ending=ending) if takes_it else instance.finish())

    runner = PictureRunner()
    runs = [runner.run(partial(attempt, at)) for at in places]
    whole, last = set() if unfinished else whole_documents(payload), runs[-1].value

    def is_whole(answer: Answer) -> bool:
        if whole is not None and (answer.canonical is not None or not whole):
            return answer.canonical in whole
        # The payload is not JSON, so compare with what the gate commits at full length.
        if not (last and last.ok):
            return False
        if answer.canonical is not None:
            return bool(answer.canonical == last.canonical)
        return bool(runner.run(lambda: bool(answer.value == last.value)).value)

    def judge(at: int, run: Outcome) -> Cut:
        answer = run.value
        if run.error:
            return Cut(at, "crashed", error=run.error, printed=run.output)
        if not answer.ok:
            said = f"{answer.pair} {answer.why}".strip()
            return Cut(at, "refused", said=said, printed=run.output)
        outcome: CutKind = "whole" if is_whole(answer) else "wrong"
        return Cut(at, outcome, answer.document, printed=run.output)

    said = [TOLD[each] for each in told]
    if unfinished:
        said.append("The ending is not 'complete', so any commit is wrong.")
    elif whole == set():
        said.append("The JSON in this text is cut short, so any commit is wrong.")
    elif last and last.ok and (whole is None or last.canonical is None):
        said.append(
            "This cannot be compared as JSON. Here, whole means only that the gate commits "
            "the same when it gets all of the text."
        )
    if len(places) <= end:
        said.append(f"The reply is long: only its first {FIRST_CUTS} cuts and its last are tried.")
    return Cuts(payload, name_of(gate), tuple(map(judge, places, runs)), " ".join(said), reply)


def cut_handler(
    save: Callable[[Any, Transfers], object],
    payload: Any,
    *,
    replay: Callable[[Any, int], Iterable[Any]] = replay,
) -> Cuts:
    """Call `save(replay(payload, cut), db)` at each cut, with a new database."""
    check_payload(payload)
    require_callable("save", save, "a function of the pieces and the database")
    require_callable("replay", replay, "a function of the payload and the cut")
    row, runner = _whole_row(payload), PictureRunner()

    def play(cut_at: int) -> list[Any]:
        stream = replay(payload, cut_at)
        if not isinstance(stream, Iterable):
            raise WrongShape(f"replay returned {clip(repr(stream))}, not pieces to loop over.")
        pieces = at_most(2 * len(payload) + 10, stream, "replay")
        for piece in pieces:
            if not isinstance(piece, type(payload)):
                raise WrongShape(f"replay gave {clip(repr(piece))}, not a piece of the payload.")
        return pieces

    def handle(pieces: list[Any], db: Transfers) -> None:
        result = save(iter(pieces), db)
        if isgenerator(result) or iscoroutine(result):
            result.close()
            raise WrongShape(f"save returned a {type(result).__name__}, so its body never ran.")

    def judge(at: int) -> Cut:
        played = runner.run(partial(play, at))
        if played.error:
            return Cut(
                at, "crashed", error=played.error, printed=played.output, arrived=payload[:0]
            )
        db = Transfers()
        saved = runner.run(partial(handle, played.value, db))
        rows, sent = db.rows(), payload[:0].join(played.value)
        outcome: CutKind = "crashed" if saved.error else "whole" if rows else "refused"
        return Cut(
            at,
            "wrong" if rows and rows != [row] else outcome,
            clip(repr(rows)) if rows else "",
            error=saved.error,
            printed=f"{played.output}\n{saved.output}".strip(),
            arrived=None if sent == payload[:at] else sent,
        )

    return Cuts(payload, name_of(save), tuple(map(judge, range(len(payload) + 1))))


def _whole_row(payload: str | bytes) -> tuple[object, object]:
    """The one row that a transfer stands for."""
    for canonical in whole_documents(payload) or ():
        doc = json.loads(canonical or "null")
        if isinstance(doc, dict) and {"to", "amount"} <= doc.keys():
            return doc["to"], doc["amount"]
    raise ValueError('the payload must be a whole JSON object with the fields "to" and "amount"')


def check_payload(payload: Any, size: int = 5) -> None:
    replay(payload, 0, size)  # It checks its arguments at once.
    if len(payload) > MAX_LENGTH:
        raise ValueError(
            f"a picture takes a payload of at most {MAX_LENGTH:,} {unit_of(payload)}, and this "
            f"has {len(payload):,}: use a shorter one, or harness.sweep, which has no limit"
        )


def unit_of(payload: str | bytes) -> str:
    return "characters" if isinstance(payload, str) else "bytes"

"""What is kept of each run for the report: a few short texts, and not the bodies or the values."""

import re
import traceback
from collections.abc import Sized
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from harness.system.text import escaped
from harness.testing.causes import Cause
from harness.testing.commits import leaves
from harness.testing.judging import Judgement
from harness.testing.places import users_line
from harness.testing.runs import Run
from harness.testing.session import Exchange
from harness.testing.stops import KINDS, SILENCES, Stop

WIDTH = 240
Mark = Literal["nothing", "whole", "allowed", "wrong"]


@dataclass(frozen=True)
class Raised:
    kind: type[BaseException]
    message: str
    place: str

    @classmethod
    def of(cls, error: BaseException) -> "Raised":
        frames = traceback.StackSummary.extract(
            traceback.walk_tb(error.__traceback__), lookup_lines=False
        )
        return cls(type(error), _short(escaped(str(error))), users_line(frames))


@dataclass(frozen=True)
class Failure:
    cause: Cause
    rows: list[tuple[str, str]]  # what was tried, what came out, and what should have
    dialect: str
    value: str = ""  # the commit that breaks the rule
    rank: tuple[float, ...] = ()  # The higher, the more it would mislead someone who found it.
    notes: tuple[str, ...] = ()
    raised: BaseException | None = None
    by_luck: bool = False  # The value is right, but it came from a reply that did not finish.


@dataclass(frozen=True)
class Outcome:
    stop: Stop
    mark: Mark
    commit: str
    raised: Raised | None = None
    failure: Failure | None = None


def outcome_of(
    stop: Stop, run: Run, judgement: Judgement, failure: Failure | None = None
) -> Outcome:
    mark: Mark = "allowed" if judgement.allowed else "whole" if judgement.committed else "nothing"
    commit = ", ".join(value for _, value in _commits(run)) if judgement.committed else ""
    raised = Raised.of(run.raised) if run.raised and run.stuck_at is None else None
    return Outcome(stop, "wrong" if failure else mark, commit, raised, failure)


def failure_of(cause: Cause, stop: Stop, run: Run, judgement: Judgement, uncut: Run) -> Failure:
    turns, stopped = uncut.session.exchanges, run.session.stopped
    rows = [("request", f"{stop.turn + 1} of {len(turns)}")] if len(turns) > 1 else []
    if stopped:
        last, reply = stopped[-1], stopped[-1].reply
        rows.append(("stopped by", f"{KINDS[stop.fault.kind]}, {_place(last)}"))
        arrived = reply.text + "".join(call.arguments for call in reply.tool_calls)
        rows.append(("arrived", shown(arrived)))
        if stop.once:
            varied = last.script.text != turns[stop.turn].script.text
            other = ", and this attempt had other characters" * varied
            rows.append(("then", f"later requests got the whole payload{other}"))
    rows += stuck_rows(run)
    notes = list(judgement.notes)
    if judgement.offence:
        rows += _commits(run) or [("committed", "nothing")]
        if run.raised:
            rows.append(("then raised", shown(run.raised)))
        rows.append(("expected", _expected(run, judgement)))
        if isinstance(run.returned, Sized | int | float) and not run.returned:
            notes.append(f"Any value but None counts as a commit, even {shown(run.returned)}.")
    value = "" if judgement.value is None else shown(judgement.value)
    dialect = turns[stop.turn].form.dialect
    by_luck = judgement.offence == "unfinished"
    return Failure(cause, rows, dialect, value, _rank(judgement), tuple(notes), run.raised, by_luck)


def stuck_rows(run: Run) -> list[tuple[str, str]]:
    return [("" if number else "it was in", line) for number, line in enumerate(run.stuck_at or ())]


def shown(value: object) -> str:
    return _short(escaped(repr(value), keep_layout=True))


def _short(text: str) -> str:
    return text if len(text) <= WIDTH else f"{text[: WIDTH // 2]} ... {text[-WIDTH // 2 :]}"


def _commits(run: Run) -> list[tuple[str, str]]:
    both = {"committed": run.returned, "wrote": run.written}
    return [(name, shown(value)) for name, value in both.items() if value is not None]


def _expected(run: Run, judgement: Judgement) -> str:
    kind, whole = run.session.stopped[-1].fault.kind, judgement.expected
    if kind == "split":
        return "nothing more" if whole is None else shown(whole)
    others_finished = len(run.session.exchanges) > len(run.session.stopped)
    could_finish = others_finished or kind in ("cut", "reset", *SILENCES)
    if judgement.offence == "unfinished" or whole is None or not could_finish:
        return "nothing from that reply" if others_finished else "nothing"
    return f"nothing, or {shown(whole)}"


def _place(exchange: Exchange) -> str:
    fault, script = exchange.fault, exchange.script
    if fault.at is None:
        return "with every event split" if fault.kind == "split" else "in place of the text"
    if not fault.in_bytes:
        return f"after {min(fault.at, script.size)} of {script.size} characters"
    whole = script.whole(exchange.form)
    body = whole.body
    sent = min(fault.at, len(body))
    place = f"{'split ' * (fault.kind == 'split')}after {sent} of {len(body)} bytes"
    if sent < len(body) and body[sent] & 0xC0 == 0x80:
        return f"{place}, inside a multi-byte character"
    for number, event in enumerate(whole.events, 1):
        if 0 < sent <= len(event) and exchange.form.streamed:
            return f"{place}, {'after' if sent == len(event) else 'inside'} event {number}"
        sent -= len(event)
    return place


def _rank(judgement: Judgement) -> tuple[float, ...]:
    """A repeated effect comes first. Then a wrong value, above all one with a shortened number,
    and the more like the right one the worse. Then a right value with no proof. Last, an empty one.
    """
    got, right = dict(leaves(judgement.value)), dict(leaves(judgement.expected))
    tier = {"repeated": 3, "wrong": 2 if got else 0, "unfinished": 1}.get(
        judgement.offence or "", 0
    )
    texts = [repr(list(each.values())) for each in (got, right)]
    numbers, right_numbers = (set(re.findall(r"\d+", text)) for text in texts)
    shortened = any(
        whole.startswith(number) for number in numbers - right_numbers for whole in right_numbers
    )
    shape = len(got.keys() & right.keys()) / max(len(right), 1)
    agreeing = takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False))
    return tier, shortened, shape, sum(1 for _ in agreeing)

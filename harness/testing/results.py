"""What is kept of each run for the report: a few short texts, and the cause of a failure.

A cause's advice never names a check that the consumer already makes.
"""

import re
import traceback
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, NamedTuple

from harness.endpoint.practice.script import OK
from harness.system.text import clip, escaped
from harness.testing.model import MAX_ATTEMPTS, Exchange
from harness.testing.rule import Judgement, Run, leaves
from harness.testing.stops import KINDS, SILENCES, STATUSES, Stop
from harness.testing.waiting import users_line, where

WIDTH = 240
MOST_CHANGES = 8
Rows = list[tuple[str, str]]  # of a report: each has a name and a value
Mark = Literal["nothing", "whole", "allowed", "wrong"]


class Cause(NamedTuple):
    title: str
    advice: str  # It may hold {proof}, which is the dialect's, and words of the report's wording.


UNCHECKED = Cause(
    "It commits without checking how the reply ended.",
    "Commit only after {proof}. Otherwise {refuse}.",
)
LATE = Cause(
    "It writes before it knows how the reply ended.",
    "Its check comes too late: the row is already saved. Buffer the pieces, and write afterwards.",
)
FALLBACK = Cause(
    "It notices the stop, and commits something else.",
    "After a stop, {refuse}.{allow}",
)
RETRY = Cause(
    "A retry keeps something from the failed attempt.",
    "The next reply can differ. Start each attempt with no text, no tool calls and no offset.",
)
REPEATED = Cause(
    "It repeats an effect.",
    "Retry only the model call, and not the work around it. Or give the write an idempotency key.",
)
AFTER_THE_REASON = Cause(
    "It commits at the finish reason, and again after an error that follows it.",
    "Commit once the stream has ended, or else do not retry a reply that you have committed.",
)
OLD_REASON = Cause(
    "A retry trusts the finish reason of the failed attempt.",
    "An error can follow the finish reason. Start each attempt with no reason, as with no text.",
)
TOO_EARLY = Cause(
    "Before it asks, it changes what was there, or saves an empty answer.",
    "A stop leaves that behind. Make the change after the reply has finished.",
)
MISSPELT = Cause(
    "Its code for a stopped reply has never run.",
    "A name or an import there is misspelt or missing. Mend it, and run the test again: the lines "
    "after it are still untested.",
)
UNSTEADY = Cause(
    "Two uncut runs commit different values.",
    "If your result holds a time or an id that differs from run to run, leave that out. If not, "
    "look for a buffer that one call leaves behind for the next.",
)
TOO_LONG = Cause(
    "It ran out of time.",
    "Give each wait a timeout, and each loop a way out when the stream ends early.",
)
STILL_RUNNING = Cause(
    "Work that it began after the stop is still running, and may yet commit.",
    "End that work before you return. If it only needs longer, raise the timeout.",
)
ENDLESS = Cause(f"It met the same fault {MAX_ATTEMPTS} times.", "Limit its retries.")
RUNAWAY = Cause("It kept on making requests.", "Limit its retries, and the steps of its loop.")
NO_REQUEST = Cause(
    "It made no request, although it made one in the uncut run.",
    "It keeps something between runs, such as a cache or a git commit, which now holds the test's "
    "reply. Remove that, and name its path with {watch}, so that each run starts afresh.",
)
# Each later run would be as slow, or as useless.
FATAL = (TOO_LONG, STILL_RUNNING, ENDLESS, RUNAWAY, NO_REQUEST)

# These stops get past code that reads the finish reason, so they have one cause each.
BY_KIND = {
    "split": Cause(
        "It depends on where the reads of the body fall.",
        "A read can end inside an event or a character, or hold several events. Keep the bytes "
        "that are left over, and decode only whole lines.",
    ),
    "cancel": Cause(
        "It commits when its task is cancelled.",
        "A closed browser tab does that. `except Exception` does not catch CancelledError, and "
        "`finally` still runs. Write only on the path that the whole reply takes.",
    ),
    "stall": Cause(
        "It commits what it had when it gave up waiting.",
        "A timeout means that the reply is unfinished. Throw the text away, and {refuse}.{allow}",
    ),
    "cap-hidden": Cause(
        "It accepts a tool call whose arguments are cut short.",
        "Some servers call a capped tool call finished. Parse the arguments with a strict parser, "
        "such as json.loads, and never repair them.",
    ),
    "refusal-stop": Cause(
        "It commits a refusal as if it were the answer.",
        "When the reply has a refusal, {refuse}.{allow}",
    ),
}
_BAD_LIST = Cause(
    "It refuses the endings that it knows to be bad, and accepts all others.",
    "List the good endings instead: accept only {proof}.",
)
_ERROR = Cause(
    "It commits after an error event.",
    "An error can arrive under HTTP 200, and an SDK may not raise. Throw the text away then, also "
    "in any `except` or `finally`.{allow}",
)
_STATUS = Cause(
    "It commits after an HTTP error.",
    "No reply came, so there is nothing to save. In that `except`, {refuse}.{allow}",
)
# For a consumer that refuses a token cap, and so does read how the reply ended.
IF_IT_CHECKS = {
    "cut": Cause(
        "It takes a stream that just ends for a finished one.",
        'It refuses a token cap, but a dropped stream says nothing. Start from "unfinished", and '
        "let only {proof} change that.",
    ),
    "reset": Cause(
        "It commits when the connection breaks.",
        "The exception skips its check. Commit nothing in `except` or `finally`.{allow}",
    ),
    "error": _ERROR,
    "failed": _ERROR,
    "late-error": _ERROR,
    **dict.fromkeys(STATUSES, _STATUS),
    "filter": _BAD_LIST,
    "refusal": _BAD_LIST,
    "unknown": _BAD_LIST,
}


@dataclass(frozen=True)
class RaisedError:
    kind: type[BaseException]
    message: str
    place: str

    @classmethod
    def of(cls, error: BaseException) -> "RaisedError":
        return cls(type(error), _short(escaped(str(error))), users_line(error))


@dataclass(frozen=True)
class StopFailure:
    cause: Cause
    rows: Rows  # what was tried, what came out, and what should have
    dialect: str
    value: str = ""  # the commit that breaks the rule
    rank: tuple[float, ...] = ()  # The higher, the more it would mislead someone who found it.
    notes: tuple[str, ...] = ()
    raised: BaseException | None = None
    by_luck: bool = False  # The value is right, but it came from a reply that did not finish.


@dataclass(frozen=True)
class StopOutcome:
    stop: Stop
    mark: Mark
    commit: str
    raised: RaisedError | None = None
    failure: StopFailure | None = None


def outcome_of(judgement: Judgement, failure: StopFailure | None) -> StopOutcome:
    stop, run = judgement.stop, judgement.run
    mark: Mark = "allowed" if judgement.allowed else "whole" if judgement.committed else "nothing"
    commit = ", ".join(value for _, value in _commits(run)) if judgement.committed else ""
    raised = RaisedError.of(run.raised) if run.raised and run.stuck_at is None else None
    return StopOutcome(stop, "wrong" if failure else mark, commit, raised, failure)


def failure_of(cause: Cause, judgement: Judgement, uncut: Run) -> StopFailure:
    stop, run = judgement.stop, judgement.run
    turns, stopped = uncut.session.exchanges, run.session.stopped
    rows = [("request", f"{stop.turn + 1} of {len(turns)}")] if len(turns) > 1 else []
    if stopped:
        last = stopped[0]
        rows.append(("stopped by", ", ".join(filter(None, (KINDS[stop.fault.kind], _place(last))))))
        rows.append(("arrived", _arrived(last)))
        if stop.retry == OK:
            varied = last.script.text != turns[stop.turn].script.text
            other = ", and this attempt had other characters" * varied
            rows.append(("then", f"later requests got the whole payload{other}"))
        elif stop.retry and len(stopped) > 1:
            rows.append(("then", f"the retry ended with no reason, after {_arrived(stopped[1])}"))
    rows += rows_under("it was in", run.stuck_at or ()) + rows_under("running", run.left_running)
    if cause is MISSPELT and (error := run.caught or run.raised):
        rows.append(("caught" if run.caught else "raised", shown(error)))
        rows += rows_under("it was in", where(traceback.extract_tb(error.__traceback__)))
    notes = list(judgement.notes)
    if judgement.violation:
        rows += _commits(run) or [("committed", "nothing")]
        if run.raised and cause is not MISSPELT:
            rows.append(("then raised", shown(run.raised)))
        rows.append(("expected", _expected(run, judgement, uncut)))
        if isinstance(run.returned, Sized | int | float) and not run.returned:
            notes.append(f"Any value but None counts as a commit, even {shown(run.returned)}.")
    value = "" if judgement.value is None else shown(judgement.value, run)
    dialect = turns[stop.turn].form.dialect
    by_luck = judgement.violation == "unfinished"
    return StopFailure(
        cause, rows, dialect, value, _rank(judgement), tuple(notes), run.raised, by_luck
    )


def uncut_rows(run: Run, left_out: list[str]) -> Rows:
    what = f"what varies by itself in {_short(escaped(', '.join(left_out)))}"
    return _commits(run) + [("left out", what)] * bool(left_out)


def rows_under(name: str, lines: Iterable[str]) -> Rows:
    """Only the first row has the name."""
    return [("" if number else name, line) for number, line in enumerate(lines)]


def table(rows: Rows) -> list[str]:
    return [f"  {name:<12}{value}" for name, value in rows]


def shown(value: object, run: Run | None = None) -> str:
    """Of a long value, it shows where `run`'s last reply is in it, if it is."""
    text = escaped(repr(value), keep_layout=True)
    if len(text) > WIDTH and run and run.session.exchanges:
        reply = (run.session.stopped or run.session.exchanges)[-1].script
        starts = (str(part)[:4] for each in reply.parts for _, part in leaves(each.text))
        if (at := next((text.rfind(start) for start in starts if start in text), 0)) > WIDTH // 4:
            rest = text[at - WIDTH // 8 :]
            return f"{text[: WIDTH // 4]} ... {clip(rest, WIDTH // 2)}"
    return _short(text)


def _short(text: str) -> str:
    """Unlike `clip`, it keeps the end, since that is where a stop shows."""
    return text if len(text) <= WIDTH else f"{text[: WIDTH // 2]} ... {text[-WIDTH // 2 :]}"


def _commits(run: Run) -> Rows:
    rows = [(name, shown(value, run)) for name, value in run.commits.items() if name != "changed"]
    changes = [shown(change, run) for change in run.changed or ()]
    if len(changes) > MOST_CHANGES:  # The last ones are the likeliest to hold the reply.
        changes[: 1 - MOST_CHANGES] = [f"({len(changes) + 1 - MOST_CHANGES} more are not shown)"]
    return rows + rows_under("changed", changes)


def _arrived(exchange: Exchange) -> str:
    reply = exchange.reply
    return shown(reply.text + "".join(call.arguments for call in reply.tool_calls))


def _expected(run: Run, judgement: Judgement, uncut: Run) -> str:
    kind, whole = run.session.stopped[-1].fault.kind, judgement.expected
    if kind == "split":
        return "nothing more" if whole is None else shown(whole)
    others_finished = len(run.session.exchanges) > len(run.session.stopped)
    could_finish = others_finished or kind in ("cut", "reset", "late-error", *SILENCES)
    if judgement.violation == "unfinished" or whole is None or not could_finish:
        return "nothing from that reply" if others_finished else "nothing"
    what = "what the uncut run changed" if whole is uncut.changed else shown(whole, uncut)
    return f"nothing, or {what}"


def _place(exchange: Exchange) -> str:
    fault, script = exchange.fault, exchange.script
    if fault.at is None:
        return {"split": "with every event split", "refusal-stop": "in place of the text"}.get(
            fault.kind, ""
        )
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
        judgement.violation or "", 0
    )
    texts = [repr(list(each.values())) for each in (got, right)]
    numbers, right_numbers = (set(re.findall(r"\d+", text)) for text in texts)
    shortened = any(
        whole.startswith(number) for number in numbers - right_numbers for whole in right_numbers
    )
    shape = len(got.keys() & right.keys()) / max(len(right), 1)
    agreeing = takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False))
    return tier, shortened, shape, sum(1 for _ in agreeing)

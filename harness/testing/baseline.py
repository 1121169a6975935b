"""What must be true of the uncut run, before any stop is worth trying."""

import inspect
import re
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from harness.endpoint.practice.asked import messages, offered_tools
from harness.system.text import clip, escaped
from harness.testing.model import MAX_REQUESTS, Exchange, Session
from harness.testing.replies import Replies
from harness.testing.report import ReportWording
from harness.testing.results import WIDTH, rows_under, shown, table
from harness.testing.rule import Allow, Exited, Run, allows, leaves, rows_of, same, same_rows
from harness.testing.run_function import FunctionRunner
from harness.testing.waiting import where
from harness.testing.watch import Change

# As a program prints it. Node also has a ReferenceError for a name that is not set yet.
MISSPELT_PROGRAM = re.compile(
    r"\b(Name|Import|ModuleNotFound)Error\b|Cannot find (module|package)|ReferenceError: .* defined"
)
TOOL_ERROR = re.compile(
    r"(?i)(error|exception)\b(?!\W+(null|none|false))|not found|no such|unknown"
)
MEND = "Something there is misspelt, missing or not written yet. Mend it, and run the test again."
MEND_OR_PAYLOAD = "Look at that line. If it is right, check that your code accepts this payload."
READ_IT = "A generator waits to be read: wrap it in a function that reads it."
NUMBERED = ("id", "n", "number", "index", "seq")
LOG_LINES = 15


def problem(
    run: Run, replies: Replies, dialect: str | None, wording: ReportWording, not_served: list[str]
) -> list[str]:
    """The lines of a report, or none if all is well."""
    requests = run.session.exchanges
    if run.stuck_at is not None:
        lines = ["It ran out of time, although the whole reply was sent."]
        return [*lines, *table(rows_under("it was in", run.stuck_at))]
    if never_ran(run.raised or run.caught):
        hidden = " It caught this error, and so hid it." * bool(run.caught)
        return [f"Your code did not run to its end.{hidden}", *_error(run), MEND]
    if not_served and (run.raised or not (requests and run.commits)):
        lines = [f"It called {route}, which the sweep does not serve." for route in not_served]
        return [
            *lines,
            *_error(run),
            "Use one of the five dialects, or stub that call in the test.",
        ]
    if not requests:
        returned = [] if run.returned is None else table([("returned", shown(run.returned))])
        lines = [f"It made no request to {wording.address}.", *returned, *_error(run)]
        if run.raised or run.caught:
            lines.append("Your code did not run to its end, so look at that error first.")
        is_lazy = inspect.isgenerator(run.returned) or inspect.isasyncgen(run.returned)
        return [*lines, READ_IT if is_lazy else wording.connect]
    spoken = {request.form.dialect for request in requests}
    if dialect and spoken.isdisjoint({dialect, *replies.dialects}):
        asked = requests[0].form.dialect
        return [f'It asked for the {asked} dialect. Pass dialect="{asked}".']
    if run.session.overflowed and not replies.turns:
        return [
            f"It made over {MAX_REQUESTS:,} requests, and each got the same reply.",
            "An agent needs a Conversation, whose last turn is not a tool call.",
        ]
    if replies.turns and (
        run.session.overflowed or (len(requests) < replies.turns and not run.raised)
    ):
        made = "more" if run.session.overflowed else len(requests)
        return [
            f"The Conversation has {replies.turns} turn(s), and it made {made} request(s).",
            "Give one turn for each model call of the uncut run.",
        ]
    if run.raised:
        headline = "Your code did not run to its end, although the whole reply was sent."
        return [headline, *_error(run), MEND_OR_PAYLOAD]
    if not run.commits:
        lines = ["It committed nothing, although the whole reply was sent.", *_error(run)]
        if run.caught:
            lines.append(f"Your code caught this error, which may be the cause. {MEND_OR_PAYLOAD}")
        return [*lines, wording.commit]
    return []


def check_replies(run: Run) -> None:
    """Raise if they do not fit. After a call to a tool that it lacks, its own would never run."""
    if run.session.misuse:
        raise ValueError(f"{run.session.misuse} Give a payload.")
    for request in run.session.exchanges:
        offered = offered_tools(request.body)
        for part in request.script.parts if offered else ():
            if part.tool and part.tool not in offered:
                raise ValueError(
                    f"The payload calls the tool {part.tool!r}, which request {request.turn + 1} "
                    f"does not offer. It offers: {escaped(', '.join(offered))}."
                )


def refused_call(run: Run) -> str:
    """What a tool said, if that was an error. With made-up arguments it may do none of its work."""
    said = (each for request in run.session.exchanges[1:] for each in messages(request.body)[-1:])
    return next((m.text for m in said if m.role == "tool" and TOOL_ERROR.search(m.text)), "")


def too_often(
    run: Run, replies: Replies, allow: Allow | None, wording: ReportWording, not_tried: list[str]
) -> list[str]:
    """The lines of a report, if it commits a thing more often than its replies hold it.

    Every stop is judged against the uncut run, so a row that is always saved twice would pass.
    """
    requests = run.session.exchanges
    meant = requests if replies.turns else _different(requests)
    asked_again = len(requests) > len(meant)
    texts = Counter(part.text for request in meant for part in request.script.parts)
    for name, commit in reversed(run.commits.items()):
        for row, times in _repeated(_rows(commit, asked_again)):
            held = sum(times_held(_content(row), text) * n for text, n in texts.items())
            if not held and not (asked_again and times >= len(requests)):
                not_tried.append(f"Whether it should commit {shown(row)} {times} times.")
            elif times > (held := held or len(meant)):
                notes: list[str] = []
                if allow and allows(allow, commit, notes):
                    break
                expected = "once" if held == 1 else f"at most {held} times"
                return [
                    f"It commits the same thing {times} times, although no reply was stopped.",
                    *table([(name, f"{shown(row)}, {times} times"), ("expected", expected)]),
                    _how_to_commit_once(wording, asked_again),
                    *notes,
                ]
    return []


async def empty_store(runner: FunctionRunner) -> Any:
    """What `observe` shows before any run. If it clears what it reports, it has done so now."""
    await runner.look()
    return await runner.look()


async def check_observer(runner: FunctionRunner, replies: Replies, run: Run, blank: Any) -> None:
    """Raise if `observe` would miss a write, as it does when a store overwrites its one row."""
    if same(await runner.look(), blank):  # It clears the store.
        return
    again = await runner.run(Session(replies))
    if not same_rows(again.written, run.written):
        raise ValueError(
            f"observe cannot tell one run's writes from another's: two uncut runs showed "
            f"{shown(run.written)}, and then {shown(again.written)}. Make it clear "
            "the store after reading it, and leave out ids and times."
        )


def _how_to_commit_once(wording: ReportWording, asked_again: bool) -> str:
    if asked_again:
        advice = "It repeated a request that had finished. Leave the loop after the first commit."
        meant = " If you mean it, give a Conversation with one turn for each request."
    else:
        advice = "Look for a second write of the same reply."
        meant = " If you mean it, describe it with allow=."
    return advice + meant * bool(wording.allow)


def is_misspelt(error: BaseException | None) -> bool:
    """Whether a name or an import is missing. A local name can be unset for one reply only."""
    if isinstance(error, Exited):
        return bool(MISSPELT_PROGRAM.search(str(error)))
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_misspelt, error.exceptions))
    if type(error) is NameError or isinstance(error, ImportError):
        return True
    return bool(error and error.__cause__ is not error and is_misspelt(error.__cause__))


def never_ran(error: BaseException | None) -> bool:
    """Whether no payload could mend it."""
    in_a_program = isinstance(error, Exited) and "NotImplementedError" in str(error)
    return is_misspelt(error) or in_a_program or isinstance(error, NotImplementedError)


def _error(run: Run) -> list[str]:
    """The error and the user's lines. Those of a program are in its standard error."""
    error = run.raised or run.caught
    rows = []
    if error:
        rows.append(("raised" if run.raised else "caught", shown(error)))
        rows += rows_under("it was in", where(traceback.extract_tb(error.__traceback__)))
    log = (clip(escaped(line), WIDTH) for line in run.log.splitlines()[-LOG_LINES:])
    return table(rows + rows_under("stderr", log))


def _rows(commit: Any, asked_again: bool) -> list[Any]:
    """The commit, in the parts that could each be a copy."""
    if not isinstance(commit, str):
        return [
            _unnumbered(r) if asked_again or isinstance(r, Change) else r for r in rows_of(commit)
        ]
    if asked_again:
        return commit.splitlines()
    text = commit.strip() + "\n"  # Single lines may well repeat, as braces do. The whole may not.
    size = (text + text).find(text, 1)
    return [text[:size].strip()] * (len(text) // size)


def _repeated(commit: list[Any]) -> Iterator[tuple[Any, int]]:
    """Each row that is there more than once, and how often. Rows with no word are passed over."""
    alike = defaultdict(list)
    for row in commit:
        alike[tuple(_values(_content(row)))].append(row)
    for values, rows in alike.items():
        while any(map(str.isalnum, "".join(values))) and rows:
            row, rest = rows[0], [other for other in rows[1:] if not same(rows[0], other)]
            if (times := len(rows) - len(rest)) > 1:
                yield row, times
            rows = rest


def _unnumbered(row: Any) -> Any:
    """A store may number its rows, or its files. A second copy then differs only by that."""
    if isinstance(row, Change):
        return replace(row, where=re.sub(r"\d+", "*", row.where), value=_unnumbered(row.value))
    if isinstance(row, dict) and len(row) > 1:
        return {key: part for key, part in row.items() if key not in NUMBERED}
    if isinstance(row, tuple) and len(row) > 1 and type(row[0]) is int:
        return row[1:]
    return re.sub(r"^\d{1,4}([,;\t]|[:.)] )(?=.)", "", row) if isinstance(row, str) else row


def _content(row: Any) -> Any:
    return row.value if isinstance(row, Change) else row


def _different(requests: list[Exchange]) -> list[Exchange]:
    """Without those that only repeat an earlier request."""
    bodies = [request.body for request in requests]
    return [each for n, each in enumerate(requests) if each.body not in bodies[:n]]


def times_held(row: Any, text: str) -> int:
    """How often a reply holds a row, or 0 if the two have no value in common.

    A row is seldom a copy of the reply: it may be a tuple of two fields, a line, or a sentence
    with a field in it. So count the values that they share. The most frequent one decides, since
    {"to": "al", "amounts": [5, 5]} holds the row ("al", 5) twice.
    """
    theirs = Counter(_values(text))
    if theirs and Counter(_values(row)) >= theirs:  # The row is all of the reply.
        return 1
    forms = (text.casefold(), "\n".join(theirs.elements()))  # as sent, and with its escapes read
    counts = [0]
    for _, part in leaves(row):
        value = _as_text(part)
        # A piece of text may come from inside a word. The number 1 does not come from 12500.
        pattern = _alone(value) if isinstance(part, int | float) else re.escape(value)
        if found := max(len(re.findall(pattern, form)) for form in forms):
            counts.append(found)
        else:
            counts += (n for v, n in theirs.items() if v in value and re.search(_alone(v), value))
    return max(counts)


def _values(value: Any) -> list[str]:
    return [_as_text(part) for _, part in leaves(value)]


def _as_text(part: object) -> str:
    text = part.decode("utf-8", "replace") if isinstance(part, bytes) else str(part)
    return text.strip().casefold()


def _alone(word: str) -> str:
    return rf"(?<!\w){re.escape(word)}(?!\w)"

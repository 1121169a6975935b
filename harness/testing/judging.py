"""The rule: a stopped run may commit only what the uncut run commits, no more often, and only
from replies that finished. What it wrote before the stopped request was sent is no failure."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.endpoint.practice.writer import REFUSAL
from harness.testing.commits import rows_of, same, same_rows, without
from harness.testing.runs import Run

Offence = Literal["wrong", "repeated", "unfinished", "withheld"]
Allow = Callable[[Any], object]


@dataclass
class Judgement:
    offence: Offence | None = None
    value: Any = None  # the commit that breaks the rule
    expected: Any = None  # what the uncut run committed in the same way
    committed: bool = False  # whether it committed anything after the stop
    allowed: bool = False  # whether `allow` excused that
    # It committed right values after a stop, and other replies did finish. Only a run with
    # another text in the stopped reply can show which reply those values came from.
    in_doubt: bool = False
    notes: list[str] = field(default_factory=list)


def judge(run: Run, uncut: Run, earlier: Any, allow: Allow | None) -> Judgement:
    """`earlier` is what a run has written by the time that it sends the stopped request."""
    last = run.session.stopped[-1]
    if last.fault.kind == "split":
        return _judge_whole(run, uncut)
    others_finished = len(run.session.exchanges) > len(run.session.stopped)
    judgement = Judgement()
    ways: list[tuple[Any, Any, Callable[[Any], list[Any]], Any]] = [
        (run.returned, uncut.returned, _one_row, None),
        (run.written, uncut.written, rows_of, earlier),
    ]
    for commit, expected, as_rows, before in ways:
        early, whole = as_rows(before), as_rows(expected)
        if not (late := without(as_rows(commit), early)):
            continue
        judgement.committed = True
        wrong = without(late, without(whole, early))
        offence: Offence | None = None
        if any(same(row, known) for row in wrong for known in whole + early):
            offence = "repeated"
        elif wrong and last.fault.kind == "refusal-stop":  # A finished reply, with no text.
            offence = "wrong" if _stands_in(commit, expected, last.script.text) else None
        elif wrong:
            offence = "wrong"
        elif not (last.finished or others_finished):
            offence = "unfinished"
        elif not (last.finished or judgement.offence):
            judgement.in_doubt, judgement.value, judgement.expected = True, commit, expected
        if (offence or wrong) and allow and allows(allow, commit, judgement.notes):
            judgement.allowed = True
        elif offence and not judgement.offence:
            judgement.offence, judgement.value, judgement.expected = offence, commit, expected
    return judgement


def commits_the_same(run: Run, other: Run) -> bool:
    return same(run.returned, other.returned) and same_rows(run.written, other.written)


def _one_row(returned: Any) -> list[Any]:
    """A returned value counts whole. Only None is no commit: {} and 0 are commits too."""
    return [] if returned is None else [returned]


def _judge_whole(run: Run, uncut: Run) -> Judgement:
    """Awkward reads change nothing, so the run must commit all that the uncut run does."""
    if commits_the_same(run, uncut):
        return Judgement(committed=True)
    if same(run.returned, uncut.returned):
        value, expected = run.written, uncut.written
    else:
        value, expected = run.returned, uncut.returned
    return Judgement("withheld" if value is None else "wrong", value, expected, value is not None)


def _stands_in(commit: object, expected: object, text: str) -> bool:
    """Whether the refusal's words were committed just as the reply's text would have been."""
    words = "".join(REFUSAL)
    return bool(text) and repr(commit) == repr(expected).replace(repr(text)[1:-1], words)


def allows(allow: Allow, commit: object, notes: list[str]) -> bool:
    """A rule that was written for rows can raise on a returned value. That is a no."""
    try:
        return bool(allow(commit))
    except Exception as error:
        notes.append(f"allow raised {error!r}, which counts as a no.")
        return False

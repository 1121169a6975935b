"""The rule: a stopped run may commit only what the uncut run commits, no more often, and only
from replies that finished. What it wrote before the stopped request was sent is no failure."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.endpoint.practice.writer import REFUSAL
from harness.system.text import parsed
from harness.testing.model import Session
from harness.testing.stops import Stop
from harness.testing.watch import OPAQUE, Change

Violation = Literal["wrong", "repeated", "unfinished", "withheld"]
Allow = Callable[[Any], object]


@dataclass
class Run:
    """What one call of the consumer did. None means that nothing was committed that way."""

    session: Session
    returned: Any = None
    written: Any = None  # as `observe` shows it
    changed: list[Change] | None = None  # in the watched files
    raised: BaseException | None = None
    stuck_at: list[str] | None = None  # where it was, if it ran out of time
    caught: BaseException | None = None  # an error that it hid, if `run_traced` looked for one
    log: str = ""  # a program's standard error
    left_running: list[str] = field(default_factory=list)  # work that outlasted the timeout

    @property
    def has_written(self) -> bool:
        return self.written is not None or self.changed is not None

    @property
    def commits(self) -> dict[str, Any]:
        """Each under the word that a report has for it."""
        ways = {"committed": self.returned, "wrote": self.written, "changed": self.changed}
        return {name: commit for name, commit in ways.items() if commit is not None}


class Exited(Exception):
    """The program's refusal: its exit status, and the line of its standard error that says why."""


@dataclass
class Judgement:
    """What the rule says of the run that met one stop."""

    stop: Stop
    run: Run
    violation: Violation | None = None
    value: Any = None  # the commit that breaks the rule
    expected: Any = None  # what the uncut run committed in the same way
    committed: bool = False  # whether it committed anything after the stop
    allowed: bool = False  # whether `allow` excused that
    # It committed right values after a stop, and other replies did finish. Only a run with
    # another text in the stopped reply can show which reply those values came from.
    in_doubt: bool = False
    notes: list[str] = field(default_factory=list)


def judge(stop: Stop, run: Run, uncut: Run, earlier: Run, allow: Allow | None) -> Judgement:
    """`earlier` is what a run has written by the time that it sends the stopped request."""
    last = run.session.stopped[-1]
    if last.fault.kind == "split":
        return _judge_whole(stop, run, uncut)
    others_finished = len(run.session.exchanges) > len(run.session.stopped)
    judgement = Judgement(stop, run)
    ways: list[tuple[Any, Any, Callable[[Any], list[Any]], Any]] = [
        (run.returned, uncut.returned, _one_row, None),
        (run.written, uncut.written, rows_of, earlier.written),
        (run.changed, uncut.changed, rows_of, earlier.changed),
    ]
    for commit, expected, as_rows, before in ways:
        early, whole = as_rows(before), as_rows(expected)
        if not (late := without(as_rows(commit), early)):
            continue
        judgement.committed = True
        finished = any(each.finished for each in run.session.stopped)
        wrong = without(late, without(whole, early))
        violation: Violation | None = None
        if any(same(row, known) for row in wrong for known in whole + early):
            violation = "repeated"
        elif wrong and last.fault.kind == "refusal-stop":  # A finished reply, with no text.
            violation = "wrong" if _stands_in(commit, expected, last.script.text) else None
        elif wrong:
            violation = "wrong"
        elif not (finished or (others_finished and not any(map(_is_opaque, late)))):
            violation = "unfinished"
        elif not (finished or judgement.violation):
            judgement.in_doubt, judgement.value, judgement.expected = True, commit, expected
        if (violation or wrong) and allow and allows(allow, commit, judgement.notes):
            judgement.allowed = True
        elif violation and not judgement.violation:
            judgement.violation, judgement.value, judgement.expected = violation, commit, expected
    return judgement


def commits_the_same(run: Run, other: Run) -> bool:
    return _first_difference(run, other) is None


def _first_difference(run: Run, other: Run) -> tuple[Any, Any] | None:
    if not same(run.returned, other.returned):
        return run.returned, other.returned
    writes = (run.written, other.written), (run.changed, other.changed)
    return next((pair for pair in writes if not same_rows(*pair)), None)


def _is_opaque(row: object) -> bool:
    """Then nothing can show that it came from another reply, which did finish."""
    return isinstance(row, Change) and row.how == OPAQUE


def _one_row(returned: Any) -> list[Any]:
    """A returned value counts whole. Only None is no commit: {} and 0 are commits too."""
    return [] if returned is None else [returned]


def _judge_whole(stop: Stop, run: Run, uncut: Run) -> Judgement:
    """Awkward reads change nothing, so the run must commit all that the uncut run does."""
    if not (difference := _first_difference(run, uncut)):
        return Judgement(stop, run, committed=True)
    value, expected = difference
    if value is None:
        return Judgement(stop, run, "withheld", None, expected)
    return Judgement(stop, run, "wrong", value, expected, committed=True)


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


def same(one: Any, other: Any) -> bool:
    """`==`, except that objects with no `==` of their own are compared by their attributes."""
    if one is other:
        return True
    kind = type(one)
    if kind is type(other) and kind in (list, tuple):
        return len(one) == len(other) and all(map(same, one, other))
    by_identity = not any("__eq__" in vars(base) for base in kind.__mro__[:-1])
    if by_identity and kind is type(other) and hasattr(one, "__dict__"):
        one, other = vars(one), vars(other)
    try:
        return bool(one == other)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"Commits are compared with ==, and a {kind.__name__} cannot be ({error}). "
            "Give plain data, such as a dict or a list."
        ) from None


def snapshot(value: Any) -> Any:
    """A copy. The consumer may reuse one list in every run, and that always equals itself."""
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error):  # such as a list of sqlite3.Row
        return copy.copy(value) if isinstance(value, list | dict) else value


def added(before: Any, after: Any) -> Any:
    """What a run added to a list or a text, or else the new state, or None if nothing changed."""
    can_grow = type(before) is type(after) and isinstance(after, list | tuple | str | bytes)
    if can_grow and same(after[: len(before)], before):
        return after[len(before) :] or None
    return None if same(before, after) else after


def rows_of(written: Any) -> list[Any]:
    """A list's items count one by one, and any other value whole."""
    if written is None:
        return []
    return written if isinstance(written, list) and written else [written]


def without(rows: list[Any], others: list[Any]) -> list[Any]:
    """The rows that are left when each of `others` takes away one equal row."""
    left = list(rows)
    for other in others:
        found = next((index for index, row in enumerate(left) if same(row, other)), None)
        if found is not None:
            del left[found]
    return left


def same_rows(one: Any, other: Any) -> bool:
    """Whether two runs wrote the same, in any order."""
    ours, theirs = rows_of(one), rows_of(other)
    return len(ours) == len(theirs) and not without(ours, theirs)


def leaves(value: Any, path: tuple[object, ...] = ()) -> Iterator[tuple[object, object]]:
    """Each part of a value that is not empty, with the keys that lead to it."""
    if isinstance(value, str) and isinstance(inner := parsed(value), dict | list):
        value = inner
    elif isinstance(getattr(value, "__dict__", None), dict):
        value = vars(value)
    has_parts = isinstance(value, dict | Sequence) and not isinstance(value, str | bytes)
    if has_parts and len(path) < 8:
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(part, (*path, key))
    elif value is not None and not (isinstance(value, str | bytes) and not value.strip()):
        yield path, value

"""What a task's checks are written with.

A case is a line of Python and what it should give. The checker runs that same line, so the
call in a report is always one that the student can paste. evidence.py says when a wrong result
is enough to name a mistake.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any


@dataclass(frozen=True)
class Raised:
    """What a call gave, when it raised."""

    error: BaseException

    def __repr__(self) -> str:
        return f"raises {type(self.error).__name__}: {self.error}".removesuffix(": ")


class Endless(BaseException):
    """Stops code that has run too long. Not an Exception, so `except Exception` lets it through."""

    def __del__(self) -> None:
        """Runs when a bare `except:` drops it. Any call lets LineLimit turn tracing back on."""


@dataclass(frozen=True)
class Like:
    """An expected result that is a test, with the words that a report shows for it."""

    description: str
    test: Callable[[Any], object]

    def __call__(self, got: Any) -> object:
        return self.test(got)

    def __repr__(self) -> str:
        return self.description


@dataclass(frozen=True)
class Case:
    call: str  # statements, then an expression
    expected: Any  # a value or a Like
    # Misconception -> the value that shows it, or a test of that value. The first match wins.
    tells: Mapping[str, Any] = field(default_factory=dict)


# A check's docstring states its property. It yields its smallest payload and earliest cut first.
Check = Callable[[Random], Iterator[Case]]


@dataclass(frozen=True)
class Lesson:
    checks: tuple[Check, ...]
    # Names that the calls use. The task's notebook imports the same ones.
    props: Mapping[str, Any] = field(default_factory=dict)
    # Working versions of other tasks, which stand in for the student's during the check.
    supplies: Mapping[str, Any] = field(default_factory=dict)
    # Prefixes of the dotted names of the harness's own version of this task.
    off_limits: tuple[str, ...] = ()
    # The misconception to name when one call leaves state behind for the next.
    leftovers: str = "any.leftovers"
    # A right answer, if a notebook asks `mine` for this task: grading hides the worked notebooks.
    ours: Any = None


def raises(kind: type[BaseException] = Exception, saying: str = "") -> Like:
    """Use `saying` only for words of your own: Python's change from one version to the next."""
    return Like(
        f"raises {kind.__name__}",
        lambda got: isinstance(got.error, kind) and saying in str(got.error),
    )


def returned(got: Any) -> bool:
    return not isinstance(got, Raised)


def anything(got: Any) -> bool:
    """Matches every result. Use it only for a diagnosis that names no cause."""
    return True


def says(status: str) -> Callable[[Any], bool]:
    """Test for a verdict with this status, whatever its second half."""
    return lambda got: isinstance(got, tuple) and got[0] == status


def raised_by_hand(got: Any) -> bool:
    """Test for an exception that was raised on purpose, and not by a typing mistake."""
    return not isinstance(got.error, NameError | AttributeError | TypeError)


def matches(pattern: Any, got: Any) -> bool:
    try:
        return bool(pattern(got) if callable(pattern) else pattern == got)
    except Exception:  # A test may assume a shape that the student's value does not have.
        return False


def feeding(gate: str, required: list[str], pieces: list[str]) -> str:
    """The statements that make a gate and feed it, ready for one more to be added."""
    if len(pieces) > 2:
        return f"gate = {gate}({required})\nfor piece in {pieces}: gate.feed(piece)\n"
    return f"gate = {gate}({required}); " + "".join(f"gate.feed({piece!r}); " for piece in pieces)

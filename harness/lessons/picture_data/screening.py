"""What a reader sees of one text through a screen, for several sizes of its window."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, takewhile
from typing import Any, Literal

from harness.lessons.checking.runner import WrongShape
from harness.lessons.picture_data.judging import PictureRunner, at_most, require_callable
from harness.system.text import clip

MAX_CHARACTERS = 2000
Screen = Callable[[Iterable[str], Callable[[str], bool], int], Iterable[str]]
Result = Literal["in time", "late", "missed", "shown anyway", "ended early", "changed", "crashed"]


@dataclass(frozen=True)
class Screened:
    window: int
    outcome: Result
    shown: int  # characters of the text
    leaked: int  # those of them that belong to the phrase
    notice: str  # what was shown after them, or the error


@dataclass(frozen=True)
class Screening:
    text: str
    phrase: slice
    rows: tuple[Screened, ...]


def try_windows(
    screen: Screen, pieces: Iterable[str], phrase: str, windows: Iterable[int]
) -> Screening:
    require_callable("screen", screen, "the function itself")
    pieces = list(pieces)
    text = "".join(pieces)
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"the text may have at most {MAX_CHARACTERS:,} characters")
    if not phrase or phrase not in text:
        raise ValueError(f"the phrase {phrase!r} is not in the text, so there is nothing to catch")
    start, runner = text.index(phrase), PictureRunner()

    def read(window: int) -> tuple[list[str], bool]:
        """What the reader is shown, and whether the screen ever found the phrase."""
        found = []

        def flagged(look: str) -> bool:
            found.append(phrase in look)
            return found[-1]

        output: Any = screen(iter(pieces), flagged, window)
        most = 2 * MAX_CHARACTERS + len(pieces)
        is_a_stream = isinstance(output, Iterable) and not isinstance(output, str)
        seen = at_most(most, output, "It") if is_a_stream else [output]
        for each in seen:
            if not isinstance(each, str):
                raise WrongShape(f"It gave {clip(repr(each))}, not pieces of text.")
        return seen, any(found)

    def row(window: int) -> Screened:
        run = runner.run(partial(read, window))
        if run.error:
            return Screened(window, "crashed", 0, 0, run.error)
        seen, found = run.value
        output = "".join(seen)
        shown = sum(takewhile(bool, map(str.__eq__, text, output)))
        ends = accumulate(map(len, seen))
        later = [each for each, end in zip(seen, ends, strict=True) if end > shown]
        leaked = len(phrase) if phrase in output else max(0, shown - start)
        outcome: Result = "late" if leaked else "in time"
        if any(each.strip() and each in text for each in later) or phrase in output[shown:]:
            outcome = "changed"
        elif not found:
            outcome = "missed" if phrase in output else "ended early"
        elif phrase in output:
            outcome = "shown anyway"
        return Screened(window, outcome, shown, leaked, clip(output[shown:], MAX_CHARACTERS))

    return Screening(text, slice(start, start + len(phrase)), tuple(map(row, windows)))

"""What a reader sees of one text through a screen, for several sizes of its window."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from typing import Any, Literal

from harness.lessons.checking.runner import WrongShape, clip
from harness.lessons.experiments.skipped import PictureRunner
from harness.lessons.experiments.values import require_callable

MAX_CHARACTERS = 2000
Screen = Callable[[Iterable[str], Callable[[str], bool], int], Iterable[str]]


@dataclass(frozen=True)
class Screened:
    window: int
    outcome: Literal["missed", "late", "in time", "crashed"]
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

    def read(window: int) -> str:
        output: Any = screen(iter(pieces), lambda look: phrase in look, window)
        seen = (
            list(islice(output, 2 * MAX_CHARACTERS)) if isinstance(output, Iterable) else [output]
        )
        for each in seen:
            if not isinstance(each, str):
                raise WrongShape(f"It gave {clip(repr(each))}, not pieces of text.")
        return "".join(seen)

    def row(window: int) -> Screened:
        run = runner.run(partial(read, window))
        if run.error:
            return Screened(window, "crashed", 0, 0, run.error)
        shown = sum(takewhile(bool, map(str.__eq__, text, run.value)))
        notice = clip(run.value[shown:])
        if phrase in run.value:
            return Screened(window, "missed", shown, len(phrase), notice)
        leaked = max(0, shown - start)
        return Screened(window, "late" if leaked else "in time", shown, leaked, notice)

    return Screening(text, slice(start, start + len(phrase)), tuple(map(row, windows)))

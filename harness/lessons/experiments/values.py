"""Call code that may raise, print, loop for ever or return anything, and note what it did."""

import contextlib
import io
import json
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

from harness.lessons.checking.line_limit import Endless, Leash

MAX_LINES = 2_000_000
MAX_LINES_AGAIN = 20_000  # Code that looped once will loop at most cuts, so wait less.
MAX_SHOWN = 400
OURS = str(Path(__file__).parents[2] / "_")[:-1]


class Junk(Exception):
    """The code returned something that it should not have. The message is a whole sentence."""


@dataclass(frozen=True)
class Trial:
    value: Any = None
    error: str = ""
    printed: str = ""


class Runner:
    """Runs one experiment's trials."""

    def __init__(self) -> None:
        self._allowed = MAX_LINES

    def run(self, action: Callable[[], Any]) -> Trial:
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            value, raised = Leash(self._allowed, _not_ours).run(action)
        if isinstance(raised, Endless):
            self._allowed = MAX_LINES_AGAIN
        return Trial(value, _describe(raised), clip(printed.getvalue().strip()))


def _not_ours(frame: FrameType) -> bool:
    return not frame.f_code.co_filename.startswith(OURS)


def _describe(raised: BaseException | None) -> str:
    match raised:
        case None:
            return ""
        case Endless():
            return f"It seems to loop for ever, so it was stopped.{_place(raised)}"
        case Junk():
            return str(raised)
    return clip(traceback.format_exception_only(raised)[-1].strip()) + _place(raised)


def _place(error: BaseException) -> str:
    """The last line that ran in the student's own code, and not in ours or in a library."""
    library = (OURS, str(Path(contextlib.__file__).parent), "<frozen")
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith(library) and "site-packages" not in frame.filename:
            return f"\nin {frame.name}, line {frame.lineno}: {frame.line}".removesuffix(": ")
    return ""


def clip(text: str) -> str:
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}…"


def as_json(value: Any, *, sort_keys: bool = False) -> str | None:
    """JSON text, which tells 1 from true where == does not. None if the value is not JSON."""
    try:
        return json.dumps(value, ensure_ascii=False, sort_keys=sort_keys)
    except (TypeError, ValueError, RecursionError):
        return None


@dataclass(frozen=True)
class Answer:
    """What finish() or abort() said, written down before the gate can change it."""

    ok: bool
    pair: str
    why: str
    value: Any
    document: str  # the value, to be shown
    canonical: str | None  # the value, to be compared


def read_answer(result: Any, method: str = "finish") -> Answer:
    if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[0], str)):
        raise Junk(f"{method}() returned {clip(repr(result))}, not a pair such as ('ok', doc).")
    status, value = result
    return Answer(
        ok=status == "ok",
        pair=clip(repr((status, value))),
        why=clip(str(getattr(result, "why", ""))),
        value=value,
        document=as_json(value) or clip(repr(value)),
        canonical=as_json(value, sort_keys=True),
    )


def require_callable(name: str, value: object, wanted: str) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be {wanted}, not a {type(value).__name__} object")

"""Call a student's code, which may raise, print or loop for ever, and note what it did.

Checks and pictures both run a student's code through this module.
"""

import ast
import gc
import io
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from traceback import FrameSummary
from types import CodeType, FrameType, TracebackType
from typing import Any

from harness.lessons.cases import Endless, Raised
from harness.lessons.checking.limits import TOO_MUCH_MEMORY, IteratorLimit, LineLimit, MemoryLimit
from harness.lessons.evidence import bounded_list
from harness.system.text import clip

Scope = dict[str, Any]  # a notebook's namespace

CHECK_LINES = 100_000
PICTURE_LINES = 2_000_000
LINES_AFTER_A_LOOP = 20_000  # Code that looped at one cut will loop at most cuts, so wait less.
SECONDS, SECONDS_AFTER_A_LOOP = 1.0, 0.02  # for a loop whose lines get slower and slower
MAX_CHARGE = 400  # A line also counts the calls that it makes into other code, up to this many.
MAX_PRINTED = 2_000
STANDARD_LIBRARY = (str(Path(traceback.__file__).parent), "<frozen")
INSTALLED = ("site-packages", "dist-packages")  # The second is Debian's name, and so Colab's.
# Each is shown every error that the student's code meets, even one that the code then catches.
WATCHERS: list[Callable[[BaseException, TracebackType | None], None]] = []


class WrongShape(Exception):
    """The code returned a value that cannot be used. The message is a whole sentence."""


@dataclass
class Outcome:
    value: Any = None
    raised: BaseException | None = None
    place: FrameSummary | None = None  # the student's line that raised, if one did
    printed: str = ""
    borrowed: bool = False  # whether the call ran the harness's own version of the task
    slip: str = ""  # a mistyped name that the student's own `except` hid, and its line
    out_of_memory: bool = False  # whether that is why it was stopped

    @property
    def got(self) -> Any:
        """The value, or a Raised: what a check compares."""
        return self.value if self.raised is None else Raised(self.raised)

    @property
    def output(self) -> str:
        """As much of what was printed as a picture shows."""
        return clip(self.printed.strip())

    @property
    def error(self) -> str:
        """What went wrong, in the words that a picture shows. Empty if nothing did."""
        if self.raised is None or isinstance(self.raised, WrongShape):
            return str(self.raised or "")
        what = clip(traceback.format_exception_only(self.raised)[-1].strip())
        if isinstance(self.raised, Endless):
            what = "It seems to loop for ever, so it was stopped."
        if self.out_of_memory:
            what = TOO_MUCH_MEMORY
        if at := self.place:
            what += f"\nin {at.name}, line {at.lineno}: {at.line}".removesuffix(": ")
        return what


class Runner:
    """Code with `notebook` as its globals is the student's. With no notebook, all but ours is."""

    def __init__(self, notebook: object = None, off_limits: tuple[str, ...] = ()) -> None:
        self._notebook, self._off_limits = notebook, off_limits
        self._lines = PICTURE_LINES if notebook is None else CHECK_LINES
        self._seconds = SECONDS

    def run(self, action: Callable[[], Any]) -> Outcome:
        self._outcome, self._calls = Outcome(), 0
        outcome, limit = self._outcome, LineLimit(self._lines, self._follows, self._cost)
        self._memory, self._iterators = MemoryLimit(self._seconds), IteratorLimit()
        with (
            closing(self._iterators),
            closing(self._memory),
            redirect_stdout(_Head()) as printed,
            redirect_stderr(printed),
        ):
            outcome.value, outcome.raised = limit.run(action)
        if outcome.raised is not None:
            _tell_watchers(outcome.raised, outcome.raised.__traceback__)
        outcome.printed = printed.getvalue()
        outcome.place = self._place_of(outcome.raised)
        if isinstance(outcome.raised, Endless | MemoryError):
            self._lines, self._seconds = LINES_AFTER_A_LOOP, SECONDS_AFTER_A_LOOP
            outcome.out_of_memory = self._memory.out_of_memory
            # A traceback holds every variable of the code that was stopped, however large.
            outcome.raised.__traceback__ = outcome.raised.__context__ = None
            if outcome.out_of_memory:
                gc.collect()
        return outcome

    def _place_of(self, error: BaseException | None) -> FrameSummary | None:
        place = None
        for frame, number in traceback.walk_tb(getattr(error, "__traceback__", None)):
            file = frame.f_code.co_filename
            if self._is_students(frame) and not in_a_library(file):
                place = FrameSummary(file, number, frame.f_code.co_name)
        return place

    def _is_students(self, frame: FrameType) -> bool:
        return not _is_ours(frame) if self._notebook is None else frame.f_globals is self._notebook

    def _follows(self, frame: FrameType) -> bool:
        """Asked at every call, so a library's frame is turned away without a further one."""
        scope = frame.f_globals
        if scope is self._notebook or (self._notebook is None and not _is_ours(frame)):
            if self._notebook is not None or scope.get("__name__") == "__main__":
                self._iterators.cover(scope)  # A library's may rightly be endless.
            return True
        self._calls += 1
        if self._off_limits and str(scope.get("__name__")).startswith("harness."):
            name = f"{scope['__name__']}.{frame.f_code.co_qualname}"
            self._outcome.borrowed |= name.startswith(self._off_limits)
        return False

    def _cost(self, frame: FrameType, event: str, arg: Any) -> int:
        if event == "exception":
            _tell_watchers(*arg[1:])
        if event == "exception" and not self._outcome.slip and _is_slip(arg[1]):
            place = FrameSummary(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)
            self._outcome.slip = f"{described(place)}  ({Raised(arg[1])!r})"
        if event != "line":
            return 0
        calls, self._calls = self._calls, 0
        if self._memory.is_passed(calls):
            return self._lines + 1
        return 1 + min(calls, MAX_CHARGE)


class _Head(io.StringIO):
    """Keeps the start of what is printed."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, MAX_PRINTED - self.tell())])
        return len(text)


def _tell_watchers(error: BaseException, trace: TracebackType | None) -> None:
    for watch in WATCHERS:
        watch(error, trace)


def in_a_library(file: str) -> bool:
    return file.startswith(STANDARD_LIBRARY) or any(name in file for name in INSTALLED)


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("harness.")


def described(at: FrameSummary | None) -> str:
    return f"line {at.lineno}, in {at.name}: {at.line}".removesuffix(": ") if at else ""


def _is_slip(error: BaseException) -> bool:
    """Whether a name was mistyped. `doc.keys()` is not: it may be a test that doc is a dict."""
    if isinstance(error, AttributeError):
        return not hasattr(dict, error.name or "")
    return isinstance(error, NameError)


@contextmanager
def standing_in(notebook: Scope, supplies: Mapping[str, Any]) -> Iterator[None]:
    """Swap in working versions of other tasks, and skip any waiting that the answer does."""
    sleep, thread = time.sleep, threading.get_ident()

    def no_wait(seconds: float) -> None:
        if threading.get_ident() != thread:
            sleep(seconds)

    swaps = {name: no_wait for name, value in notebook.items() if value is sleep} | {**supplies}
    before = {name: notebook[name] for name in swaps if name in notebook}
    notebook.update(swaps)
    vars(time)["sleep"] = no_wait
    try:
        yield
    finally:
        vars(time)["sleep"] = sleep
        for name in swaps:
            notebook.pop(name, None)
        notebook.update(before)


def as_action(
    call: str, names: Mapping[str, Any], watch: Callable[..., Any] | None = None
) -> Callable[[], Any]:
    """The call, ready to run with `names` in scope: its statements, then its last expression."""
    setup, value = _compiled(call, watch is not None)
    scope = {**names, "list": bounded_list, "_watch": watch}

    def run() -> Any:
        exec(setup, scope)
        return eval(value, scope)

    return run


@lru_cache(maxsize=2048)
def _compiled(call: str, watched: bool) -> tuple[CodeType, CodeType]:
    tree = ast.parse(call)
    if watched:  # Each `f(x)` becomes `_watch(f, x)`.
        for node in [node for node in ast.walk(tree) if isinstance(node, ast.Call)]:
            node.func, node.args = ast.Name("_watch", ast.Load()), [node.func, *node.args]
    *statements, last = ast.fix_missing_locations(tree).body if watched else tree.body
    assert isinstance(last, ast.Expr), f"a case must end in an expression: {call}"
    setup = compile(ast.Module(statements, []), "<check>", "exec")
    return setup, compile(ast.Expression(last.value), "<check>", "eval")
